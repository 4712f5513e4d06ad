//! A server that stops answering amid a run, as when a cable is pulled.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use url::Url;

use super::{Gate, History, Way};
use crate::support::{Layout, Server};

/// Passes connections on to a server, until it is cut.
struct Cable {
    url: Url,
    is_cut: Arc<AtomicBool>,
}

impl Cable {
    fn to(server: &str) -> Self {
        let (mut url, listener) = (Url::parse(server).unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        let (server, is_cut) = (url.socket_addrs(|| None).unwrap(), Arc::new(AtomicBool::new(false)));
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        url.set_host(Some("127.0.0.1")).unwrap();
        url.set_query(Some("connect_timeout=2"));
        let cable = Self { url, is_cut: is_cut.clone() };
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let far = TcpStream::connect(&server[..]).unwrap();
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let (from, to, is_cut) = (from.try_clone().unwrap(), to.try_clone().unwrap(), is_cut.clone());
                    thread::spawn(move || carry(from, to, &is_cut));
                }
            }
        });
        cable
    }
}

fn carry(mut from: TcpStream, mut to: TcpStream, is_cut: &AtomicBool) {
    let mut buffer = [0; 8192];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if !is_cut.load(Ordering::Relaxed) {
            to.write_all(&buffer[..length]).ok();
        }
    }
    to.shutdown(Shutdown::Both).ok();
}

#[test]
fn a_server_that_falls_silent_ends_the_run() {
    let history = History::new(Layout::One(Server::Postgres), 10);
    let (project, gate) = (&history.project, Gate::new(&history.project));
    let cable = Cable::to(&project.database("dwh").url);
    project
        .write("downdraft.yaml", format!("datastores: {{ src: {{ url: '{0}' }}, dwh: {{ url: '{0}' }} }}", cable.url));
    let run = gate.hold(&history.prepare(Way::Pushed));
    cable.is_cut.store(true, Ordering::Relaxed);
    run.finish().failure(1, &["datastore dwh", "gave no answer"]);
    gate.open();
    history.assert_unchanged();
}
