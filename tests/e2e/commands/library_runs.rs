//! `downdraft::Project`: flows that a Rust program runs.

use std::num::NonZeroUsize;
use std::sync::mpsc;

use downdraft::{Cancellation, Error, ErrorKind, Event, Run, RunError, Status};

use super::{SQLITE, birds, flow};
use crate::support::{Layout, Project, Server};

fn open(project: &Project) -> downdraft::Project {
    downdraft::Project::open(project.path("")).unwrap()
}

/// `ratio` fails while the divisor is zero, and `report` needs it.
fn night(layout: Layout) -> Project {
    let project = birds(layout);
    project.create("src.divisor", "n int", "0");
    project.create("dwh.ratio", "n int", "");
    project.create("dwh.report", "n int, day date, site varchar(9)", "");
    project.write("ratio.yaml", flow("SELECT 6 / n AS n FROM src.divisor", "dwh.ratio", ""));
    let report = flow("SELECT n, current_date AS day, :site AS site FROM dwh.ratio", "dwh.report", "");
    project.write("report.yaml", format!("params: {{ site: {{ default: wood }} }}\n{report}"));
    project
}

#[track_caller]
fn incomplete(result: Result<Run, RunError>) -> Run {
    match result {
        Err(RunError::Incomplete(run)) => run,
        other => panic!("{other:?}"),
    }
}

#[track_caller]
fn only_error(result: Result<Run, RunError>) -> Error {
    match &incomplete(result).flows[..] {
        [flow] if let Status::Failed(error) = &flow.status => error.clone(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn plans_and_runs_as_the_command_does() {
    let project = birds(Layout::Split([Server::Postgres, Server::Sqlite, Server::Mariadb]));
    let (sender, events) = mpsc::channel();
    let library = open(&project).on_event(move |event| sender.send(event).unwrap());
    assert_eq!(library.plan().unwrap()[0].sql(), project.output(&["sql", "birds.yaml"]));
    project.assert_rows("dwh.birds", "");

    let run = library.run().unwrap();
    assert_eq!((run.flows[0].targets[0].inserted, run.flows[0].rows_read), (3, 3));
    project.assert_holds("dwh.birds", project.rows("src.sighted"));
    assert_eq!(project.json(&["runs"])["runs"][0]["id"], run.id);
    let events: Vec<_> = events.try_iter().collect();
    assert!(
        matches!(&events[..], [Event::Started { flow, .. }, .., Event::Ended(ended)] if *flow == ended.name),
        "{events:?}"
    );
    assert!(events.iter().any(|event| matches!(event, Event::Moved { rows: 3, .. })), "{events:?}");
    assert_eq!(library.run().unwrap().flows[0].targets[0].inserted, 0);
}

#[test]
fn a_failed_run_tells_each_flow_and_is_resumed() {
    let project = night(Layout::One(Server::Postgres));
    let first = open(&project).as_of("2025-03-01").parameter("site", "marsh").jobs(NonZeroUsize::new(2).unwrap());
    let run = incomplete(first.run());
    let statuses: Vec<_> = run.flows.iter().map(|flow| &flow.status).collect();
    assert!(matches!(statuses[..], [Status::Succeeded, Status::Failed(_), Status::Skipped]), "{run:?}");
    assert!(RunError::Incomplete(run).to_string().contains("by zero"));

    project.set_rows("src.divisor", "2");
    let statuses: Vec<_> = open(&project).resume().unwrap().flows.into_iter().map(|flow| flow.status).collect();
    assert_eq!(statuses, [Status::DoneBefore, Status::Succeeded, Status::Succeeded]);
    project.assert_rows("dwh.report", "3 | 2025-03-01 | marsh");
    assert!(open(&project).resume().unwrap().flows.is_empty());
}

#[test]
fn errors_have_kinds() {
    let project = birds(SQLITE);
    let kind = || only_error(open(&project).run()).kind().clone();
    project.output(&["run", "birds.yaml"]);
    project.set_rows("src.sighted", "");
    assert_eq!(kind(), ErrorKind::Data);
    project.write("birds.yaml", flow("SELECT 1 AS id", "dwh.birds", ""));
    assert_eq!(kind(), ErrorKind::Database { datastore: "dwh".into() });
    project
        .write("birds.yaml", "steps: { a: { source: { file: absent.csv } }, b: { target: { from: a, file: b.csv } } }");
    assert_eq!(kind(), ErrorKind::File);

    project.write("birds.yaml", flow("SELECT id, nmae FROM src.sighted", "dwh.birds", ""));
    let error = open(&project).plan().unwrap_err();
    let mistake = &error.mistakes()[0];
    assert_eq!((error.kind(), mistake.line), (&ErrorKind::Mistake, Some(3)));
    assert!(
        mistake.file.as_ref().unwrap().ends_with("birds.yaml") && mistake.help[0].contains("`name`"),
        "{mistake:?}"
    );
    let unknown = open(&project).select("bird").run();
    assert!(
        matches!(&unknown, Err(RunError::NotStarted(error)) if error.to_string().contains("`birds`")),
        "{unknown:?}"
    );
    assert_eq!(downdraft::Project::open(project.path("absent")).unwrap_err().kind(), &ErrorKind::Mistake);
}

#[test]
fn a_cancelled_run_changes_nothing() {
    let (project, cancellation) = (night(SQLITE), Cancellation::default());
    let library = open(&project).cancel_with(&cancellation).on_event(move |_| cancellation.cancel());
    let run = incomplete(library.run());
    assert!(
        matches!(&run.flows[0].status, Status::Failed(error) if *error.kind() == ErrorKind::Interrupted),
        "{run:?}"
    );
    assert!(run.flows[1..].iter().all(|flow| flow.status == Status::Skipped), "{run:?}");
    project.assert_rows("dwh.birds", "");
}

#[test]
fn takes_an_env_and_hides_its_secrets() {
    let project = birds(Layout::One(Server::Postgres));
    let load = flow("SELECT CAST(id || :salt AS int) AS id FROM src.sighted", "dwh.birds", "");
    project.write("birds.yaml", format!("params: {{ salt: {{ default: '${{BIRD_TOKEN}}' }} }}\n{load}"));
    project.write(".env.night", "BIRD_TOKEN=hunter2");
    let error = only_error(downdraft::Project::open_with_env(project.path(""), "night").unwrap().run()).to_string();
    assert!(error.contains("1***") && !error.contains("hunter2"), "{error}");
}

#[test]
fn runs_inside_an_async_program() {
    let project = birds(SQLITE);
    tokio::runtime::Runtime::new().unwrap().block_on(async { open(&project).run().unwrap() });
    project.assert_holds("dwh.birds", project.rows("src.sighted"));
}
