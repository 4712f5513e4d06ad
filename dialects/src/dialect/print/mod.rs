//! The SQL printer: one clause per line, with long clauses wrapped and indented.

mod expr;
mod query;

use std::cell::RefCell;
use std::convert::Infallible;

use pretty::{Arena, DocAllocator, DocBuilder, Render, RenderAnnotated};

use crate::Dialect;
use crate::sql::{Expr, Piece, Query, Source, Statement};

const WIDTH: usize = 120;
const INDENT: isize = 2;

/// A document. A slot is an annotation on its placeholder text.
type Doc<'a> = DocBuilder<'a, Arena<'a, Piece>, Piece>;

/// A part of a statement that begins a line.
pub(crate) enum Clause<'a> {
    Line(String),
    /// Text, and quoted names in parentheses.
    Names(String, Vec<String>),
    /// Text, a definition on each line in parentheses, and more text.
    Definitions(String, Vec<String>, String),
    Query(&'a Query),
    /// A query in parentheses between two texts.
    Enclosed(&'a str, &'a Query, &'a str),
    Source(&'a str, &'a Source),
    /// Left out if there are none.
    Conditions(&'a str, &'a [Expr]),
    /// The condition of a MERGE, in parentheses.
    On(&'a Expr),
    Set(Vec<(Expr, Expr)>),
}

struct Printer<'a> {
    dialect: &'a Dialect,
    arena: &'a Arena<'a, Piece>,
    /// The WITH queries so far, for dialects that allow WITH only at the start of a statement.
    hoisted: RefCell<Vec<query::WithQuery<'a>>>,
}

impl Dialect {
    pub(crate) fn statement(&self, clauses: &[Clause<'_>]) -> Statement {
        let arena = Arena::new();
        let printer = Printer { dialect: self, arena: &arena, hoisted: RefCell::default() };
        let clauses: Vec<_> = clauses.iter().filter_map(|clause| printer.clause(clause)).collect();
        let with = printer.with_clause(printer.hoisted.take());
        render(arena.intersperse(with.into_iter().chain(clauses), arena.hardline()), WIDTH)
    }

    /// On one line.
    pub fn expr_text(&self, expr: &Expr) -> String {
        let arena = Arena::new();
        render(
            Printer { dialect: self, arena: &arena, hoisted: RefCell::default() }.value(expr).group(),
            usize::MAX / 2,
        )
        .to_string()
    }
}

impl<'a> Printer<'a> {
    fn clause(&self, clause: &Clause<'_>) -> Option<Doc<'a>> {
        let lines = |texts: &[String]| texts.iter().map(|text| self.text(text)).collect::<Vec<_>>();
        Some(match clause {
            Clause::Line(text) => self.text(text),
            Clause::Names(head, names) => self.text(head).append(" ").append(self.enclose(self.filled(lines(names)))),
            Clause::Definitions(head, definitions, tail) => {
                let body = self.arena.intersperse(lines(definitions), self.text(",").append(self.arena.hardline()));
                self.text(head).append(" ").append(self.enclose(body)).append(self.text(tail))
            }
            Clause::Query(query) => self.query(query, &self.arena.hardline()),
            Clause::Enclosed(head, query, tail) => self.text(head).append(self.subquery(query)).append(self.text(tail)),
            Clause::Source(keyword, source) => self.text(keyword).append(" ").append(self.source(source)),
            Clause::Conditions(keyword, conditions) => self.conditions(keyword, conditions)?,
            Clause::On(condition) => self.text("ON ").append(self.enclose(self.condition(condition))),
            Clause::Set(assignments) => {
                let assign =
                    |(column, value): &(Expr, Expr)| self.value(column).append(" = ").append(self.value(value));
                self.headed("SET", assignments.iter().map(assign))
            }
        })
    }

    fn text(&self, text: &str) -> Doc<'a> {
        self.arena.text(text.to_owned())
    }

    fn name(&self, name: &str) -> Doc<'a> {
        self.arena.text(self.dialect.quote(name))
    }

    /// In parentheses, which get lines of their own if it does not fit on one.
    fn enclose(&self, inner: Doc<'a>) -> Doc<'a> {
        self.arena.line_().append(inner).nest(INDENT).append(self.arena.line_()).parens().group()
    }

    /// All on one line, or each on its own.
    fn commas(&self, items: impl IntoIterator<Item = Doc<'a>>) -> Doc<'a> {
        self.arena.intersperse(items, self.text(",").append(self.arena.line()))
    }

    /// As many on each line as fit.
    fn filled(&self, items: impl IntoIterator<Item = Doc<'a>>) -> Doc<'a> {
        let mut items = items.into_iter();
        let first = items.next().unwrap_or_else(|| self.arena.nil());
        first.append(self.arena.concat(items.map(|item| self.text(",").append(self.arena.line().append(item).group()))))
    }

    fn headed(&self, keyword: &str, items: impl IntoIterator<Item = Doc<'a>>) -> Doc<'a> {
        self.text(keyword).append(self.arena.line().append(self.commas(items)).nest(INDENT)).group()
    }
}

fn render(doc: Doc<'_>, width: usize) -> Statement {
    let mut pieces = Pieces::default();
    let Ok(()) = doc.render_raw(width, &mut pieces);
    Statement(pieces.done)
}

#[derive(Default)]
struct Pieces {
    done: Vec<Piece>,
    in_slot: bool,
}

impl Render for Pieces {
    type Error = Infallible;

    fn write_str(&mut self, text: &str) -> Result<usize, Infallible> {
        match self.done.last_mut() {
            _ if self.in_slot => {}
            Some(Piece::Text(last)) => last.push_str(text),
            _ => self.done.push(Piece::Text(text.to_owned())),
        }
        Ok(text.len())
    }

    fn fail_doc(&self) -> Infallible {
        unreachable!("the printer builds no document that can fail")
    }
}

impl RenderAnnotated<'_, Piece> for Pieces {
    fn push_annotation(&mut self, slot: &Piece) -> Result<(), Infallible> {
        self.done.push(slot.clone());
        self.in_slot = true;
        Ok(())
    }

    fn pop_annotation(&mut self) -> Result<(), Infallible> {
        self.in_slot = false;
        Ok(())
    }
}
