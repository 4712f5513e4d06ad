//! The text of a native function: one expression in a database's own dialect, with places for its arguments.

use super::lexer::{self, Kind, Token};
use super::{NativeError, outermost};
use crate::DialectKind::{Duckdb, Postgres, Trino};
use crate::sql::{Expr, Node, Precedence};
use crate::{Arg, Dialect, Type};

#[derive(Clone, Debug, PartialEq)]
pub struct NativeExpression {
    parts: Vec<Part>,
    /// It is one call, and so needs no parentheses as an operand.
    is_call: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum Part {
    Text(String),
    /// An argument that `stands_alone` is a whole item of a list, and so needs no parentheses.
    Argument {
        position: usize,
        stands_alone: bool,
    },
}

impl NativeExpression {
    /// Whether it names an argument more than once.
    pub fn repeats(&self, argument: usize) -> bool {
        let is_use = |part: &&Part| matches!(part, Part::Argument { position, .. } if *position == argument);
        self.parts.iter().filter(is_use).count() > 1
    }
}

impl Dialect {
    /// Finds the arguments in the text by their names. Comments are dropped.
    pub fn native_expression(&self, text: &str, arguments: &[&str]) -> Result<NativeExpression, NativeError> {
        let tokens = lexer::tokenize(self.kind, text)?;
        for (position, token) in tokens.iter().enumerate() {
            // A subquery's own columns could hide those that the arguments read.
            if token.is_any(&[";", "select"]) {
                return Err(token.error("a native function is one expression, with no SELECT and no semicolon"));
            } else if self.is_parameter(&tokens, position) {
                return Err(token.error("a function takes no parameters; pass the value as an argument"));
            }
        }
        let is_call = match outermost(&tokens)?[..] {
            [] if tokens.iter().all(Token::is_blank) => {
                return Err(NativeError { message: "the text has no expression".into(), bytes: 0..text.len() });
            }
            ref outside if outside.iter().any(|token| token.text == ",") => {
                return Err(NativeError { message: "a native function has one value".into(), bytes: 0..text.len() });
            }
            ref outside => {
                let is_name = outside.iter().skip(1).step_by(2).all(|token| token.text == ".");
                is_name && outside.first().is_some_and(|first| first.kind == Kind::Word && !first.is_any(&["not"]))
            }
        };
        let code: Vec<_> = tokens.iter().enumerate().filter(|(_, token)| !token.is_blank()).collect();
        let mut parts = vec![Part::Text(String::new())];
        for (place, (at, token)) in code.iter().enumerate() {
            let before = place.checked_sub(1).map(|before| code[before].1);
            let after = code.get(place + 1).map(|(_, after)| *after);
            let is_any = |near: Option<&Token>, texts: &[&str]| near.is_some_and(|near| near.is_any(texts));
            let is_value = !is_any(before, &[".", ":", "as"]) && !is_any(after, &[".", "("]);
            let argument = arguments.iter().position(|name| is_value && token.is_any(&[name]));
            let space = if place > 0 && tokens[at - 1].is_blank() { " " } else { "" };
            let spelled = if argument.is_some() { String::new() } else { self.respelled(token)? };
            if let Some(Part::Text(text)) = parts.last_mut() {
                text.extend([space, &spelled]);
            }
            if let Some(position) = argument {
                let stands_alone = is_any(before, &["(", ","]) && is_any(after, &[")", ","]);
                parts.extend([Part::Argument { position, stands_alone }, Part::Text(String::new())]);
            }
        }
        Ok(NativeExpression { parts, is_call })
    }

    /// The result is in the form that a column of the type `ty` has.
    pub fn native_call(&self, expression: &NativeExpression, args: &[Arg], ty: &Type) -> Expr {
        let part = |part: &Part| match part {
            Part::Text(text) => Expr::word(text),
            Part::Argument { position, stands_alone } => {
                let value = self.native_value(args[*position].sql.clone(), &args[*position].ty);
                if *stands_alone || value.precedence() == Precedence::Atom { value } else { Expr::list([value]) }
            }
        };
        let call = Expr::from(Node::Spliced(expression.parts.iter().map(part).collect()));
        let call = if expression.is_call { call } else { Expr::list([call]) };
        // These convert nothing by themselves, and later operations are spelled for the declared type.
        let is_cast = matches!(self.kind, Postgres | Duckdb | Trino);
        if is_cast { call.cast(&self.rules.computed_type(ty)) } else { call }
    }
}
