//! The schemas of new tables: `create` makes a missing one, and any other need for one is a mistake.

use crate::bind::{Binder, Bound, all};
use crate::catalog::Datastore;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::flow::{StepKind, TransferObject};
use crate::ir::{NewSchema, StepId};
use crate::name::Name;

pub fn provide(binder: &mut Binder) -> Bound<()> {
    // An events table is in its target's schema.
    let created = binder.program.loads().filter(|load| load.create && !binder.program.is_events_table(&load.table));
    let created = created.map(|load| (load.step, load.table.clone()));
    all(created.collect::<Vec<_>>().into_iter().map(|(step, table)| {
        let span = binder.targets_on(&table).first().map_or(Span::default(), |target| target.table.span);
        let datastore = &binder.catalog.datastores[&table.datastore];
        match &table.schema {
            Some(schema) => create(binder, step, datastore, schema, span),
            None => require_default(binder, datastore, span),
        }
    }))?;
    all(binder.flow.steps.iter().map(|step| {
        let StepKind::DataTransfer(transfer) = &step.kind else { return Ok(()) };
        let TransferObject::Table { table: Some(name), .. } = &transfer.object else { return Ok(()) };
        let Ok(datastore) = binder.catalog.datastore(&name.datastore) else { return Ok(()) };
        let Some(schema) = name.schema.clone().or_else(|| datastore.schema.clone().map(Name::bare)) else {
            return require_default(binder, datastore, name.span);
        };
        let schema = datastore.spell_schema(&schema);
        if datastore.has_schema(&schema) != Some(false) || is_created(binder, datastore, &schema) {
            return Ok(());
        }
        let mistake = Diagnostic::new(Code::UnknownTable, name.span, format!("there is no schema {schema} for {name}"));
        Err(binder.report(mistake.help("create it, or give the transfer only a `datastore`")))
    }))?;
    // Runs that lock in one order cannot deadlock.
    binder.program.effects.schemas.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(())
}

fn is_created(binder: &Binder, datastore: &Datastore, schema: &str) -> bool {
    binder.program.effects.schemas.iter().any(|own| own.database == datastore.database && own.name == schema)
}

fn create(binder: &mut Binder, step: StepId, datastore: &Datastore, schema: &str, span: Span) -> Bound<()> {
    let (dialect, exists) = (binder.catalog.dialect(datastore.database), datastore.has_schema(schema));
    let is_missing = exists == Some(false);
    let can_guess = dialect.creates_schemas() && !dialect.commits_each_statement();
    if exists == Some(true) || (!is_missing && !can_guess) || is_created(binder, datastore, schema) {
        return Ok(());
    }
    let obstacle = match dialect.check_name(schema) {
        _ if !dialect.creates_schemas() => Some(format!("{} cannot create one", dialect.title)),
        _ if datastore.schemas.as_ref().is_some_and(|own| own.are_fixed) => Some("its user may not create one".into()),
        checked => checked.err().map(|reason| reason.to_string()),
    };
    if let Some(obstacle) = obstacle {
        let message = format!("the datastore {} has no schema {schema}, and {obstacle}", datastore.name);
        let mistake = Diagnostic::new(Code::UnknownTable, span, message);
        return Err(binder.report(mistake.help("have the schema created, or name one that exists")));
    }
    let sql = dialect.create_schema(datastore.catalog.as_deref(), schema, is_missing).to_string();
    binder.program.effects.schemas.push(NewSchema { step, database: datastore.database, name: schema.into(), sql });
    binder.note(step, format!("creates the schema {schema}{}", if is_missing { "" } else { ", if it is missing" }));
    Ok(())
}

fn require_default(binder: &mut Binder, datastore: &Datastore, span: Span) -> Bound<()> {
    if datastore.schemas.as_ref().is_none_or(|schemas| schemas.default.is_some()) {
        return Ok(());
    }
    let message = format!("the datastore {} has no default schema to create this table in", datastore.name);
    let mistake = Diagnostic::new(Code::UnknownTable, span, message);
    Err(binder.report(mistake.help("give the datastore a `schema`, or name the table's")))
}
