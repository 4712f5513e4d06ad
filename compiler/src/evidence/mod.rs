//! Programs that find the rows which tripped a guard. They are made only after a failure, so a run that passes pays nothing.
//!
//! A failure comes back as text, from a database or the engine. The fixed words of a guard's message tell which it was.

mod comparison;
mod lookup;
mod names;

use downdraft_dialects::{AggregateFunction, Frame, Function, Type, Value, WindowFunction};
use itertools::Itertools;

use self::names::Names;
use crate::bind::guards::count;
use crate::ir::{
    Column, Expr, ExprKind, Field, Guard, JoinKind, Op, Program, Rel, Show, Shown, Sink, StepId, WindowCall,
};

/// The column in which a validation lists the rules that a row breaks, with commas between them.
const FAILED_RULES: &str = "failed_rules";
/// Rows are sorted so that the same one comes first at every site. This many columns are enough for that.
const MOST_SORT_KEYS: usize = 16;

/// A guard whose message fits a failure.
pub struct Suspect {
    pub step: StepId,
    /// What holds when it passes.
    pub rule: String,
    /// `None` if no row is to blame, as when the input is empty. Otherwise it shows two relations. The first has the
    /// rows that trip the guard. The second has counts of them, each before the names of the rules that those rows
    /// break, if the step has named rules. An assertion shows a third: its whole message, which a database may have cut.
    pub program: Option<Program>,
}

/// A guard, or one of those that a comparison or a lookup carries.
struct Check {
    step: StepId,
    rule: String,
    /// The fixed pieces of its message.
    words: Vec<String>,
    offenders: Option<Offenders>,
}

struct Offenders {
    rel: Rel,
    fields: Vec<Field>,
    /// Sorted by first.
    keys: Vec<Column>,
}

/// The guards that may have failed with `message`, in the order of their steps. The program is bound for `diff` or
/// `preview`, and not yet optimized. `limit` is the most rows to show.
pub fn suspects<'a>(
    program: &'a Program,
    message: &str,
    limit: Option<u64>,
) -> impl Iterator<Item = Suspect> + use<'a> {
    let names = Names::of(program);
    let guards = program.guards.iter().filter_map(|guard| of_guard(program, guard, &names));
    let lookups = program.lookups.iter().flat_map(|lookup| lookup::checks(program, lookup, &names));
    let checks = comparison::checks(program, &names).into_iter().chain(lookups).chain(guards);
    let fitting = checks.filter(|check| fits(&check.words, message)).sorted_by_key(|check| check.step);
    fitting.map(move |Check { step, rule, offenders, .. }| Suspect {
        step,
        rule,
        program: offenders.map(|offenders| showing(program, step, offenders, limit)),
    })
}

fn fits(words: &[String], message: &str) -> bool {
    let rest = words.iter().try_fold(message, |rest, word| Some(rest.split_once(word.as_str())?.1));
    !words.is_empty() && rest.is_some()
}

fn words_of(message: &Expr) -> Vec<String> {
    match &message.kind {
        ExprKind::Literal(Value::Text(text)) => vec![text.to_string()],
        ExprKind::Call(Function::Concat, pieces) => pieces.iter().flat_map(words_of).collect(),
        _ => Vec::new(),
    }
}

fn of_guard(program: &Program, guard: &Guard, names: &Names) -> Option<Check> {
    let Op::Project { input, columns } = &*guard.rel.op else { return None };
    let mut message = &columns.first()?.1;
    // The message may be a column that a node below computes.
    input.walk(&mut |rel| {
        if let Op::Project { columns, .. } = &*rel.op
            && let Some((_, value)) = columns.iter().find(|(column, _)| message.as_column() == Some(column))
        {
            message = value;
        }
    });
    let fields = names.fields(input);
    let offenders = match fields.is_empty() {
        false => Some(Offenders { rel: input.clone(), fields, keys: Vec::new() }),
        true => rejects(program, guard),
    };
    Some(Check { step: guard.step, rule: guard.ensures.clone(), words: words_of(message), offenders })
}

/// A guard that reads only counts is a `max_failed` or an assertion. It is tripped by its step's rejects, if it is tripped at all.
fn rejects(program: &Program, guard: &Guard) -> Option<Offenders> {
    let rejected = &program.steps[guard.step.0].rejected;
    let has_them = |rel: &Rel| rejected.iter().all(|field| rel.columns().contains(&field.column));
    let (id, shared) = program.shared.iter().find(|(_, shared)| !rejected.is_empty() && has_them(&shared.rel))?;
    let rows = program.get(*id, guard.step);
    let copies = shared.rel.columns().into_iter().zip(rows.columns()).collect_vec();
    let field = |Field { name, column }: &Field| {
        copies.iter().find(|(own, _)| own == column).map(|(_, copy)| Field { name: name.clone(), column: copy.clone() })
    };
    let fields = rejected.iter().filter_map(field).collect();
    let tripped = guard.rel.clone().project(Vec::new());
    Some(Offenders { rel: rows.join(JoinKind::Semi, tripped, Vec::new()), fields, keys: Vec::new() })
}

/// The program with no guards, and with the sinks that [`Suspect::program`] describes.
fn showing(program: &Program, step: StepId, Offenders { rel, fields, keys }: Offenders, limit: Option<u64>) -> Program {
    let is_assertion = |guard: &&Guard| guard.step == step && program.steps[step.0].kind == "assert";
    let message = program.guards.iter().find(is_assertion).map(|guard| guard.rel.duplicate(&program.ids));
    let mut program = Program { guards: Vec::new(), sinks: Vec::new(), ..program.clone() };
    program.lookups.iter_mut().for_each(|lookup| lookup.is_guarded = false);
    let (ids, label) = (program.ids.clone(), program.steps[step.0].name.clone());
    let values = fields.iter().map(|field| &field.column).chain(&keys).map(|own| (ids.like(own), own.expr())).collect();
    let shared = program.share(format!("{label}_offenders"), rel.project(values).duplicate(&ids));
    let show = |rows: Rel, names: Vec<String>, shown: &[Column]| {
        let operation = (ids.column("op", Type::Text), Expr::text("normal"));
        let columns = [operation].into_iter().chain(shown.iter().map(|own| (ids.like(own), own.expr()))).collect();
        Sink::Show(Show { step, shown: Shown { label: label.clone(), names }, rows: rows.project(columns) })
    };

    let rows = program.get(shared, step);
    let columns = rows.columns();
    let (shown, keys) = columns.split_at(fields.len());
    let sortable = keys.iter().chain(shown).filter(|column| !matches!(column.ty, Type::Json | Type::Other(_)));
    let order = sortable.take(MOST_SORT_KEYS).map(Column::ascending).collect();
    let first = show(rows.sort(order, limit), fields.iter().map(|field| field.name.clone()).collect(), shown);

    let rows = program.get(shared, step);
    let has_rules = matches!(program.steps[step.0].kind, "validation" | "assert");
    let listed = fields.iter().position(|field| has_rules && field.name == FAILED_RULES);
    let groups = listed.map(|position| rows.columns().swap_remove(position)).into_iter().collect_vec();
    let total = ids.column("total", Type::BigInt);
    let counted = [total.clone()].into_iter().chain(groups.clone()).collect_vec();
    let names = counted.iter().map(|column| column.name.to_string()).collect();
    let counts = show(rows.aggregate(groups, vec![(total, count(Vec::new()))]), names, &counted);

    let message = message.map(|rows| show(rows.clone(), vec!["message".into()], &rows.columns()));
    program.sinks = [first, counts].into_iter().chain(message).collect();
    program
}

/// The rows whose key another row has too.
fn with_repeated_keys(program: &Program, rows: &Rel, keys: &[Column]) -> Rel {
    let copies = program.ids.column("copies", Type::BigInt);
    let call = WindowCall {
        function: WindowFunction::Aggregate(AggregateFunction::Count),
        args: Vec::new(),
        partition: keys.to_vec(),
        order: Vec::new(),
        frame: Frame::DEFAULT,
    };
    rows.clone().window(vec![(copies.clone(), call)]).filter(copies.expr().compare(Function::Gt, Expr::integer(1)))
}
