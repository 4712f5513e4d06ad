//! Name resolution for columns.

use itertools::Itertools;
use sqlparser::ast;
use sqlparser::tokenizer::Span as SqlSpan;

use super::aggregate::Aggregate;
use super::table_function::Generated;
use super::window::Window;
use super::{Translator, Typed, misfit};
use crate::bind::{Bound, Reported};
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{Column, Expr, Field, SortKey};
use crate::name::{Miss, Name};
use crate::syntax::names::name;

/// The names that a FROM clause brings in.
#[derive(Clone, Default)]
pub(super) struct Scope {
    pub ranges: Vec<Range>,
    /// What `*` stands for, and what a name without a table can mean.
    pub fields: Vec<Field>,
    /// The name of a function of one column also stands for that column, if no field has it.
    pub scalars: Vec<Field>,
    /// A table could not be bound, so a name that is not found may be one of its columns.
    pub incomplete: Option<Reported>,
}

/// One table of a FROM clause.
#[derive(Clone)]
pub(super) struct Range {
    /// Its alias, or the parts of its name.
    pub path: Vec<String>,
    pub fields: Vec<Field>,
    /// Its primary key, if it has one.
    pub key: Vec<Column>,
}

/// One query, while its expressions are being bound.
pub(super) struct Level {
    pub scope: Scope,
    pub clause: Clause,
    /// The order of its one input, if that has any.
    pub input_order: Vec<SortKey>,
    pub aggregates: Vec<Aggregate>,
    /// Each call of `grouping`, with its arguments.
    pub groupings: Vec<(Column, Vec<Expr>, SqlSpan)>,
    pub windows: Vec<Window>,
    /// Computed before the aggregates, over each group.
    pub group_windows: Vec<Window>,
    pub named_windows: Vec<ast::NamedWindowDefinition>,
    /// The rows of a function in its select list, and where the call is.
    pub generated: Option<(Generated, SqlSpan)>,
    /// References to its columns outside aggregates.
    pub uses: Vec<(Column, SqlSpan)>,
}

/// Where an expression stands, which decides whether it may aggregate or use a window.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Clause {
    Select,
    Having,
    InWindow,
    InAggregate,
    InTableFunction,
    From,
    Where,
    GroupBy,
    Option,
}

impl Clause {
    pub fn require_aggregates(self) -> Typed<()> {
        let mistake = || misfit(format!("an aggregate is not allowed in {}", self.description()));
        match self {
            Self::Select | Self::Having | Self::InWindow => Ok(()),
            Self::Where => Err(mistake().help("HAVING filters groups")),
            _ => Err(mistake()),
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Select => "the select list",
            Self::Having => "HAVING",
            Self::InWindow => "a window function",
            Self::InAggregate => "an aggregate",
            Self::InTableFunction => "a function that gives rows",
            Self::From => "FROM",
            Self::Where => "WHERE",
            Self::GroupBy => "GROUP BY",
            Self::Option => "an expression over one row",
        }
    }
}

impl Level {
    pub fn new(scope: Scope, clause: Clause) -> Self {
        Self {
            scope,
            clause,
            input_order: Vec::new(),
            aggregates: Vec::new(),
            groupings: Vec::new(),
            windows: Vec::new(),
            group_windows: Vec::new(),
            named_windows: Vec::new(),
            generated: None,
            uses: Vec::new(),
        }
    }
}

impl Range {
    pub fn name(&self) -> &str {
        self.path.last().map_or("", String::as_str)
    }

    fn is_named(&self, qualifier: &[Name]) -> bool {
        qualifier.len() <= self.path.len()
            && qualifier.iter().rev().zip(self.path.iter().rev()).all(|(written, part)| written.matches(part))
    }
}

pub(super) fn field_names(fields: &[Field]) -> impl Iterator<Item = &str> {
    fields.iter().map(|field| field.name.as_str())
}

pub(super) fn find_field<'f>(fields: &'f [Field], name: &Name) -> Result<&'f Field, Miss> {
    name.find(field_names(fields)).map(|position| &fields[position])
}

impl Scope {
    pub fn of_fields(fields: &[Field]) -> Self {
        Self { fields: fields.to_vec(), ..Self::default() }
    }

    pub fn of_range(range: Range) -> Self {
        Self { fields: range.fields.clone(), ranges: vec![range], ..Self::default() }
    }

    pub fn append(&mut self, other: Scope) {
        self.ranges.extend(other.ranges);
        self.fields.extend(other.fields);
        self.scalars.extend(other.scalars);
        self.incomplete = self.incomplete.or(other.incomplete);
    }

    fn ambiguous(&self, name: &Name) -> Diagnostic {
        let owners = self.ranges.iter().filter(|range| field_names(&range.fields).any(|field| name.matches(field)));
        let choices: Vec<_> = owners.map(|range| format!("`{}.{name}`", range.name())).collect();
        let mistake = Diagnostic::unlocated(Code::AmbiguousName, format!("more than one column is named `{name}`"));
        if choices.len() > 1 { mistake.help(format!("write {}", choices.join(" or "))) } else { mistake }
    }
}

impl Translator<'_, '_> {
    pub(super) fn level(&mut self) -> &mut Level {
        self.levels.last_mut().expect("expressions are bound inside a query")
    }

    /// Runs `bind` in a new query level, and returns the level too.
    pub(super) fn inside<T>(&mut self, level: Level, bind: impl FnOnce(&mut Self) -> T) -> (T, Level) {
        self.levels.push(level);
        let bound = bind(self);
        (bound, self.levels.pop().expect("it was pushed above"))
    }

    pub(super) fn in_clause<T>(&mut self, clause: Clause, bind: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.level().clause, clause);
        let bound = bind(self);
        self.level().clause = outer;
        bound
    }

    /// `column` or `table.column`, in the innermost query that has it.
    pub(super) fn column_named(&mut self, idents: &[ast::Ident]) -> Bound<Expr> {
        let (last, qualifier) = idents.split_last().expect("a name has a part");
        let (depth, column) = if qualifier.is_empty() {
            self.unqualified(last)?
        } else {
            let (depth, position) = self.range_named(qualifier)?;
            let range = &self.levels[depth].scope.ranges[position];
            let found = find_field(&range.fields, &name(last)).map(|field| field.column.clone()).map_err(|miss| {
                let amount = if miss == Miss::Unknown { "no" } else { "more than one" };
                Diagnostic::unlocated(
                    Code::UnknownColumn,
                    format!("`{}` has {amount} column `{}`", range.name(), last.value),
                )
                .suggest(&last.value, field_names(&range.fields))
            });
            (depth, found.map_err(|mistake| self.report(last.span, mistake))?)
        };
        self.levels[depth].uses.push((column.clone(), idents[0].span.union(&last.span)));
        Ok(self.body.as_ref().and_then(|body| body.literals.get(&column).cloned()).unwrap_or_else(|| column.expr()))
    }

    fn unqualified(&mut self, ident: &ast::Ident) -> Bound<(usize, Column)> {
        let name = name(ident);
        for (depth, level) in self.levels.iter().enumerate().rev() {
            let found = match find_field(&level.scope.fields, &name) {
                Err(Miss::Unknown) => find_field(&level.scope.scalars, &name),
                found => found,
            };
            match (found, level.scope.incomplete) {
                (Ok(field), _) => return Ok((depth, field.column.clone())),
                (Err(Miss::Ambiguous), _) => return Err(self.report(ident.span, level.scope.ambiguous(&name))),
                (Err(Miss::Unknown), Some(reported)) => return Err(reported),
                (Err(Miss::Unknown), None) => {}
            }
        }
        let known = self.levels.iter().rev().flat_map(|level| field_names(&level.scope.fields)).unique();
        let mut mistake = Diagnostic::unlocated(Code::UnknownColumn, format!("there is no column `{name}`"))
            .suggest(&name.text, known);
        if self.parameters.keys().any(|parameter| name.matches(parameter)) {
            mistake = mistake.help(format!("the parameter is written `:{name}`"));
        } else if name.quoted || self.levels.last().is_some_and(|level| level.clause == Clause::Option) {
            mistake = mistake.help(format!("text is written in single quotes: '{name}'"));
        }
        Err(self.report(ident.span, mistake))
    }

    /// The level of the table that a qualifier names, and its position there.
    pub(super) fn range_named(&mut self, qualifier: &[ast::Ident]) -> Bound<(usize, usize)> {
        let written: Vec<_> = qualifier.iter().map(name).collect();
        let text = written.iter().join(".");
        let span = SqlSpan::union_iter(qualifier.iter().map(|ident| ident.span));
        for (depth, level) in self.levels.iter().enumerate().rev() {
            let ranges = &level.scope.ranges;
            let mut found: Vec<_> = ranges.iter().positions(|range| range.is_named(&written)).collect();
            if found.len() > 1 && found.iter().any(|position| ranges[*position].name() == text) {
                found.retain(|position| ranges[*position].name() == text);
            }
            match (&found[..], level.scope.incomplete) {
                ([position], _) => return Ok((depth, *position)),
                ([], Some(reported)) => return Err(reported),
                ([], None) => {}
                _ => {
                    let mistake =
                        Diagnostic::unlocated(Code::AmbiguousName, format!("more than one table is named `{text}`"))
                            .help("give each an alias");
                    return Err(self.report(span, mistake));
                }
            }
        }
        let known = self.levels.iter().rev().flat_map(|level| &level.scope.ranges).map(Range::name);
        let mistake = Diagnostic::unlocated(Code::UnknownTable, format!("no table is named `{text}` here"))
            .suggest(&text, known.filter(|name| !name.is_empty()));
        Err(self.report(span, mistake))
    }
}
