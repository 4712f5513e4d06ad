//! Functions that give rows, in FROM or in the select list. Each is bound as a relation that may read the row around it.

use downdraft_dialects::{Function, TableFunction, Type, Value};
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, Spanned, TableFactor};
use sqlparser::tokenizer::Span as SqlSpan;

use super::coerce::cast;
use super::expression::unparenthesized;
use super::scope::{Clause, Level, Scope};
use super::{OWN_DIALECT, Translator, Typed, all, call, functions, json, misfit, operand, unsupported};
use crate::bind::{Bound, Relation};
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{Column, Expr, Field, Op, Rel, SortKey, Unnest};

pub(super) const NAMES: [&str; 13] = [
    "generate_series",
    "unnest",
    "string_to_table",
    "jsonb_array_elements",
    "jsonb_array_elements_text",
    "jsonb_each",
    "jsonb_each_text",
    "jsonb_object_keys",
    "json_array_elements",
    "json_array_elements_text",
    "json_each",
    "json_each_text",
    "json_object_keys",
];

/// The rows of a call.
pub(super) struct Generated {
    pub rel: Rel,
    /// Each with its name, if the function gives it one.
    pub values: Vec<(Option<&'static str>, Column)>,
    /// Numbers the rows from 1.
    pub position: Column,
    pub order: SortKey,
}

/// A call as FROM has it.
pub(super) struct TableCall<'n> {
    pub name: String,
    span: SqlSpan,
    /// `None` if one of them is named, or a star.
    arguments: Option<Vec<&'n ast::Expr>>,
    with_ordinality: bool,
    pub alias: Option<&'n ast::TableAlias>,
}

impl<'n> TableCall<'n> {
    pub fn of(factor: &'n TableFactor) -> Option<Self> {
        let plain = |argument: &'n FunctionArg| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(node)) => Some(node),
            _ => None,
        };
        let (name, span, arguments, with_ordinality, alias) = match factor {
            TableFactor::Table {
                name,
                args: Some(ast::TableFunctionArgs { args, .. }),
                with_ordinality,
                alias,
                ..
            }
            | TableFactor::Function { name, args, with_ordinality, alias, .. } => {
                (name.to_string().to_lowercase(), name.span(), args.iter().map(plain).collect(), with_ordinality, alias)
            }
            TableFactor::UNNEST { array_exprs, with_offset: false, with_ordinality, alias, .. } => {
                ("unnest".into(), factor.span(), Some(array_exprs.iter().collect()), with_ordinality, alias)
            }
            _ => return None,
        };
        Some(Self { name, span, arguments, with_ordinality: *with_ordinality, alias: alias.as_ref() })
    }
}

impl Translator<'_, '_> {
    /// Also gives the column that the call's name or alias stands for by itself.
    pub(super) fn table_call(&mut self, call: &TableCall, visible: Scope) -> Bound<(Relation, Option<Field>)> {
        let nodes = call.arguments.as_ref().ok_or_else(|| misfit(format!("`{}` takes no named arguments", call.name)));
        let nodes = nodes.map_err(|mistake| self.report(call.span, mistake))?;
        let level = Level::new(visible, Clause::InTableFunction);
        let Generated { rel, values, position, order } =
            self.inside(level, |this| this.generated(&call.name, call.span, nodes)).0?;
        let own_name = call.alias.map_or(&call.name, |alias| &alias.name.value);
        let scalar = if let [(_, column)] = &values[..] { Some(column.clone()) } else { None };
        let unnamed = if scalar.is_some() { own_name } else { &call.name };
        let values = values.into_iter().map(|(name, column)| Field { name: name.unwrap_or(unnamed).into(), column });
        let numbers = call.with_ordinality.then(|| Field { name: "ordinality".into(), column: position });
        let scalar = scalar.filter(|_| !call.with_ordinality).map(|column| Field { name: own_name.clone(), column });
        Ok((Relation { rel, fields: values.chain(numbers).collect(), order: vec![order] }, scalar))
    }

    /// A call in the select list, which repeats the row for each of its values.
    pub(super) fn selected_rows(&mut self, name: &str, function: &ast::Function) -> Bound<Expr> {
        let (clause, is_first) = (self.level().clause, self.level().generated.is_none());
        let refusal = match clause {
            Clause::Select if function.over.is_some() || function.filter.is_some() => {
                Some("with OVER or FILTER".into())
            }
            Clause::Select => (!is_first).then(|| "beside another such function".into()),
            other => Some(format!("in {}", other.description())),
        };
        if let Some(place) = refusal {
            return self.at(function, Err(misplaced(name, &place)));
        }
        let nodes = self.at(function, call::plain_arguments(function))?;
        let generated =
            self.in_clause(Clause::InTableFunction, |this| this.generated(name, function.span(), &nodes))?;
        let [(_, value)] = &generated.values[..] else {
            return self.at(function, Err(misplaced(name, "in the select list, since it has several columns")));
        };
        let value = value.expr();
        self.level().generated = Some((generated, function.span()));
        Ok(value)
    }

    fn generated(&mut self, name: &str, span: SqlSpan, nodes: &[&ast::Expr]) -> Bound<Generated> {
        let mut takes = |least, most| {
            functions::require_count(name, nodes.len(), least, most).map_err(|mistake| self.report(span, mistake))
        };
        match name {
            "generate_series" => takes(2, Some(3)).and_then(|()| self.series(span, nodes)),
            "string_to_table" => takes(2, Some(2)).and_then(|()| self.split(nodes)),
            "unnest" => takes(1, None).and_then(|()| self.unnest(nodes)),
            _ if NAMES.contains(&name) => takes(1, Some(1)).and_then(|()| self.members(name, nodes[0])),
            _ => {
                let mistake =
                    Diagnostic::unlocated(Code::NotPortable, format!("portable SQL has no table function `{name}`"));
                Err(self.report(span, mistake.suggest(name, NAMES).help(OWN_DIALECT)))
            }
        }
    }

    pub(super) fn rows_of(
        &self,
        function: TableFunction,
        args: Vec<Expr>,
        values: Vec<(Option<&'static str>, Type)>,
    ) -> Generated {
        let values: Vec<_> =
            values.into_iter().map(|(name, ty)| (name, self.column(name.unwrap_or("value"), ty))).collect();
        let (position, step) = (self.column("ordinality", Type::BigInt), self.binder.step);
        let unnest = Unnest {
            input: Rel::unit(step),
            function,
            args,
            values: values.iter().map(|(_, column)| column.clone()).collect(),
            position: Some(position.clone()),
            outer: false,
        };
        Generated { rel: Rel::new(Op::Unnest(unnest), step), values, order: position.ascending(), position }
    }

    fn members(&mut self, name: &str, node: &ast::Expr) -> Bound<Generated> {
        let (args, as_text) = (vec![self.operand(node, json::document)?], name.ends_with("_text"));
        let value = (Some("value"), if as_text { Type::Text } else { Type::Json });
        if name.contains("elements") {
            return Ok(self.rows_of(TableFunction::Items { as_text }, args, vec![value]));
        }
        let mut fields = self.rows_of(TableFunction::Fields { as_text }, args, vec![(Some("key"), Type::Text), value]);
        if name.ends_with("keys") {
            fields.values = vec![(None, fields.values.remove(0).1)];
        }
        Ok(fields)
    }

    fn split(&mut self, nodes: &[&ast::Expr]) -> Bound<Generated> {
        let args = all(nodes.iter().map(|node| self.operand(node, operand::text)))?;
        Ok(self.rows_of(TableFunction::Split, args, vec![(None, Type::Text)]))
    }

    /// Lists of values become a CASE over their positions, which every database can do.
    fn unnest(&mut self, nodes: &[&ast::Expr]) -> Bound<Generated> {
        if let [node] = nodes
            && let ast::Expr::Function(function) = unparenthesized(node)
            && call::name_of(function) == "string_to_array"
        {
            let nodes = self.at(function, call::plain_arguments(function))?;
            self.at(function, functions::require_count("string_to_array", nodes.len(), 2, Some(2)))?;
            return self.split(&nodes);
        }
        let lists = all(nodes.iter().map(|node| match unparenthesized(node) {
            ast::Expr::Array(array) if !array.elem.is_empty() => self.exprs(&array.elem),
            _ => {
                let mistake = unsupported("`unnest` of anything but ARRAY[a, b] or `string_to_array`");
                self.at(*node, Err(mistake))
            }
        }))?;
        let (position, length) = (self.column("ordinality", Type::BigInt), lists.iter().map(Vec::len).max());
        let places = || (1..).take(length.unwrap_or(0));
        let is_at = |place| position.expr().compare(Function::Eq, cast(Expr::integer(place), &Type::BigInt));
        let items = all(lists.into_iter().zip(nodes).map(|(list, node)| {
            let value: Typed = functions::choose(places().take(list.len()).map(is_at).collect(), list);
            self.at(*node, value).map(|value| (self.column("value", value.ty.clone()), value))
        }))?;
        let rows = places().map(|place| vec![Value::Integer(place)]).collect();
        let rel = Rel::new(Op::Values { columns: vec![position.clone()], rows }, self.binder.step);
        let values = items.iter().map(|(column, _)| (None, column.clone())).collect();
        Ok(Generated { rel: rel.extend(items), values, order: position.ascending(), position })
    }
}

fn misplaced(name: &str, place: &str) -> Diagnostic {
    misfit(format!("`{name}` gives rows, and cannot stand {place}"))
        .help("call it in FROM, after the table that it reads")
}
