//! Writes an object in parts. S3 shows nothing of it until the upload is completed.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use futures::executor::block_on;
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;
use object_store::{HeaderMap, HeaderValue, MultipartId};
use tokio_util::sync::CancellationToken;

use super::{Bucket, Request, object_path};
use crate::files::storage::Storage;

/// An upload has at most 10,000 parts, so they grow by this much after each thousand.
const PART_BYTES: usize = 8 << 20;

const PARTS_AT_ONCE: usize = 3;

/// A server that is out of reach must not hold up the run's error for longer.
const LONGEST_ABORT: Duration = Duration::from_secs(5);

/// What an upload may take the place of.
#[derive(Clone, Debug)]
pub enum Replaces {
    Anything,
    /// The run read the object that has this tag, so a newer one holds rows that the upload lacks.
    Version(String),
    /// The run looked for the object, and there was none.
    Nothing,
}

/// Dropping it before it is completed removes its parts.
pub struct Upload {
    bucket: Arc<Bucket>,
    path: Path,
    /// `None` once it is completed.
    id: Option<MultipartId>,
    replaces: Replaces,
    buffer: Vec<u8>,
    sending: VecDeque<Request<PartId>>,
    sent: Vec<PartId>,
    abandoned: CancellationToken,
}

impl Upload {
    /// Even a small object goes in parts, so that a wrong key or bucket shows before any database commits.
    pub fn begin(
        storage: &Storage,
        (bucket, key): (&str, &str),
        replaces: Replaces,
        abandoned: CancellationToken,
    ) -> io::Result<Self> {
        if key.is_empty() || key.ends_with('/') {
            return Err(io::Error::other("this is a folder; add the file's name"));
        }
        let (bucket, path) = (storage.bucket(bucket)?, object_path(key)?);
        let (client, own_path, ending) = (bucket.client.clone(), path.clone(), abandoned.clone());
        let id = bucket.finish(bucket.start(async move {
            // Even a run that has failed meanwhile needs the answer, to remove the upload again.
            let too_late = async {
                ending.cancelled().await;
                tokio::time::sleep(LONGEST_ABORT).await;
            };
            tokio::select! {
                id = client.create_multipart(&own_path) => id.map(Some),
                () = too_late => Ok(None),
            }
        }))?;
        let (id, (buffer, sending, sent)) = (Some(id.ok_or_else(given_up)?), Default::default());
        Ok(Self { bucket, path, id, replaces, buffer, sending, sent, abandoned })
    }

    /// Sends the last part, and waits until the server has them all.
    pub fn finish(&mut self) -> io::Result<()> {
        if !self.buffer.is_empty() || self.parts() == 0 {
            self.send_buffer()?;
        }
        self.wait_until_sending(0)
    }

    /// Puts the object in the target's place, in one step.
    pub fn complete(mut self) -> io::Result<()> {
        let conditional = |name: &'static str, value: &str| {
            let mut headers = HeaderMap::new();
            headers.insert(name, HeaderValue::from_str(value).map_err(io::Error::other)?);
            self.bucket.settings.client(headers)
        };
        let client = match &self.replaces {
            Replaces::Anything => self.bucket.client.clone(),
            Replaces::Version(tag) => conditional("if-match", tag)?,
            Replaces::Nothing => conditional("if-none-match", "*")?,
        };
        let (path, id, parts) = (self.path.clone(), self.id.clone().unwrap_or_default(), self.sent.clone());
        self.bucket.finish(self.bucket.start(async move { client.complete_multipart(&path, &id, parts).await }))?;
        self.id = None;
        Ok(())
    }

    fn parts(&self) -> usize {
        self.sent.len() + self.sending.len()
    }

    fn send_buffer(&mut self) -> io::Result<()> {
        self.wait_until_sending(PARTS_AT_ONCE - 1)?;
        let (client, path, id) = (self.bucket.client.clone(), self.path.clone(), self.id.clone().unwrap_or_default());
        let (number, part) = (self.parts(), std::mem::take(&mut self.buffer));
        let request = self.bucket.start(async move { client.put_part(&path, &id, number, part.into()).await });
        self.sending.push_back(request);
        Ok(())
    }

    fn wait_until_sending(&mut self, most: usize) -> io::Result<()> {
        while self.sending.len() > most
            && let Some(request) = self.sending.pop_front()
        {
            let answer = block_on(self.abandoned.run_until_cancelled(self.bucket.answer(request)));
            self.sent.push(answer.ok_or_else(given_up)??);
        }
        Ok(())
    }
}

fn given_up() -> io::Error {
    io::Error::other("the upload was given up")
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let part_bytes = PART_BYTES * (1 + self.parts() / 1000);
        let taken = bytes.len().min(part_bytes - self.buffer.len());
        self.buffer.reserve_exact(part_bytes - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..taken]);
        if self.buffer.len() == part_bytes {
            self.send_buffer()?;
        }
        Ok(taken)
    }

    /// Does nothing, since only the last part may be small.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        let Some(id) = self.id.take() else { return };
        self.sending.clear();
        let (client, path, (done, ended)) = (self.bucket.client.clone(), self.path.clone(), mpsc::channel());
        self.bucket.runtime.spawn(async move { done.send(client.abort_multipart(&path, &id).await.is_ok()) });
        let _ = ended.recv_timeout(LONGEST_ABORT);
    }
}
