//! `source` and `sql`.

use std::sync::Arc;

use downdraft_dialects::Type;

use crate::bind::{Binder, Bound, Relation, all};
use crate::catalog::{FileInfo, OnError};
use crate::diagnostic::{Code, Diagnostic};
use crate::flow::{ColumnName, FileSource, NativeSql, TableSource};
use crate::ir::{Expr, Field, FileField, FilePart, FileScan, Native, Op, Rel, SortKey};

pub fn table(binder: &mut Binder, source: &TableSource) -> Bound<Relation> {
    let table = binder.table(&source.table, source.table.span)?;
    let relation = binder.scan(&table, source.join_rank);
    Ok(Relation { order: promised_order(binder, &source.sorted_by, &relation.fields, &table.to_string())?, ..relation })
}

fn promised_order(binder: &mut Binder, names: &[ColumnName], fields: &[Field], owner: &str) -> Bound<Vec<SortKey>> {
    all(names.iter().map(|name| Ok(binder.field(fields, name, owner)?.column.ascending())))
}

pub fn file(binder: &mut Binder, source: &FileSource) -> Bound<Relation> {
    let Some(info) = binder.catalog.files.get(&binder.current_step().name) else {
        let mistake = Diagnostic::new(
            Code::NotDescribed,
            source.file.span,
            format!("the columns of {} are not known", source.file.path),
        );
        return Err(binder.report(mistake.help("declare them with `columns`")));
    };
    let data = info
        .columns
        .iter()
        .enumerate()
        .map(|(position, (name, ty))| (name.as_str(), ty.clone(), FileField::Data(position)));
    let mut wanted: Vec<_> = data.collect();
    let added =
        [(&source.file_column, Type::Text, FileField::Path), (&source.line_column, Type::BigInt, FileField::Line)];
    for (name, ty, field) in added {
        let Some(name) = name else { continue };
        if wanted.iter().any(|(taken, ..)| name.matches(taken)) {
            let mistake = Diagnostic::new(
                Code::DuplicateName,
                name.span,
                format!("{} has a column `{name}` already", source.file.path),
            );
            return Err(binder.report(mistake.help("choose another name")));
        }
        wanted.push((&name.text, ty, field));
    }
    let readable = read(binder, source, info, FilePart::Readable, wanted);
    promised_order(binder, &source.sorted_by, &readable.fields, &source.file.path)?;

    if source.file.on_error == OnError::Reject {
        let rejected = |binder: &Binder| {
            let wanted = vec![
                ("file", Type::Text, FileField::Path),
                ("line", Type::BigInt, FileField::Line),
                ("raw", Type::Text, FileField::Raw),
                ("error", Type::Text, FileField::Error),
            ];
            read(binder, source, info, FilePart::Rejected, wanted)
        };
        if let Some(limit) = &source.max_failed {
            let ids = &binder.program.ids;
            let failed = ids.column("rejected", Type::Boolean);
            let marked = |rel: Rel, mark| {
                let column = ids.like(&failed);
                (rel.project(vec![(column.clone(), Expr::boolean(mark))]), vec![column])
            };
            let good = read(binder, source, info, FilePart::Readable, Vec::new());
            let inputs = vec![marked(good.rel, false), marked(rejected(binder).rel, true)];
            let rows = Rel::new(Op::Union { columns: vec![failed.clone()], inputs }, binder.step);
            binder.limit_failures(rows, failed.expr(), **limit, &format!("of {} are unreadable", source.file.path));
        }
        binder.publish(Some("fail"), rejected(binder).into());
    }
    Ok(readable)
}

fn read(
    binder: &Binder,
    source: &FileSource,
    info: &Arc<FileInfo>,
    part: FilePart,
    wanted: Vec<(&str, Type, FileField)>,
) -> Relation {
    let ids = &binder.program.ids;
    let mut columns: Vec<_> = wanted.into_iter().map(|(name, ty, field)| (ids.column(name, ty), field)).collect();
    let fields =
        columns.iter().map(|(column, _)| Field { name: column.name.to_string(), column: column.clone() }).collect();
    let position = ids.column("file_order", Type::BigInt);
    columns.push((position.clone(), FileField::Position));
    let spec = source.file.value.clone();
    let scan = FileScan { spec, info: info.clone(), part, columns, hints: Vec::new(), join_rank: source.join_rank };
    Relation { rel: Rel::new(Op::File(scan), binder.step), fields, order: vec![position.ascending()] }
}

pub fn native(binder: &mut Binder, sql: &NativeSql) -> Bound<Relation> {
    let datastore = binder.datastore(&sql.datastore, sql.datastore.span)?;
    let text = datastore.dialect.dialect().native_select(&sql.text.text);
    let text = text.map_err(|error| {
        binder.report(Diagnostic::new(Code::SqlSyntax, sql.text.locate(error.bytes), error.message))
    })?;
    let declared = sql
        .columns
        .as_ref()
        .map(|columns| columns.iter().map(|(name, ty)| (name.text.clone(), ty.0.clone())).collect());
    let Some(result) = declared.or_else(|| binder.catalog.queries.get(&binder.current_step().name).cloned()) else {
        let mistake = Diagnostic::new(
            Code::NotDescribed,
            sql.text.span,
            "without a connection, the columns of this SELECT are not known",
        );
        return Err(binder.report(mistake.help("declare them with `columns: { name: type }`")));
    };
    let result: Vec<(String, Type)> = result;
    if let Some(name) = itertools::Itertools::duplicates(result.iter().map(|(name, _)| name)).next() {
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
    let text = datastore.qualify(&text).map(Arc::from).map_err(|cause| {
        let message = format!("the tables of this SELECT cannot be looked for in the datastore's `schema`: {cause}");
        binder.report(
            Diagnostic::new(Code::SqlSyntax, sql.text.span, message)
                .help("use a datastore without a `schema`, and name it here"),
        )
    })?;
    let result = columns.iter().filter(|_| sql.columns.is_none()).map(|(_, name)| name.clone()).collect();
    let native = Native { datastore: datastore.name.clone(), database: datastore.database, text, columns, result };
    Ok(Relation { rel: Rel::new(Op::Native(native), binder.step), fields, order: Vec::new() })
}
