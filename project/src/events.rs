//! What is reported while flows are planned and run.

use std::sync::Arc;

use crate::failure::Failure;
use crate::records::FlowRecord;
use crate::secrets::Secrets;

/// Parallel flows report from different threads. Secrets are already masked in an event's text.
#[derive(Clone, Copy)]
pub enum Event<'a> {
    /// A flow is being planned, and will then run.
    Started {
        flow: &'a str,
    },
    /// It has come to its next task.
    Task {
        flow: &'a str,
        description: &'a str,
    },
    /// The rows that this task has moved so far.
    Moved {
        flow: &'a str,
        rows: u64,
    },
    /// A message to show now, such as what the flow is waiting for.
    Notice {
        flow: &'a str,
        text: &'a str,
    },
    /// The flow has stopped, successfully or not.
    Stopped {
        flow: &'a str,
    },
    /// A run has recorded how one of its flows ended.
    Ended {
        record: &'a FlowRecord,
        failure: Option<&'a Failure>,
    },
    Warning(&'a str),
}

#[derive(Clone)]
pub struct Observer {
    receive: Arc<dyn Fn(Event) + Send + Sync>,
    secrets: Secrets,
}

impl Observer {
    pub fn new(secrets: &Secrets, receive: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { receive: Arc::new(receive), secrets: secrets.clone() }
    }

    pub(crate) fn report(&self, event: Event) {
        let hide = |text: &str| self.secrets.hide_in_message(text).into_owned();
        match event {
            Event::Task { flow, description } => (self.receive)(Event::Task { flow, description: &hide(description) }),
            Event::Notice { flow, text } => (self.receive)(Event::Notice { flow, text: &hide(text) }),
            Event::Warning(text) => (self.receive)(Event::Warning(&hide(text))),
            other => (self.receive)(other),
        }
    }

    pub(crate) fn warn(&self, text: &str) {
        self.report(Event::Warning(text));
    }
}
