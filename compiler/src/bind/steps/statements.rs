//! The user's own statements: `script`, and a target's `pre_sql` and `post_sql`.

use downdraft_dialects::{NativeStatement, TransactionEffect};

use crate::bind::{Binder, Bound, all};
use crate::catalog::Datastore;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::flow::{Script, SqlText, TableTarget};
use crate::ir::{Atomicity, Statements, Timing};

pub fn script(binder: &mut Binder, spec: &Script) -> Bound<()> {
    if binder.flow.steps.len() > 1 {
        let step = binder.current_step();
        let message = format!("`{}` is a script, which must be the only step of its flow", step.name);
        let help = "move it to a flow that `after` orders, or use a target's `pre_sql` or `post_sql`";
        return Err(binder.report(Diagnostic::new(Code::InvalidStep, step.span, message).help(help)));
    }
    let datastore = binder.datastore(&spec.datastore, spec.datastore.span)?;
    let statements = split(binder, datastore, std::slice::from_ref(&spec.text))?;
    let atomicity = if spec.transaction == Some(false) {
        Atomicity::EachStatement
    } else {
        let help = "set `transaction: false`";
        keep_transaction(binder, datastore, &statements, &[TransactionEffect::Controls], help)?;
        let commits = statements.iter().any(|(own, _)| own.transaction == TransactionEffect::Commits);
        if commits { Atomicity::BrokenTransaction } else { Atomicity::Transaction }
    };
    record(binder, datastore, Timing::Script(atomicity), statements);
    Ok(())
}

pub fn around_load(binder: &mut Binder, spec: &TableTarget) -> Bound<()> {
    let datastore = binder.datastore(&spec.table.datastore, spec.table.span)?;
    let hooks = [(Timing::BeforeLoad, &spec.options.pre_sql), (Timing::AfterLoad, &spec.options.post_sql)];
    all(hooks.into_iter().filter(|(_, texts)| !texts.is_empty()).map(|(timing, texts)| {
        let statements = split(binder, datastore, texts)?;
        let refused = [TransactionEffect::Controls, TransactionEffect::Commits];
        keep_transaction(binder, datastore, &statements, &refused, "move it to a `script` step in a flow of its own")?;
        record(binder, datastore, timing, statements);
        Ok(())
    }))
    .map(drop)
}

/// Gives at least one statement for each text.
fn split(binder: &mut Binder, datastore: &Datastore, texts: &[SqlText]) -> Bound<Vec<(NativeStatement, Span)>> {
    let dialect = binder.catalog.dialect(datastore.database);
    let found = all(texts.iter().map(|text| match dialect.native_statements(&text.text) {
        Err(error) => Err(binder.report(Diagnostic::new(Code::SqlSyntax, text.locate(error.bytes), error.message))),
        Ok(none) if none.is_empty() => {
            Err(binder.report(Diagnostic::new(Code::SqlSyntax, text.span, "the text has no statement")))
        }
        Ok(statements) => Ok(statements.into_iter().map(move |own| {
            let span = text.locate(own.bytes.clone());
            (own, span)
        })),
    }))?;
    Ok(found.into_iter().flatten().collect())
}

/// Reports the first statement that would end the transaction.
fn keep_transaction(
    binder: &mut Binder,
    datastore: &Datastore,
    statements: &[(NativeStatement, Span)],
    refused: &[TransactionEffect],
    help: &str,
) -> Bound<()> {
    let dialect = binder.catalog.dialect(datastore.database);
    let ends =
        |(own, _): &&(NativeStatement, Span)| refused.contains(&own.transaction) || dialect.commits_each_statement();
    let Some((statement, span)) = statements.iter().find(ends) else { return Ok(()) };
    let message = match statement.transaction {
        TransactionEffect::Controls => "this statement begins or ends a transaction, but it runs inside one".into(),
        _ => format!("{} commits at this statement, so a failed run could not be undone", dialect.title),
    };
    Err(binder.report(Diagnostic::new(Code::InvalidStep, *span, message).help(help)))
}

fn record(binder: &mut Binder, datastore: &Datastore, timing: Timing, statements: Vec<(NativeStatement, Span)>) {
    let when = match timing {
        Timing::BeforeLoad => "before the load",
        Timing::AfterLoad => "after the load",
        Timing::Script(Atomicity::Transaction) => "in one transaction",
        Timing::Script(Atomicity::BrokenTransaction) => "in a transaction that its DDL commits early",
        Timing::Script(Atomicity::EachStatement) => "without a transaction",
    };
    let count = if statements.len() == 1 { "1 statement".into() } else { format!("{} statements", statements.len()) };
    binder.note(binder.step, format!("runs {count} in {} {when}", datastore.name));
    let (step, sql) = (binder.step, statements.into_iter().map(|(own, _)| own.text).collect());
    let (datastore, database) = (datastore.name.clone(), datastore.database);
    binder.program.effects.statements.push(Statements { step, datastore, database, timing, sql });
}
