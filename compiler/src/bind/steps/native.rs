//! `sql`: a SELECT in one database's own dialect, with its parameters and inputs.

use std::sync::Arc;

use downdraft_dialects::Type;
use itertools::Itertools;

use crate::bind::{Binder, Bound, Relation, all};
use crate::catalog::{NamedValue, NativeQuery};
use crate::diagnostic::{Code, Diagnostic};
use crate::flow::{NativeSql, stand_in};
use crate::ir::{Expr, Field, Native, NativeInput, Op, Rel};

pub fn sql(binder: &mut Binder, sql: &NativeSql) -> Bound<Relation> {
    let datastore = binder.datastore(&sql.datastore, sql.datastore.span)?;
    let names = sql.params.iter().map(|name| name.as_str()).collect_vec();
    let text = datastore.dialect.dialect().native_select(&sql.text.text, &names);
    let text = text.map_err(|error| {
        binder.report(Diagnostic::new(Code::SqlSyntax, sql.text.locate(error.bytes), error.message))
    })?;
    let inputs = inputs(binder, sql)?;
    let declared = sql
        .columns
        .as_ref()
        .map(|columns| columns.iter().map(|(name, ty)| (name.text.clone(), ty.0.clone())).collect());
    let Some(result) = declared.or_else(|| binder.catalog.queries.get(&binder.current_step().name).cloned()) else {
        let question = (!inputs.is_empty()).then(|| question(binder, sql, &inputs));
        binder.undescribed.extend(question);
        let mistake = Diagnostic::new(
            Code::NotDescribed,
            sql.text.span,
            "without a connection, the columns of this SELECT are not known",
        );
        return Err(binder.report(mistake.help("declare them with `columns: { name: type }`")));
    };
    let result: Vec<(String, Type)> = result;
    if let Some(name) = result.iter().map(|(name, _)| name).duplicates().next() {
        let mistake = Diagnostic::new(
            Code::DuplicateName,
            sql.text.span,
            format!("this SELECT has several columns named `{name}`"),
        );
        return Err(binder.report(mistake.help("give each a name of its own with AS")));
    }
    let columns: Vec<_> =
        result.into_iter().map(|(name, ty)| (binder.program.ids.column(name.as_str(), ty), name)).collect();
    let fields = columns.iter().map(|(column, name)| Field { name: name.clone(), column: column.clone() }).collect();
    let names = inputs.iter().map(|input| input.name.as_str()).collect_vec();
    let text = datastore.qualify(&text, &names).map(Arc::from).map_err(|cause| {
        let message = format!("the tables of this SELECT cannot be looked for in the datastore's `schema`: {cause}");
        binder.report(
            Diagnostic::new(Code::SqlSyntax, sql.text.span, message)
                .help("use a datastore without a `schema`, and name it here"),
        )
    })?;
    let result = columns.iter().filter(|_| sql.columns.is_none()).map(|(_, name)| name.clone()).collect();
    let (database, parameters) = (datastore.database, parameters(binder, sql));
    let native = Native { datastore: datastore.name.clone(), database, text, columns, result, parameters, inputs };
    Ok(Relation { rel: Rel::new(Op::Native(native), binder.step), fields, order: Vec::new() })
}

fn inputs(binder: &mut Binder, sql: &NativeSql) -> Bound<Vec<NativeInput>> {
    binder.calls.needs_a_database |= !sql.inputs.is_empty();
    all(sql.inputs.iter().zip(sql.input_names()).map(|(input, name)| {
        let Relation { rel, fields, .. } = binder.normal_input(input)?;
        Ok(NativeInput { name, rel, fields })
    }))
}

fn parameters(binder: &mut Binder, sql: &NativeSql) -> Vec<(String, Expr)> {
    let flow = binder.flow;
    let values = sql.params.iter().map(|name| match flow.parameter_of(name) {
        Some(parameter) => Expr::literal(parameter.value.clone(), parameter.ty.clone()),
        None => binder.clock(),
    });
    sql.params.iter().map(|name| name.value.clone()).zip(values).collect()
}

/// What the database must be asked for the step's columns.
fn question(binder: &Binder, sql: &NativeSql, inputs: &[NativeInput]) -> NativeQuery {
    let dummy = |Field { name, column }: &Field| NamedValue {
        name: name.clone(),
        value: stand_in(&column.ty),
        ty: column.ty.clone(),
    };
    let inputs = inputs.iter().map(|input| (input.name.clone(), input.fields.iter().map(dummy).collect())).collect();
    NativeQuery { inputs, ..binder.flow.native_query(binder.current_step(), sql) }
}
