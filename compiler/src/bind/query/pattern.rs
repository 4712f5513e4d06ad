//! LIKE, SIMILAR TO and regular expressions.

use downdraft_dialects::{Function, Type};
use sqlparser::ast::{self, BinaryOperator};

use super::operand::{self, constant_text, text_literal};
use super::{Translator, Typed, misfit};
use crate::bind::Bound;
use crate::ir::Expr;

#[derive(Clone, Copy)]
pub(super) enum Syntax {
    Like,
    ILike,
    Similar,
    Regex { flags: &'static str },
}

impl Syntax {
    /// The operator's pattern syntax, and whether it negates the match.
    pub fn of_operator(op: &BinaryOperator) -> Option<(Self, bool)> {
        Some(match op {
            BinaryOperator::PGLikeMatch => (Self::Like, false),
            BinaryOperator::PGNotLikeMatch => (Self::Like, true),
            BinaryOperator::PGILikeMatch => (Self::ILike, false),
            BinaryOperator::PGNotILikeMatch => (Self::ILike, true),
            BinaryOperator::PGRegexMatch => (Self::Regex { flags: "" }, false),
            BinaryOperator::PGRegexNotMatch => (Self::Regex { flags: "" }, true),
            BinaryOperator::PGRegexIMatch => (Self::Regex { flags: "i" }, false),
            BinaryOperator::PGRegexNotIMatch => (Self::Regex { flags: "i" }, true),
            _ => return None,
        })
    }
}

impl Translator<'_, '_> {
    pub(super) fn pattern_match(
        &mut self,
        syntax: Syntax,
        subject: &ast::Expr,
        pattern: &ast::Expr,
        escape: Option<&ast::Expr>,
    ) -> Bound<Expr> {
        let subject = self.operand(subject, operand::text);
        let escape = escape.map_or(Ok(Some('\\')), |node| self.operand(node, escape_character))?;
        let pattern = self.operand(pattern, |pattern| {
            let pattern = operand::text(pattern)?;
            match syntax {
                Syntax::Like | Syntax::ILike => like_pattern(pattern, escape),
                Syntax::Similar => similar_to_regex(constant_text(&pattern, "the pattern of SIMILAR TO")?, escape),
                Syntax::Regex { .. } => Ok(pattern),
            }
        });
        let (function, flags) = match syntax {
            Syntax::Like => (Function::Like, None),
            Syntax::ILike => (Function::ILike, None),
            Syntax::Similar => (Function::RegexMatch, Some("")),
            Syntax::Regex { flags } => (Function::RegexMatch, Some(flags)),
        };
        let operands = [subject?, pattern?].into_iter().chain(flags.map(Expr::text)).collect();
        Ok(Expr::call(function, operands, Type::Boolean))
    }
}

fn escape_character(escape: Expr) -> Typed<Option<char>> {
    let mut characters = constant_text(&escape, "the escape character")?.chars();
    let first = characters.next();
    if characters.next().is_none() { Ok(first) } else { Err(misfit("ESCAPE takes one character, or none")) }
}

/// Each character of a pattern, and whether it was escaped.
fn characters(pattern: &str, escape: Option<char>) -> Typed<Vec<(char, bool)>> {
    let (mut rest, mut read) = (pattern.chars(), Vec::new());
    while let Some(character) = rest.next() {
        read.push(if Some(character) == escape {
            let dangling = || misfit("the pattern ends with its escape character").help("write that twice to match it");
            (rest.next().ok_or_else(dangling)?, true)
        } else {
            (character, false)
        });
    }
    Ok(read)
}

/// The same pattern, with the backslash as its escape character.
fn like_pattern(pattern: Expr, escape: Option<char>) -> Typed {
    let Some(text) = text_literal(&pattern) else {
        return match escape {
            Some('\\') => Ok(pattern),
            None => Ok(Expr::call(Function::Replace, vec![pattern, Expr::text("\\"), Expr::text("\\\\")], Type::Text)),
            Some(_) => Err(misfit("a pattern that is computed must use the backslash as its escape character")),
        };
    };
    let mut rewritten = String::new();
    for (character, escaped) in characters(text, escape)? {
        if character == '\\' || (escaped && matches!(character, '%' | '_')) {
            rewritten.push('\\');
        }
        rewritten.push(character);
    }
    Ok(Expr::text(&rewritten))
}

fn similar_to_regex(pattern: &str, escape: Option<char>) -> Typed {
    let (mut regex, mut brackets) = (String::new(), 0usize);
    for (character, escaped) in characters(pattern, escape)? {
        match character {
            _ if escaped && character.is_ascii_graphic() => regex.extend(['\\', character]),
            '[' | ']' => {
                brackets = if character == '[' { brackets + 1 } else { brackets.saturating_sub(1) };
                regex.push(character);
            }
            '%' if brackets == 0 => regex.push_str(".*"),
            '_' if brackets == 0 => regex.push('.'),
            '.' | '^' | '$' if brackets == 0 => regex.extend(['\\', character]),
            '\\' => regex.push_str("\\\\"),
            _ => regex.push(character),
        }
    }
    Ok(Expr::text(&format!("^({regex})$")))
}

/// The flags of a function on regular expressions, as a literal.
pub(super) fn regex_flags(flags: Option<&Expr>, allowed: &str) -> Typed {
    let flags = flags.map_or(Ok(""), |flags| constant_text(flags, "the flags"))?;
    match flags.chars().find(|flag| !allowed.contains(*flag)) {
        Some(flag) => Err(misfit(format!("`{flag}` is not a flag here")).help(format!("the flags are: {allowed}"))),
        None => Ok(Expr::text(flags)),
    }
}
