//! The `functions` of a project file. The comments on keys are also their descriptions in the JSON Schema.

use std::sync::Arc;

use downdraft_dialects::{DialectKind, Type};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::diagnostic::{Code, Diagnostic, Span};
use crate::ir::NativeFunction;
use crate::name::TableName;
use crate::syntax::SqlText;
use crate::syntax::names::{Mentions, mentions, relation_names};
use crate::syntax::source::{self, Source};
use crate::yaml::Spanned;

/// How long a chain of functions that call one another may be.
const MOST_NESTING: usize = 100;

/// A function that the project's flows can call. It has `sql` or `native`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Function")]
pub struct FunctionEntry {
    /// The names by which its text reads the arguments.
    #[serde(default)]
    args: Vec<Spanned<String>>,
    /// One expression in portable SQL. It may call other functions of the project.
    sql: Option<SqlText>,
    /// `dialect: expression`, in that database's own SQL. The function runs only in such a database.
    #[serde(default)]
    native: IndexMap<Spanned<String>, SqlText>,
    /// The type of its result, which a native function must state.
    returns: Option<Spanned<String>>,
    /// What the function is for.
    #[expect(dead_code, reason = "it is for those who read the file")]
    description: Option<String>,
}

#[derive(Debug, Default)]
pub struct Functions {
    /// By their names in lower case.
    all: IndexMap<String, Function>,
    /// Where each line of the project file begins.
    line_starts: Vec<usize>,
}

#[derive(Debug)]
pub enum Function {
    Portable(PortableFunction),
    Native(Arc<NativeFunction>),
}

#[derive(Debug)]
pub struct PortableFunction {
    pub name: String,
    pub arguments: Vec<String>,
    pub sql: SqlText,
    pub returns: Option<Type>,
    /// The tables that its own subqueries read.
    pub tables: Vec<TableName>,
    /// The positions of the project's functions that it calls, each with the span of a call.
    calls: Vec<(usize, Span)>,
}

/// What the definitions are checked against.
pub struct Surroundings<'a> {
    /// The whole project file.
    pub text: &'a str,
    pub datastores: &'a [&'a str],
    pub is_built_in: fn(&str) -> bool,
}

impl Functions {
    pub fn new(
        entries: &IndexMap<Spanned<String>, FunctionEntry>,
        surroundings: &Surroundings,
    ) -> Result<Self, Vec<Diagnostic>> {
        let names: IndexSet<_> = entries.keys().map(|name| name.to_lowercase()).collect();
        if let Some(name) = entries.keys().duplicates_by(|name| name.to_lowercase()).next() {
            return Err(vec![Diagnostic::new(Code::DuplicateName, name.span, format!("`{name}` is given twice"))]);
        }
        let read = entries.iter().map(|(name, entry)| entry.read(name, &names, surroundings));
        let (all, mistakes): (Vec<_>, Vec<_>) = read.partition_result();
        if !mistakes.is_empty() {
            return Err(mistakes);
        }
        let newlines = surroundings.text.match_indices('\n').map(|(at, _)| at + 1);
        let line_starts = std::iter::once(0).chain(newlines).collect();
        let functions = Self { all: names.into_iter().zip(all).collect(), line_starts };
        functions.check_calls().map(|()| functions).map_err(|mistake| vec![mistake])
    }

    /// With its position. `name` is in lower case.
    pub fn get(&self, name: &str) -> Option<(usize, &Function)> {
        self.all.get_full(name).map(|(position, _, function)| (position, function))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.all.keys().map(String::as_str)
    }

    /// The line of a span in the project file.
    pub fn line(&self, span: Span) -> usize {
        self.line_starts.partition_point(|start| *start <= span.start)
    }

    /// The portable functions that some texts call, themselves or through other functions.
    pub fn behind<'t>(&self, texts: impl IntoIterator<Item = &'t SqlText>) -> Vec<&PortableFunction> {
        let called = texts.into_iter().filter(|_| !self.all.is_empty()).flat_map(|sql| mentions(sql).calls);
        let mut reached: IndexSet<_> = called.filter_map(|(name, _)| self.all.get_index_of(&name)).collect();
        let (mut found, mut next) = (Vec::new(), 0);
        while let Some(position) = reached.get_index(next).copied() {
            if let Function::Portable(function) = &self.all[position] {
                reached.extend(function.calls.iter().map(|(callee, _)| *callee));
                found.push(function);
            }
            next += 1;
        }
        found
    }

    fn calls(&self, position: usize) -> &[(usize, Span)] {
        match &self.all[position] {
            Function::Portable(function) => &function.calls,
            Function::Native(_) => &[],
        }
    }

    /// Finds a cycle, or a chain that is too long.
    fn check_calls(&self) -> Result<(), Diagnostic> {
        let mut graph = DiGraph::<(), ()>::new();
        self.all.iter().for_each(|_| _ = graph.add_node(()));
        for caller in 0..self.all.len() {
            for (callee, _) in self.calls(caller) {
                graph.add_edge(NodeIndex::new(caller), NodeIndex::new(*callee), ());
            }
        }
        let mut depths = vec![1; self.all.len()];
        // Each component comes after those that it calls.
        for component in kosaraju_scc(&graph) {
            let members: IndexSet<_> = component.into_iter().map(NodeIndex::index).sorted().collect();
            let (first, inside) =
                (members[0], |caller| self.calls(caller).iter().find(|call| members.contains(&call.0)));
            if let Some((_, span)) = inside(first) {
                let (mut path, mut last) = (IndexSet::new(), first);
                while path.insert(last) {
                    last = inside(last).map_or(first, |(callee, _)| *callee);
                }
                let name = |position| format!("`{}`", self.all.get_index(position).map_or("", |(name, _)| name));
                let path = path.into_iter().chain([last]).map(name).join(" calls ");
                let mistake = Diagnostic::new(Code::Cycle, *span, format!("the functions form a cycle: {path}"));
                return Err(mistake.help("a function is written out where it is called, so it cannot call itself"));
            }
            for (callee, span) in self.calls(first) {
                depths[first] = depths[first].max(depths[*callee] + 1);
                if depths[first] > MOST_NESTING {
                    let message = format!("functions may call one another at most {MOST_NESTING} deep");
                    return Err(Diagnostic::new(Code::LimitExceeded, *span, message));
                }
            }
        }
        Ok(())
    }
}

impl FunctionEntry {
    fn read(
        &self,
        name: &Spanned<String>,
        names: &IndexSet<String>,
        surroundings: &Surroundings,
    ) -> Result<Function, Diagnostic> {
        let is_plain = |name: &str| {
            name.chars().all(|part| part.is_alphanumeric() || part == '_')
                && name.starts_with(|first: char| !first.is_numeric())
        };
        if let Some(odd) = std::iter::once(name).chain(&self.args).find(|name| !is_plain(name)) {
            let message = "this name has only letters, digits and `_`, and begins with no digit";
            return Err(Diagnostic::new(Code::InvalidValue, odd.span, message));
        }
        if (surroundings.is_built_in)(&name.to_lowercase()) {
            let message = format!("portable SQL has a function `{name}` already");
            return Err(Diagnostic::new(Code::DuplicateName, name.span, message).help("give this one another name"));
        }
        if let Some(again) = self.args.iter().duplicates_by(|argument| argument.to_lowercase()).next() {
            return Err(Diagnostic::new(Code::DuplicateName, again.span, format!("`{again}` is given twice")));
        }
        let parse = |ty: &Spanned<String>| {
            ty.to_lowercase().parse::<Type>().map_err(|message| Diagnostic::new(Code::InvalidValue, ty.span, message))
        };
        let returns = self.returns.as_ref().map(parse).transpose()?;
        let arguments = self.args.iter().map(|argument| argument.value.clone()).collect_vec();
        let lacks = |what: &str| Diagnostic::new(Code::MissingKey, name.span, format!("the function `{name}` {what}"));
        match (&self.sql, self.native.is_empty()) {
            (Some(sql), true) => {
                let (tables, calls) = (tables_of(sql, surroundings.datastores)?, calls_of(sql, names)?);
                let (name, sql) = (name.value.clone(), sql.clone());
                Ok(Function::Portable(PortableFunction { name, arguments, sql, returns, tables, calls }))
            }
            (None, false) => {
                let returns =
                    returns.ok_or_else(|| lacks("is native, so it needs `returns`, the type of its result"))?;
                let names = arguments.iter().map(String::as_str).collect_vec();
                let spelling = |(dialect, text): (&Spanned<String>, &SqlText)| {
                    let unknown = |message: String| Diagnostic::new(Code::InvalidValue, dialect.span, message);
                    let kind = dialect.parse::<DialectKind>().map_err(unknown)?;
                    let spelling = kind.dialect().native_expression(&text.text, &names);
                    spelling
                        .map(|spelling| (kind, spelling))
                        .map_err(|error| Diagnostic::new(Code::SqlSyntax, text.locate(error.bytes), error.message))
                };
                let spellings = self.native.iter().map(spelling).collect::<Result<_, _>>()?;
                Ok(Function::Native(Arc::new(NativeFunction {
                    name: name.value.clone(),
                    arguments,
                    returns,
                    spellings,
                })))
            }
            (None, true) => Err(lacks("needs `sql` or `native`")),
            (Some(sql), false) => {
                let mistake =
                    Diagnostic::new(Code::InvalidValue, sql.span, "a function has `sql` or `native`, not both");
                Err(mistake.help("two texts could give different rows, depending on where a step runs"))
            }
        }
    }
}

fn tables_of(sql: &SqlText, datastores: &[&str]) -> Result<Vec<TableName>, Diagnostic> {
    let table = |(name, span): (Vec<_>, Span)| {
        let table =
            TableName::from_parts(&name).filter(|table| table.datastore.find(datastores.iter().copied()).is_ok());
        let message = format!("`{}` is not a table of a datastore", name.iter().format("."));
        table.ok_or_else(|| Diagnostic::new(Code::UnknownTable, span, message).help("a function cannot read a step"))
    };
    relation_names(sql).into_iter().map(table).collect()
}

fn calls_of(sql: &SqlText, names: &IndexSet<String>) -> Result<Vec<(usize, Span)>, Diagnostic> {
    source::with_stack_for(&sql.text, || Source::parse(sql, source::expression).map(drop))?;
    let Mentions { calls, parameters } = mentions(sql);
    if let Some(span) = parameters.first() {
        let mistake = Diagnostic::new(Code::UnknownParameter, *span, "a function takes no parameters");
        return Err(mistake.help("pass the value as an argument"));
    }
    Ok(calls.into_iter().filter_map(|(name, span)| Some((names.get_index_of(&name)?, span))).collect())
}
