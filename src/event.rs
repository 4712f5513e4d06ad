use downdraft_project::events;

use crate::run::FlowRun;

/// What happens during a run. No event holds a secret.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// A flow is being planned, and will then run.
    #[non_exhaustive]
    Started {
        /// Its name.
        flow: String,
    },
    /// A flow has come to its next task.
    #[non_exhaustive]
    Task {
        /// Its name.
        flow: String,
        /// The task, in words for people.
        description: String,
    },
    /// A flow's task has moved another batch of rows.
    #[non_exhaustive]
    Moved {
        /// Its name.
        flow: String,
        /// The task's rows so far.
        rows: u64,
    },
    /// A flow is waiting, or has something else to say that the user should know now.
    #[non_exhaustive]
    Notice {
        /// Its name.
        flow: String,
        /// A sentence.
        text: String,
    },
    /// A flow has succeeded or failed, and the run's record says so.
    Ended(FlowRun),
    /// Something is amiss that does not stop the run.
    Warning(String),
}

impl Event {
    pub(crate) fn new(event: events::Event) -> Option<Self> {
        use events::Event::{Ended, Moved, Notice, Started, Stopped, Task, Warning};
        Some(match event {
            Started { flow } => Self::Started { flow: flow.into() },
            Task { flow, description } => Self::Task { flow: flow.into(), description: description.into() },
            Moved { flow, rows } => Self::Moved { flow: flow.into(), rows },
            Notice { flow, text } => Self::Notice { flow: flow.into(), text: text.into() },
            Stopped { .. } => return None,
            Ended { record, failure } => Self::Ended(FlowRun::new(record, failure)),
            Warning(text) => Self::Warning(text.into()),
        })
    }
}
