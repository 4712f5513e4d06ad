//! Lineage inside a `sql` step. Its text may use anything that its database has, so this resolves names and never
//! asks what a function means or what type a value has.

mod expression;
mod query;

use std::collections::BTreeSet;
use std::sync::Arc;

use downdraft_dialects::DialectKind;
use itertools::Itertools;
use sqlparser::ast;
use sqlparser::dialect::{Dialect, GenericDialect, dialect_from_str};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Tokenizer};

use self::query::{Analyser, Output};
use super::graph::{Graph, Need, Node, Source};
use super::{Lineage, Place};
use crate::bind::query::names::named_in;
use crate::bind::query::with_stack_for;
use crate::catalog::{Catalog, Table};
use crate::ir::Native;
use crate::name::{Name, TableName};

/// As sqlparser names them. Its grammars each lack something that another has, so all are tried.
const GRAMMARS: [&str; 8] = ["postgresql", "mysql", "sqlite", "mssql", "oracle", "snowflake", "duckdb", "generic"];

/// Why a query could not be followed.
type Analysed<T> = Result<T, String>;

pub(super) struct Traced {
    /// One for each column of the step.
    pub columns: Vec<Node>,
    pub rows: Node,
    pub datasets: BTreeSet<usize>,
    pub doubt: Option<String>,
}

/// The tables that the text reads, as its database names them. If it does not parse, the names that stand where a
/// table could.
pub(crate) fn tables_in_native_sql(text: &str) -> Vec<Vec<Name>> {
    with_stack_for(text, || match parse(text, None) {
        Ok(query) => named_in(&query).into_iter().map(|(name, _)| name).collect(),
        Err(_) => names_in_from_clauses(text),
    })
}

pub(super) fn trace(sql: &Native, catalog: &Catalog, lineage: &mut Lineage, graph: &mut Graph) -> Traced {
    let mut tables = Tables { catalog, datastore: &sql.datastore, lineage, graph, datasets: BTreeSet::new() };
    let analysed = with_stack_for(&sql.text, || {
        let query = parse(&sql.text, Some(catalog.datastores[&sql.datastore].dialect))?;
        let result = Analyser::new(&mut tables).query(&query)?;
        Ok((match_columns(sql, &result.columns)?, result.rows))
    });
    let doubt = analysed.as_ref().err().cloned();
    let (columns, rows) = analysed.unwrap_or_else(|_| {
        let named: Vec<_> = tables_in_native_sql(&sql.text).iter().filter_map(|name| tables.read(name)).collect();
        let rows = tables.graph.of(Need::Rows, named.iter().map(|(_, rows)| *rows));
        let everything =
            tables.graph.of(Need::Value, named.iter().flat_map(|(columns, _)| columns).map(|column| column.value));
        (vec![everything; sql.columns.len()], rows)
    });
    Traced { columns, rows, datasets: tables.datasets, doubt }
}

/// By name, or else by position: a database makes up its own names for expressions.
fn match_columns(sql: &Native, outputs: &[Output]) -> Analysed<Vec<Node>> {
    let matched = sql.columns.iter().enumerate().map(|(position, (_, name))| {
        let by_name = Name::bare(name).find(outputs.iter().map(|output| output.name.as_str())).ok();
        let found = by_name.or((outputs.len() == sql.columns.len()).then_some(position));
        found.map(|found| outputs[found].value).ok_or_else(|| format!("its select list has no column `{name}`"))
    });
    matched.collect()
}

/// The tables of a step's datastore.
struct Tables<'t> {
    catalog: &'t Catalog,
    datastore: &'t str,
    lineage: &'t mut Lineage,
    graph: &'t mut Graph,
    datasets: BTreeSet<usize>,
}

impl Tables<'_> {
    fn find(&self, name: &[Name]) -> Option<&Arc<Table>> {
        let (datastore, name) = (&self.catalog.datastores[self.datastore], &name[name.len().saturating_sub(2)..]);
        let exact = TableName::from_parts(&[&[Name::bare(self.datastore)], name].concat())?;
        // Some databases match even a quoted name without regard to case.
        let loose = TableName { table: Name::bare(&exact.table.text), ..exact.clone() };
        datastore.table(&exact).or_else(|_| datastore.table(&loose)).ok()
    }

    /// A table's columns and rows.
    fn read(&mut self, name: &[Name]) -> Option<(Vec<Output>, Node)> {
        let table = self.find(name)?.clone();
        let dataset = self.lineage.table(&table);
        self.datasets.insert(dataset);
        let mut source =
            |column| self.graph.source(Source { place: Place { dataset, column }, is_stored_state: false });
        let columns = table
            .columns
            .iter()
            .enumerate()
            .map(|(at, column)| Output { name: column.name.clone(), value: source(Some(at)) });
        Some((columns.collect(), source(None)))
    }
}

/// The error is that of the first grammar.
fn parse(text: &str, dialect: Option<DialectKind>) -> Analysed<ast::Query> {
    let own = dialect.map(|dialect| match dialect.name() {
        "mariadb" => "mysql",
        "sqlserver" => "mssql",
        name => name,
    });
    let mut errors = Vec::new();
    for grammar in own.into_iter().chain(GRAMMARS).filter_map(dialect_from_str) {
        match parse_with(text, &*grammar) {
            Ok(query) => return Ok(query),
            Err(error) => errors.push(error.to_string()),
        }
    }
    Err(format!("it could not be parsed ({})", errors[0].trim_start_matches("sql parser error: ")))
}

fn parse_with(text: &str, grammar: &dyn Dialect) -> Result<ast::Query, ParserError> {
    let mut parser = Parser::new(grammar).try_with_sql(text)?;
    let query = parser.parse_query()?;
    while parser.consume_token(&Token::SemiColon) {}
    parser.expect_token(&Token::EOF).map(|_| *query)
}

/// Each dotted name after FROM, JOIN or, within a FROM clause, a comma.
fn names_in_from_clauses(text: &str) -> Vec<Vec<Name>> {
    let mut tokens = Vec::new();
    // What was read before a mistake is kept.
    let _ = Tokenizer::new(&GenericDialect, text).tokenize_with_location_into_buf(&mut tokens);
    let mut tokens =
        tokens.into_iter().map(|token| token.token).filter(|token| !matches!(token, Token::Whitespace(_))).peekable();
    let (mut names, mut in_from, mut outer) = (Vec::new(), false, Vec::new());
    while let Some(token) = tokens.next() {
        let keyword = if let Token::Word(word) = &token { word.keyword } else { Keyword::NoKeyword };
        match (&token, keyword) {
            (_, Keyword::FROM | Keyword::JOIN) => in_from = true,
            (_, Keyword::SELECT | Keyword::WHERE | Keyword::GROUP | Keyword::ORDER) => in_from = false,
            (Token::LParen, _) => outer.push(in_from),
            (Token::RParen, _) => in_from = outer.pop().unwrap_or(in_from),
            _ => {}
        }
        if in_from && (matches!(keyword, Keyword::FROM | Keyword::JOIN) || token == Token::Comma) {
            let mut name = Vec::new();
            while let Some(Token::Word(word)) = tokens.next_if(|token| matches!(token, Token::Word(_))) {
                name.push(Name { quoted: word.quote_style.is_some(), text: word.value });
                if tokens.next_if_eq(&Token::Period).is_none() {
                    break;
                }
            }
            names.push(name);
        }
    }
    names.into_iter().filter(|name| !name.is_empty()).unique().collect()
}
