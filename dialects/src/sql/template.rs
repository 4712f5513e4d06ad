//! Parses SQL templates, such as `CASE WHEN $2 = 0 THEN NULL ELSE $1 / $2 END`, into trees.
//!
//! Operands are inserted as trees, so the printer adds the parentheses and no user text is parsed here. Templates are
//! part of this crate, so a malformed one is a bug and panics.

use super::{Expr, Node, Precedence};

/// Fills `$1`, `$2`, ... with the operands that follow.
macro_rules! sql {
    ($template:expr $(, $operand:expr)* $(,)?) => {
        $crate::sql::fill(&$template, &[$($crate::sql::Operand::operand(&$operand)),*], &|_, _| None)
    };
}
pub(crate) use sql;

pub(crate) trait Operand {
    fn operand(&self) -> Expr;
}

impl Operand for Expr {
    fn operand(&self) -> Expr {
        self.clone()
    }
}

impl Operand for i64 {
    fn operand(&self) -> Expr {
        Expr::word(self)
    }
}

impl<T: Operand> Operand for &T {
    fn operand(&self) -> Expr {
        (*self).operand()
    }
}

/// Expands pseudo-functions such as `exact(...)`, given their name and operands.
type Macros<'a> = &'a dyn Fn(&str, &[Expr]) -> Option<Expr>;

pub(crate) fn fill(template: &str, operands: &[Expr], macros: Macros<'_>) -> Expr {
    let mut parser = Parser { rest: template.trim_start(), operands, macros };
    let expr = parser.phrase();
    assert!(parser.rest.is_empty(), "cannot read `{}` in the template `{template}`", parser.rest);
    expr
}

/// An operator must precede its prefixes: `<=` before `<`.
const INFIX: &[(&str, Precedence)] = &[
    ("OR", Precedence::Or),
    ("AND", Precedence::And),
    ("IS NOT DISTINCT FROM", Precedence::Comparison),
    ("IS DISTINCT FROM", Precedence::Comparison),
    ("IS NOT", Precedence::Comparison),
    ("IS", Precedence::Comparison),
    ("NOT BETWEEN", Precedence::Comparison),
    ("BETWEEN", Precedence::Comparison),
    ("NOT IN", Precedence::Comparison),
    ("IN", Precedence::Comparison),
    ("NOT GLOB", Precedence::Comparison),
    ("GLOB", Precedence::Comparison),
    ("LIKE", Precedence::Comparison),
    ("ILIKE", Precedence::Comparison),
    ("REGEXP", Precedence::Comparison),
    ("LIKE_REGEXPR", Precedence::Comparison),
    ("<=>", Precedence::Comparison),
    ("<=", Precedence::Comparison),
    (">=", Precedence::Comparison),
    ("<>", Precedence::Comparison),
    ("<", Precedence::Comparison),
    (">", Precedence::Comparison),
    ("=", Precedence::Comparison),
    ("~*", Precedence::Comparison),
    ("~", Precedence::Comparison),
    ("||", Precedence::Concat),
    ("+", Precedence::Sum),
    ("-", Precedence::Sum),
    ("*", Precedence::Product),
    ("//", Precedence::Product),
    ("/", Precedence::Product),
    ("%", Precedence::Product),
    ("DIV", Precedence::Product),
];

struct Parser<'a> {
    rest: &'a str,
    operands: &'a [Expr],
    macros: Macros<'a>,
}

fn is_word_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '@')
}

impl<'a> Parser<'a> {
    fn sees(&self, token: &str) -> bool {
        let ends = |after: &str| !(token.ends_with(is_word_character) && after.starts_with(is_word_character));
        self.rest.strip_prefix(token).is_some_and(ends)
    }

    fn eat(&mut self, token: &str) -> bool {
        let seen = self.sees(token);
        if seen {
            self.take(token.len());
        }
        seen
    }

    fn expect(&mut self, token: &str) {
        assert!(self.eat(token), "a template lacks `{token}` before `{}`", self.rest);
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (token, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start();
        token
    }

    fn phrase(&mut self) -> Expr {
        let mut parts = vec![self.expr(Precedence::Or)];
        while !(self.rest.is_empty() || [",", ")", "WHEN", "THEN", "ELSE", "END"].iter().any(|end| self.sees(end))) {
            parts.push(self.expr(Precedence::Or));
        }
        if parts.len() == 1 { parts.remove(0) } else { Expr::phrase(parts) }
    }

    fn expr(&mut self, loosest: Precedence) -> Expr {
        let mut left = self.prefixed();
        loop {
            if loosest <= Precedence::Comparison && self.eat("IS NULL") {
                left = left.is_null();
            } else if loosest <= Precedence::Comparison && self.eat("IS NOT NULL") {
                left = left.is_null().negated();
            } else if let Some(&(operator, level)) = INFIX.iter().find(|(operator, _)| self.sees(operator))
                && level >= loosest
            {
                self.take(operator.len());
                left = self.infix(left, operator, level);
            } else {
                return left;
            }
        }
    }

    fn infix(&mut self, left: Expr, operator: &'static str, level: Precedence) -> Expr {
        let mut operands = vec![left, self.expr(level.tighter())];
        if operator.ends_with("BETWEEN") {
            self.expect("AND");
            operands.push(self.expr(level.tighter()));
        }
        match level {
            Precedence::Or | Precedence::And | Precedence::Concat => {
                Expr::chain(operator, level, operands).expect("there are two operands")
            }
            _ => Node::Infix(operator, level, operands).into(),
        }
    }

    fn prefixed(&mut self) -> Expr {
        if self.eat("NOT") {
            self.expr(Precedence::Not).negated()
        } else if self.eat("-") {
            Node::Prefix("-", Precedence::Sign, self.prefixed()).into()
        } else if self.eat("CASE") {
            self.case()
        } else if self.eat("(") {
            let mut items = self.items();
            let only_groups = items.len() == 1 && !matches!(items[0].node(), Node::Phrase(_));
            if only_groups { items.remove(0) } else { Expr::list(items) }
        } else if self.eat("$") {
            let position: usize = self.take(1).parse().expect("a digit follows $");
            self.operands[position - 1].clone()
        } else {
            self.word()
        }
    }

    fn word(&mut self) -> Expr {
        let typed_literal =
            ["INTERVAL '", "DATE '", "TIMESTAMP '", "TIME '", "N'", "'"].iter().find(|start| self.sees(start));
        if let Some(start) = typed_literal {
            let length = self.rest[start.len()..].find('\'').expect("a template's string ends");
            return Expr::word(self.take(start.len() + length + 1));
        }
        let length = self.rest.find(|c| !is_word_character(c)).unwrap_or(self.rest.len());
        assert!(length > 0, "a template has `{}` where an operand belongs", self.rest);
        let is_call = self.rest[length..].starts_with('(');
        let name = self.take(length);
        if !is_call {
            return Expr::word(name);
        }
        self.expect("(");
        let args = self.items();
        (self.macros)(name, &args).unwrap_or_else(|| Expr::call(name, args))
    }

    /// The rest of a list whose parenthesis is open.
    fn items(&mut self) -> Vec<Expr> {
        let mut items = Vec::new();
        while !self.eat(")") {
            items.push(self.phrase());
            self.eat(",");
        }
        items
    }

    fn case(&mut self) -> Expr {
        let subject = (!self.sees("WHEN")).then(|| self.phrase());
        let mut branches = Vec::new();
        while self.eat("WHEN") {
            let condition = self.phrase();
            self.expect("THEN");
            branches.push((condition, self.phrase()));
        }
        let otherwise = self.eat("ELSE").then(|| self.phrase());
        self.expect("END");
        Node::Case { subject, branches, otherwise }.into()
    }
}

impl Precedence {
    pub(crate) fn tighter(self) -> Self {
        match self {
            Self::Or => Self::And,
            Self::And => Self::Not,
            Self::Not => Self::Comparison,
            Self::Comparison => Self::Concat,
            Self::Concat => Self::Sum,
            Self::Sum => Self::Product,
            Self::Product => Self::Sign,
            Self::Sign => Self::Collate,
            Self::Collate | Self::Atom => Self::Atom,
        }
    }
}
