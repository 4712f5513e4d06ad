//! Ctrl-C, and SIGTERM where there is one.

use downdraft_project::workspace::Workspace;

use crate::output;

/// The first signal rolls back and cleans up. The second ends the process, and the next run cleans up.
pub fn cancel_on_signal(workspace: &Workspace) {
    let _on_its_threads = workspace.project.threads().enter();
    let Ok(mut signals) = Signals::listen() else { return };
    let cancellation = workspace.settings.cancellation.clone();
    tokio::spawn(async move {
        signals.next().await;
        output::message("stopping and rolling back; a second Ctrl-C ends at once");
        cancellation.cancel();
        signals.next().await;
        std::process::exit(130);
    });
}

#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn listen() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn listen() -> std::io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
