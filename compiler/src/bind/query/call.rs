//! The syntax of calls: aggregates, windows, the clock, and functions that are written with keywords.

use downdraft_dialects::Type;
use itertools::Itertools;
use sqlparser::ast::{self, BinaryOperator, FunctionArg, FunctionArgExpr, FunctionArguments, Spanned};

use super::coerce::cast;
use super::expression::unparenthesized;
use super::scope::{field_names, find_field};
use super::{
    OWN_DIALECT, Translator, Typed, aggregate, functions, interval, misfit, operand, statistics, table_function,
    unsupported, window,
};
use crate::bind::Bound;
use crate::diagnostic::{Code, Diagnostic};
use crate::flow::CLOCK_FUNCTIONS;
use crate::ir::Expr;
use crate::syntax::names::name;

pub(super) fn name_of(function: &ast::Function) -> String {
    function.name.to_string().to_lowercase()
}

/// Each argument with its name, if it is written `name => value`.
pub(super) fn named_arguments(function: &ast::Function) -> Typed<Vec<(Option<String>, &ast::Expr)>> {
    let arguments = match &function.args {
        FunctionArguments::None => return Ok(Vec::new()),
        FunctionArguments::List(list) => list.args.iter(),
        FunctionArguments::Subquery(_) => {
            return Err(misfit("a subquery that is an argument needs parentheses of its own"));
        }
    };
    let read = arguments.map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(node)) => Ok((None, node)),
        FunctionArg::Named { name, arg: FunctionArgExpr::Expr(node), .. } => Ok((Some(name.to_string()), node)),
        FunctionArg::ExprNamed { name, arg: FunctionArgExpr::Expr(node), .. } => Ok((Some(name.to_string()), node)),
        _ => Err(misfit("`*` is an argument only in `count(*)`")),
    });
    read.collect()
}

pub(super) fn plain_arguments(function: &ast::Function) -> Typed<Vec<&ast::Expr>> {
    let positional = named_arguments(function)?.into_iter().map(|(name, node)| match name {
        None => Ok(node),
        Some(_) => Err(misfit(format!("`{}` takes no named arguments", function.name))),
    });
    positional.collect()
}

/// Whether portable SQL has a function of this name, which is in lower case.
pub fn is_built_in(name: &str) -> bool {
    aggregate::function(name).is_some()
        || window::function(name).is_some()
        || functions::exists(name)
        || statistics::NAMES.contains(&name)
        || table_function::NAMES.contains(&name)
        || CLOCK_FUNCTIONS.contains(&name)
        || matches!(
            name,
            "age" | "before" | "cast" | "extract" | "grouping" | "position" | "run_id" | "trim" | "try_cast"
        )
}

impl Translator<'_, '_> {
    pub(super) fn call(&mut self, function: &ast::Function) -> Bound<Expr> {
        let name = name_of(function);
        let flow = self.binder.flow;
        if let Some((position, defined)) = flow.functions.get(&name) {
            return self.defined_call(function, position, defined);
        }
        if statistics::NAMES.contains(&&*name) || statistics::counted_row(&name, function).is_some() {
            return self.statistic(&name, function);
        }
        if table_function::NAMES.contains(&&*name) {
            return self.selected_rows(&name, function);
        }
        if name == "age" {
            let mistake = misfit("`age` gives an interval, which is not a value");
            return self.at(
                function,
                Err(mistake.help("take its years or months, as in `extract(year FROM age(later, earlier))`")),
            );
        }
        let is_aggregate = aggregate::function(&name).is_some();
        let is_windowed = window::function(&name).is_some();
        if !(is_aggregate
            || is_windowed
            || functions::exists(&name)
            || CLOCK_FUNCTIONS.contains(&&*name)
            || matches!(&*name, "before" | "grouping" | "run_id"))
        {
            let known = functions::names()
                .chain(aggregate::names())
                .chain(window::names())
                .chain(statistics::NAMES)
                .chain(table_function::NAMES)
                .chain(["run_id"])
                .chain(CLOCK_FUNCTIONS)
                .chain(flow.functions.names());
            let mistake =
                Diagnostic::unlocated(Code::UnknownFunction, format!("portable SQL has no function `{name}`"))
                    .suggest(&name, known)
                    .help(OWN_DIALECT);
            return self.at(&function.name, Err(mistake));
        }
        let clauses = if let FunctionArguments::List(list) = &function.args { &list.clauses[..] } else { &[] };
        if function.null_treatment.is_some()
            || !function.within_group.is_empty()
            || clauses.iter().any(|clause| !matches!(clause, ast::FunctionArgumentClause::OrderBy(_)))
        {
            return self.at(function, Err(unsupported(format!("this form of `{name}`"))));
        }
        let distinct = matches!(&function.args, FunctionArguments::List(list) if list.duplicate_treatment.is_some());
        match &function.over {
            Some(over) if is_aggregate || is_windowed => self.window_call(&name, function, over),
            None if is_aggregate => self.aggregate_call(&name, function),
            None if is_windowed => self.at(function, Err(misfit(format!("`{name}` needs an OVER clause")))),
            None if function.filter.is_none() && clauses.is_empty() && !distinct => self.plain_call(&name, function),
            _ => self.at(function, Err(misfit(format!("`{name}` is neither an aggregate nor a window function")))),
        }
    }

    fn plain_call(&mut self, name: &str, function: &ast::Function) -> Bound<Expr> {
        let arguments = self.at(function, plain_arguments(function))?;
        match (name, &arguments[..]) {
            ("before", _) => self.before(function, &arguments),
            ("grouping", _) => self.grouping_call(function, &arguments),
            ("run_id", []) => Ok(Expr::text(self.binder.options.run_id.as_deref().unwrap_or("unrecorded"))),
            ("run_id", _) => self.at(function, Err(misfit("`run_id` takes no arguments"))),
            ("date_part", [part, instant]) => {
                let part = self.operand(part, |part| Ok(operand::constant_text(&part, "the part")?.to_owned()))?;
                self.extract(function, &part, instant)
            }
            ("timezone", [zone, time]) => self.at_time_zone(function, time, zone),
            ("date_bin", [stride, instant, origin]) if interval::is_interval(stride) => {
                let (stride, (instant, origin)) = (self.duration(stride)?, self.pair(instant, origin)?);
                self.at(function, interval::bin(stride, instant, origin)).map(|start| self.repeated(&start))
            }
            ("current_date", []) => Ok(cast(self.binder.current_timestamp(), &Type::Date)),
            ("current_time" | "localtime" | "systime", []) => Ok(cast(self.binder.clock(), &Type::Time)),
            (_, []) if CLOCK_FUNCTIONS.contains(&name) => Ok(self.binder.current_timestamp()),
            (_, [digits]) if matches!(name, "current_timestamp" | "localtimestamp") => {
                let digits = self.operand(digits, |digits| operand::constant_integer(digits, "the precision"))?;
                Ok(cast(self.binder.current_timestamp(), &Type::Timestamp(digits.clamp(0, 6) as u8)))
            }
            _ if CLOCK_FUNCTIONS.contains(&name) => {
                self.at(function, Err(misfit(format!("`{name}` takes no arguments"))))
            }
            _ => self.scalar_call(function, name, &arguments),
        }
    }

    pub(super) fn scalar_call(&mut self, place: &impl Spanned, name: &str, arguments: &[&ast::Expr]) -> Bound<Expr> {
        let bound = self.exprs(arguments.iter().copied())?;
        let callee = self.at(place, functions::callee(name, bound.len()))?;
        let checked = bound.into_iter().zip(arguments).enumerate();
        let checked = super::all(checked.map(|(position, (expr, node))| self.at(*node, callee.check(position, expr))))?;
        // Some functions use an argument twice.
        self.at(place, callee.apply(checked)).map(|expr| self.repeated(&expr))
    }

    fn before(&mut self, function: &ast::Function, arguments: &[&ast::Expr]) -> Bound<Expr> {
        let read = match (self.before, arguments) {
            (None, _) => Err(misfit("`before` reads an update's before-image, and there is none here")),
            (Some(fields), [ast::Expr::Identifier(ident)]) => {
                find_field(fields, &name(ident)).map(|field| field.column.expr()).map_err(|_| {
                    Diagnostic::unlocated(
                        Code::UnknownColumn,
                        format!("the before-image has no column `{}`", ident.value),
                    )
                    .suggest(&ident.value, field_names(fields))
                })
            }
            _ => Err(misfit("`before` takes the name of one column")),
        };
        self.at(function, read)
    }

    fn extract(&mut self, place: &impl Spanned, part: &str, node: &ast::Expr) -> Bound<Expr> {
        let is_difference = matches!(
            unparenthesized(node),
            ast::Expr::BinaryOp { op: BinaryOperator::Minus, right, .. } if !interval::is_interval(right)
        );
        let extracted = match unparenthesized(node) {
            ast::Expr::BinaryOp { left, right, .. } if is_difference => {
                let (left, right) = self.pair(left, right)?;
                match interval::date_arithmetic(downdraft_dialects::Function::Subtract, &left, &right) {
                    Some(Ok(instant)) => functions::extract(part, instant),
                    _ => interval::microseconds_between(left, right)
                        .and_then(|micros| interval::extract_from_duration(functions::date_part(part)?, micros)),
                }
            }
            ast::Expr::Function(function) if name_of(function) == "age" => {
                let arguments = self.at(function, plain_arguments(function))?;
                let (later, earlier) = match arguments[..] {
                    [earlier] => (cast(self.binder.clock(), &Type::Date), self.expr(earlier)?),
                    [later, earlier] => self.pair(later, earlier)?,
                    _ => return self.at(function, Err(misfit("`age` takes one or two dates or timestamps"))),
                };
                functions::date_part(part)
                    .and_then(|part| interval::extract_from_age(part, later, earlier))
                    .map(|age| self.repeated(&age))
            }
            _ if interval::is_interval(node) && part.eq_ignore_ascii_case("epoch") => {
                interval::extract_from_duration(downdraft_dialects::DatePart::Epoch, self.duration(node)?)
            }
            _ => functions::extract(part, self.expr(node)?),
        };
        self.at(place, extracted)
    }

    /// Calls such as `trim(LEADING '0' FROM x)`. Any other syntax that gets here is not portable.
    pub(super) fn call_with_keywords(&mut self, node: &ast::Expr) -> Bound<Expr> {
        use ast::Expr as E;
        let plain = ast::CeilFloorKind::DateTimeField(ast::DateTimeField::NoDateTime);
        let one = E::value(ast::Value::Number("1".into(), false));
        let (name, arguments): (_, Vec<&ast::Expr>) = match node {
            E::Extract { field, expr, .. } => return self.extract(node, field.to_string().trim_matches('\''), expr),
            E::Ceil { expr, field } if *field == plain => ("ceil", vec![expr]),
            E::Floor { expr, field } if *field == plain => ("floor", vec![expr]),
            E::Position { expr, r#in } => ("strpos", vec![r#in, expr]),
            E::Substring { expr, substring_from: None, substring_for: None, .. } => ("substr", vec![expr]),
            E::Substring { expr, substring_from, substring_for, shorthand, .. } => {
                let arguments = [&**expr, substring_from.as_deref().unwrap_or(&one)];
                (
                    if *shorthand { "substr" } else { "substring" },
                    arguments.into_iter().chain(substring_for.as_deref()).collect(),
                )
            }
            E::Overlay { expr, overlay_what, overlay_from, overlay_for } => {
                ("overlay", [&**expr, overlay_what, overlay_from].into_iter().chain(overlay_for.as_deref()).collect())
            }
            E::Trim { trim_where, trim_what, expr, trim_characters } => {
                let name = match trim_where {
                    Some(ast::TrimWhereField::Leading) => "ltrim",
                    Some(ast::TrimWhereField::Trailing) => "rtrim",
                    _ => "btrim",
                };
                (
                    name,
                    [&**expr].into_iter().chain(trim_what.as_deref()).chain(trim_characters.iter().flatten()).collect(),
                )
            }
            E::AtTimeZone { timestamp, time_zone } => return self.at_time_zone(node, timestamp, time_zone),
            E::Collate { expr, collation } if matches!(&*collation.to_string(), "\"C\"" | "\"POSIX\"") => {
                return self.operand(expr, operand::text);
            }
            E::Collate { collation, .. } => {
                return self.at(
                    collation,
                    Err(misfit("text is always compared and ordered by code point").help("leave COLLATE out")),
                );
            }
            E::Tuple(_) => return self.at(node, Err(misfit("a row value can only be compared"))),
            E::CompoundFieldAccess { root, access_chain } if access_chain.iter().join("") == "[1]" => {
                match unparenthesized(root) {
                    E::Function(call) if name_of(call) == "regexp_match" => {
                        ("substring", self.at(call, plain_arguments(call))?)
                    }
                    _ => return self.at(node, Err(unsupported("an array"))),
                }
            }
            E::Array(_) | E::CompoundFieldAccess { .. } => return self.at(node, Err(unsupported("an array"))),
            _ => return self.at(node, Err(unsupported("this kind of expression"))),
        };
        self.scalar_call(node, name, &arguments)
    }
}
