//! The IR as text, for snapshots and `explain --passes`.

use std::fmt;

use downdraft_dialects::{Function, Value};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{
    Column, Compare, Expr, ExprKind, JoinKind, Op, Program, Rel, SharedId, Sink, Site, SortKey, Subquery, Transfer,
    Write,
};

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut printer = Printer { program: self, text: String::new(), namesakes: FxHashMap::default() };
        printer.program();
        f.write_str(&printer.text)
    }
}

struct Printer<'a> {
    program: &'a Program,
    text: String,
    /// The columns of each name in the current tree. They are numbered in this order rather than by id, so that a
    /// change in one tree leaves the text of the others alone.
    namesakes: FxHashMap<String, Vec<u32>>,
}

impl Printer<'_> {
    fn program(&mut self) {
        let program = self.program;
        for (id, shared) in &program.shared {
            let kind = match shared.transfer {
                Some(Transfer::Table { .. }) => "transfer table",
                Some(Transfer::File { .. }) => "transfer file",
                Some(Transfer::Automatic) => "transfer",
                None if shared.needs_table => "work table",
                None => "shared",
            };
            self.tree(&format!("{kind} {}{}", self.shared(*id), site(&shared.site)), &shared.rel);
        }
        for (step, note) in &program.effects.notes {
            self.text += &format!("{}: {note}\n", program.steps[step.0].name);
        }
        for guard in &program.guards {
            self.tree(&format!("guard: {}", guard.ensures), &guard.rel);
        }
        for sink in &program.sinks {
            match sink {
                Sink::Load(load) => load.writes.iter().for_each(|write| self.write(&load.table.to_string(), write)),
                Sink::Export(export) => self.tree(&format!("export to {}", export.file.path), &export.rows),
                Sink::Show(show) => self.tree(&format!("show {}", show.shown.label), &show.rows),
                Sink::Count(count) => self.tree("count the rejected rows", &count.rows),
            }
        }
    }

    fn write(&mut self, table: &str, write: &Write) {
        match write {
            Write::Clear { condition, .. } => {
                self.namesakes.clear();
                let line = format!("clear {table} where {}\n", self.expr(condition));
                self.text += &line;
            }
            Write::Delete { rows, .. } => self.tree(&format!("delete from {table}"), rows),
            Write::Update { rows, .. } => self.tree(&format!("update {table}"), rows),
            Write::Insert { rows, .. } => self.tree(&format!("insert into {table}"), rows),
        }
    }

    fn tree(&mut self, heading: &str, rel: &Rel) {
        self.namesakes.clear();
        let lines = self.lines(rel);
        self.text += &format!("{heading}\n{}", lines.iter().map(|line| format!("  {line}\n")).join(""));
    }

    fn lines(&mut self, rel: &Rel) -> Vec<String> {
        let below: Vec<_> = rel.inputs().into_iter().flat_map(|input| self.lines(input)).collect();
        let own =
            format!("{}  [{}]{}", self.node(rel).trim_end(), self.program.steps[rel.step.0].name, site(&rel.site));
        [own].into_iter().chain(below.iter().map(|line| format!("  {line}"))).collect()
    }

    fn node(&mut self, rel: &Rel) -> String {
        match &*rel.op {
            Op::Scan(scan) => format!("scan {}: {}", scan.table, self.columns(&rel.columns())),
            Op::File(file) => format!("file {}: {}", file.spec.path, self.columns(&rel.columns())),
            Op::Native(native) => format!("sql in {}: {}", native.datastore, self.columns(&rel.columns())),
            Op::Values { columns, rows } => format!("values, {} rows: {}", rows.len(), self.columns(columns)),
            Op::Get { shared, .. } => format!("get {}: {}", self.shared(*shared), self.columns(&rel.columns())),
            Op::Fetch(fetch) => format!("fetch {}", self.columns(&fetch.columns)),
            Op::Project { columns, .. } => {
                let mut items = columns.iter().map(|(column, expr)| match expr.as_column() {
                    Some(own) if own == column => self.column(column),
                    _ => format!("{1} = {0}", self.expr(expr), self.column(column)),
                });
                format!("project {}", items.join(", "))
            }
            Op::Filter { condition, .. } => format!("filter {}", self.expr(condition)),
            Op::Join(join) => {
                let kind = match &join.kind {
                    JoinKind::Mark(mark) => format!("mark({})", self.column(mark)),
                    kind => format!("{kind:?}").to_lowercase(),
                };
                let driving = join.driving.map(|side| format!(", driven from the {side:?}").to_lowercase());
                let on = if join.on.is_empty() { "" } else { " on " };
                let matches = if join.at_most_one { ", at most one match" } else { "" };
                format!("{kind} join{on}{}{matches}{}", self.exprs(&join.on), driving.unwrap_or_default())
            }
            Op::Aggregate { groups, calls, .. } => {
                let groups = self.columns(groups);
                let mut calls = calls.iter().map(|(column, call)| {
                    let (name, distinct) = (call.function.name(), if call.distinct { "distinct " } else { "" });
                    format!(
                        "{} = {name}({distinct}{}{})",
                        self.column(column),
                        self.exprs(&call.args),
                        self.order(&call.order)
                    )
                });
                format!("aggregate by ({groups}) {}", calls.join(", "))
            }
            Op::Window { calls, .. } => {
                let mut calls = calls.iter().map(|(column, call)| {
                    let over = format!("{}{}", self.columns(&call.partition), self.order(&call.order));
                    let (name, args) = (call.function.name(), self.exprs(&call.args));
                    format!("{} = {name}({args}) over ({})", self.column(column), over.trim_start())
                });
                format!("window {}", calls.join(", "))
            }
            Op::Sort { keys, offset, limit, .. } => {
                let limit = limit.map(|limit| format!(" limit {limit}")).unwrap_or_default();
                let offset = if *offset > 0 { format!(" offset {offset}") } else { String::new() };
                format!("{}{limit}{offset}", self.order(keys)).trim_start().into()
            }
            Op::Union { columns, inputs } => {
                let fillings = inputs.iter().map(|(_, filling)| format!("({})", self.columns(filling))).join(", ");
                format!("union {} from {fillings}", self.columns(columns))
            }
            Op::Recursive(recursive) => {
                let (first, next) = (self.columns(&recursive.first.1), self.columns(&recursive.next.1));
                let kind = if recursive.distinct { "recursive distinct" } else { "recursive" };
                format!("{kind} {} from ({first}), then ({next})", self.columns(&recursive.columns))
            }
            Op::Previous { .. } => format!("round before: {}", self.columns(&rel.columns())),
            Op::Unnest(unnest) => {
                let call = format!("{}({})", unnest.function.name(), self.exprs(&unnest.args));
                let made = self.columns(&unnest.made().cloned().collect_vec());
                format!("{}unnest {made} = {call}", if unnest.outer { "outer " } else { "" })
            }
            Op::Compare(compare) => {
                let mut keys = compare.keys.iter().map(|(a, b)| format!("{} = {}", self.column(a), self.column(b)));
                let Compare { method, unmatched, guards, .. } = compare;
                let repeats = if guards.repeated_key.is_some() { ", checks the input's keys" } else { "" };
                let ambiguous = if guards.ambiguous.is_some() { ", checks the table's keys" } else { "" };
                format!(
                    "compare on {}, method {method:?}, unmatched {unmatched:?}{repeats}{ambiguous}",
                    keys.join(", ")
                )
            }
            Op::Narrow(narrow) => {
                format!("narrow {} to the keys of {}", self.columns(&narrow.columns), self.shared(narrow.keys))
            }
        }
    }

    fn shared(&self, id: SharedId) -> String {
        format!("{}@{}", self.program.shared.get(&id).map_or("?", |shared| &shared.name), id.0)
    }

    fn column(&mut self, column: &Column) -> String {
        let ids = self.namesakes.entry(column.name.to_string()).or_default();
        let position = ids.iter().position(|id| *id == column.id).unwrap_or_else(|| {
            ids.push(column.id);
            ids.len() - 1
        });
        if position == 0 { column.name.to_string() } else { format!("{}#{}", column.name, position + 1) }
    }

    fn columns(&mut self, columns: &[Column]) -> String {
        columns.iter().map(|column| self.column(column)).join(", ")
    }

    fn order(&mut self, keys: &[SortKey]) -> String {
        if keys.is_empty() {
            return String::new();
        }
        let mut keys = keys.iter().map(|key| {
            let nulls = match (key.descending, key.nulls_first) {
                (false, true) => " nulls first",
                (true, false) => " nulls last",
                _ => "",
            };
            format!("{}{}{nulls}", self.column(&key.column), if key.descending { " desc" } else { "" })
        });
        format!(" order by {}", keys.join(", "))
    }

    fn exprs(&mut self, exprs: &[Expr]) -> String {
        exprs.iter().map(|expr| self.expr(expr)).join(", ")
    }

    fn expr(&mut self, expr: &Expr) -> String {
        match &expr.kind {
            ExprKind::Column(column) => self.column(column),
            ExprKind::Literal(value @ (Value::Text(_) | Value::Date(_) | Value::Time(_) | Value::Timestamp(_))) => {
                format!("'{}'", value.to_string().escape_debug())
            }
            ExprKind::Literal(value) => value.to_string(),
            ExprKind::Call(function, args) if is_infix(*function) => {
                let mut operands = args.iter().map(|arg| match &arg.kind {
                    ExprKind::Call(inner, _) if is_infix(*inner) => format!("({})", self.expr(arg)),
                    _ => self.expr(arg),
                });
                operands.join(&format!(" {} ", function.name()))
            }
            ExprKind::Call(function @ (Function::Cast | Function::TryCast | Function::Relabel), args) => {
                format!("{function:?}({} as {})", self.exprs(args), expr.ty)
            }
            ExprKind::Call(function, args) => format!("{function:?}({})", self.exprs(args)),
            ExprKind::Case { branches, otherwise } => {
                let arms = branches.iter().map(|(when, then)| format!("{} => {}", self.expr(when), self.expr(then)));
                let arms = arms.collect_vec().join(", ");
                format!("Case({arms}, else {})", self.expr(otherwise))
            }
            ExprKind::Fail(message) => format!("Fail({})", self.expr(message)),
            ExprKind::Store(store) => format!("Store({} in {})", self.expr(&store.value), store.column.label),
            ExprKind::Native(callee, args) => format!("native {}({})", callee.name, self.exprs(args)),
            ExprKind::Let(named) => {
                format!("Let({:?} = {}; {})", named.variable, self.expr(&named.value), self.expr(&named.body))
            }
            ExprKind::Variable(variable) => format!("{variable:?}"),
            ExprKind::Scalar(shared) => format!("Value({})", self.shared(*shared)),
            ExprKind::Subquery(subquery) => {
                let rel = self.lines(subquery.rel()).iter().map(|line| line.trim_start()).join("; ");
                match &**subquery {
                    Subquery::Scalar(_) => format!("Subquery({rel})"),
                    Subquery::Exists(_) => format!("Exists({rel})"),
                    Subquery::In(values, _) => format!("In({}; {rel})", self.exprs(values)),
                }
            }
        }
    }
}

fn is_infix(function: Function) -> bool {
    use Function::*;
    matches!(
        function,
        And | Or
            | Eq
            | NotEq
            | Lt
            | LtEq
            | Gt
            | GtEq
            | NotDistinct
            | Add
            | Subtract
            | Multiply
            | Divide
            | Modulo
            | Concat
            | Like
            | ILike
    )
}

fn site(site: &Site) -> String {
    match site {
        Site::Unplaced => String::new(),
        Site::Database(database) => format!(" in database {}", database.0),
        Site::Engine(_) => " in the engine".into(),
    }
}
