//! The text of a `sql` step, which may use any syntax that its database has.

use downdraft_dialects::DialectKind;
use itertools::Itertools;
use sqlparser::ast;
use sqlparser::dialect::{Dialect, GenericDialect, dialect_from_str};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Tokenizer};

use super::names::named_in;
use super::source::with_stack_for;
use crate::name::Name;

/// sqlparser's dialect names. No one grammar accepts everything, so all are tried.
const GRAMMARS: [&str; 8] = ["postgresql", "mysql", "sqlite", "mssql", "oracle", "snowflake", "duckdb", "generic"];

/// The tables that the text reads. If it does not parse, any name after FROM or JOIN is taken for a table.
pub fn tables_in_native_sql(text: &str) -> Vec<Vec<Name>> {
    with_stack_for(text, || match parse(text, None) {
        Ok(query) => named_in(&query).into_iter().map(|(name, _)| name).collect(),
        Err(_) => names_in_from_clauses(text),
    })
}

/// Tries the dialect's grammar and then all others. Returns the first grammar's error.
pub fn parse(text: &str, dialect: Option<DialectKind>) -> Result<ast::Query, String> {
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
    // On an error, use the tokens read so far.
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
