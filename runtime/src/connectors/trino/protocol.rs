//! Trino's client protocol: post a statement, then follow its pages until one has no next.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use downdraft_dialects::{DialectKind, FAILURE_PREFIX};
use serde::Deserialize;
use ureq::RequestBuilder;

use super::address::Address;
use crate::connectors::{DriverResult, Fault};

/// How long to retry while the coordinator is busy or does not respond.
const MOST_BUSY: Duration = Duration::from_secs(120);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    next_uri: Option<String>,
    #[serde(default)]
    pub columns: Vec<ResultColumn>,
    #[serde(default)]
    pub data: Vec<Vec<serde_json::Value>>,
    pub update_count: Option<u64>,
    stats: Stats,
    error: Option<Failure>,
}

#[derive(Deserialize)]
pub struct ResultColumn {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Stats {
    pub queued: bool,
    pub processed_rows: u64,
    pub completed_splits: u64,
    pub total_splits: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Failure {
    message: Option<String>,
    error_name: String,
}

/// One session, which runs one statement at a time.
pub struct Client {
    pub address: Arc<Address>,
    /// The server keeps no session: it tells the client what SET SESSION set, and is told so in each request.
    properties: Mutex<Vec<String>>,
    running: Mutex<Option<Running>>,
    interrupted: AtomicBool,
}

struct Running {
    next: String,
    stats: Stats,
}

enum Request {
    Start(String),
    Follow(String),
}

impl Client {
    pub fn new(address: Arc<Address>) -> Arc<Self> {
        Arc::new(Self { address, properties: Mutex::default(), running: Mutex::default(), interrupted: false.into() })
    }

    pub async fn start(self: &Arc<Self>, sql: &str) -> DriverResult<Page> {
        self.interrupted.store(false, Ordering::Relaxed);
        self.ask(Request::Start(sql.into())).await
    }

    /// `None` once the statement has ended.
    pub async fn next_page(self: &Arc<Self>) -> DriverResult<Option<Page>> {
        let next = self.running.lock().unwrap().as_ref().map(|running| running.next.clone());
        match next {
            None => Ok(None),
            Some(_) if self.interrupted.load(Ordering::Relaxed) => {
                self.cancel().await;
                Err(Fault::Refused("the statement was cancelled".into()))
            }
            Some(next) => self.ask(Request::Follow(next)).await.map(Some),
        }
    }

    /// Runs a statement with a small result, and gives that as one page.
    pub async fn run(self: &Arc<Self>, sql: &str) -> DriverResult<Page> {
        let mut whole = self.start(sql).await?;
        while let Some(mut page) = self.next_page().await? {
            whole.data.append(&mut page.data);
            whole = Page { data: whole.data, ..page };
        }
        Ok(whole)
    }

    pub fn stats(&self) -> Option<Stats> {
        self.running.lock().unwrap().as_ref().map(|running| running.stats.clone())
    }

    /// Cancels at the next page, so that the cancellation does not race with a page request.
    pub fn interrupt(&self) {
        self.interrupted.store(true, Ordering::Relaxed);
    }

    /// Ends the running statement on the server.
    pub async fn cancel(self: &Arc<Self>) {
        let Some(Running { next, .. }) = self.running.lock().unwrap().take() else { return };
        let client = self.clone();
        tokio::task::spawn_blocking(move || client.signed(client.address.agent.delete(&next)).call().ok()).await.ok();
    }

    async fn ask(self: &Arc<Self>, request: Request) -> DriverResult<Page> {
        let client = self.clone();
        let answer = tokio::task::spawn_blocking(move || client.ask_until_answered(&request)).await;
        let mut page = answer.map_err(|error| Fault::Lost(error.to_string()))??;
        *self.running.lock().unwrap() = page.next_uri.take().map(|next| Running { next, stats: page.stats.clone() });
        match page.error.take() {
            None => Ok(page),
            Some(Failure { message, error_name }) if error_name.ends_with("ALREADY_EXISTS") => {
                Err(Fault::NameTaken(message.unwrap_or(error_name)))
            }
            Some(Failure { message, error_name }) => Err(Fault::Refused(message.map_or(error_name, unwrapped))),
        }
    }

    /// Retrying is safe: a statement starts only when its first page is followed, and pages can be requested again.
    fn ask_until_answered(&self, request: &Request) -> DriverResult<Page> {
        let (began, mut pause) = (Instant::now(), Duration::from_millis(50));
        loop {
            let fault = match self.send(request) {
                Ok((200, body)) => {
                    return serde_json::from_slice(&body)
                        .map_err(|error| Fault::Refused(format!("the answer is not one of Trino's: {error}")));
                }
                Ok((status @ (429 | 502..=504), _)) => {
                    Fault::Refused(format!("the server stayed busy (HTTP status {status})"))
                }
                Ok((status @ (401 | 403), _)) => {
                    return Err(Fault::Refused(format!(
                        "the user, password or token is refused (HTTP status {status})"
                    )));
                }
                Ok((status, _)) => {
                    return Err(Fault::Refused(format!("the server answered with HTTP status {status}")));
                }
                Err(error) if matches!(request, Request::Start(_)) => return Err(Fault::Lost(error.to_string())),
                Err(error) => Fault::Lost(error.to_string()),
            };
            if began.elapsed() > MOST_BUSY || self.interrupted.load(Ordering::Relaxed) {
                return Err(fault);
            }
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    fn send(&self, request: &Request) -> Result<(u16, Vec<u8>), ureq::Error> {
        let Address { agent, scheme, place, catalog, schema, .. } = &*self.address;
        let mut response = match request {
            Request::Start(sql) => {
                let post = self
                    .signed(agent.post(format!("{scheme}://{place}/v1/statement")))
                    .header("X-Trino-Catalog", catalog)
                    .header("X-Trino-Schema", schema)
                    .header("X-Trino-Source", "downdraft")
                    .header("X-Trino-Time-Zone", "UTC")
                    // Without this, times are rounded to milliseconds.
                    .header("X-Trino-Client-Capabilities", "PARAMETRIC_DATETIME");
                let properties = self.properties.lock().unwrap().clone();
                properties.iter().fold(post, |post, property| post.header("X-Trino-Session", property)).send(sql)?
            }
            // A proxy may rewrite `https` to `http`, which would send credentials in the clear.
            Request::Follow(next) if !next.starts_with(scheme) => {
                return Err(ureq::Error::RequireHttpsOnly("the next page's address".into()));
            }
            Request::Follow(next) => self.signed(agent.get(next)).call()?,
        };
        let set = response.headers().get_all("X-Trino-Set-Session");
        for property in set.iter().filter_map(|value| value.to_str().ok()) {
            let mut properties = self.properties.lock().unwrap();
            properties.retain(|earlier| earlier.split('=').next() != property.split('=').next());
            properties.push(property.into());
        }
        Ok((response.status().as_u16(), response.body_mut().with_config().read_to_vec()?))
    }

    fn signed<Body>(&self, request: RequestBuilder<Body>) -> RequestBuilder<Body> {
        let request = request.header("X-Trino-User", &self.address.user);
        match &self.address.credentials {
            Some(credentials) => request.header("Authorization", credentials),
            None => request,
        }
    }
}

/// A failure that our SQL raised in a linked PostgreSQL, without what that database put around its message.
fn unwrapped(error: String) -> String {
    let is_quoted = error.starts_with("ERROR: ") && error.contains(&format!("\"{FAILURE_PREFIX}"));
    let message = DialectKind::Postgres.dialect().failure_message(&error).filter(|_| is_quoted);
    message.map_or(error, |message| format!("{FAILURE_PREFIX}{message}"))
}
