//! JSON operators and functions. They mean what they do for PostgreSQL's `jsonb`, whatever holds the document.

use downdraft_dialects::{Function as F, Type, Value};
use itertools::Itertools;
use sqlparser::ast::{self, BinaryOperator};

use super::coerce::cast;
use super::expression::unparenthesized;
use super::functions::concatenate;
use super::operand::{self, is_untyped, spelled, text_literal};
use super::{Translator, Typed, all, misfit};
use crate::bind::Bound;
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::Expr;

impl Translator<'_, '_> {
    /// `None` for an operator that is not one of JSON's.
    pub(super) fn json_operator(
        &mut self,
        left: &ast::Expr,
        op: &BinaryOperator,
        right: &ast::Expr,
    ) -> Option<Bound<Expr>> {
        use BinaryOperator as B;
        let (function, ty) = match op {
            B::Arrow => (F::JsonGet, Type::Json),
            B::LongArrow => (F::JsonGet, Type::Text),
            B::HashArrow => (F::JsonPath, Type::Json),
            B::HashLongArrow => (F::JsonPath, Type::Text),
            B::Question => (F::JsonHas, Type::Boolean),
            B::AtArrow | B::ArrowAt => (F::JsonContains, Type::Boolean),
            _ => return None,
        };
        let (left, right) = if *op == B::ArrowAt { (right, left) } else { (left, right) };
        let whole = self.operand(left, document);
        let rest = match (function, unparenthesized(right)) {
            (F::JsonPath, ast::Expr::Array(steps)) => {
                all(steps.elem.iter().map(|step| self.operand(step, operand::text)))
            }
            (F::JsonPath, _) => self.operand(right, |path| steps(&path)),
            (F::JsonGet, _) => self.operand(right, key_or_index).map(|key| vec![key]),
            (F::JsonHas, _) => self.operand(right, operand::text).map(|key| vec![key]),
            _ => self.operand(right, document).map(|part| vec![part]),
        };
        Some(whole.and_then(|whole| Ok(Expr::call(function, [vec![whole], rest?].concat(), ty))))
    }
}

/// Text is read as a document, since many databases and files have no type for one.
pub(super) fn document(value: Expr) -> Typed {
    match operand::adopt(value, &Type::Json)? {
        value if value.ty == Type::Json || value.ty.is_text() => Ok(cast(value, &Type::Json)),
        other => Err(operand::expected("json or text", &other.ty).help("`to_jsonb` makes a document of a value")),
    }
}

fn key_or_index(key: Expr) -> Typed {
    if key.ty.is_text() { Ok(key) } else { operand::text_offset(key) }
}

/// Reads a path that is written as an array of text, such as `{items, 0, "unit price"}`.
fn steps(path: &Expr) -> Typed<Vec<Expr>> {
    let written = operand::constant_text(path, "a path").map_err(|mistake| mistake.help("or write ARRAY[a, b]"))?;
    let unreadable = || {
        Diagnostic::unlocated(Code::InvalidValue, format!("'{written}' is not a path"))
            .help("write it like '{items,0,sku}'")
    };
    let inner = written.trim_ascii().strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
    let (mut rest, mut steps) = (inner.ok_or_else(unreadable)?.trim_ascii(), Vec::new());
    while !rest.is_empty() {
        let (step, after) = match rest.strip_prefix('"') {
            Some(quoted) => unquoted(quoted).ok_or_else(unreadable)?,
            None => match rest.split_at(rest.find([',', '"', '{', '}', '\\']).unwrap_or(rest.len())) {
                ("", _) => return Err(unreadable()),
                (word, after) if word.trim_ascii().eq_ignore_ascii_case("null") => (Expr::null(Type::Text), after),
                (word, after) => (Expr::text(word.trim_ascii()), after),
            },
        };
        steps.push(step);
        rest = match after.trim_ascii_start() {
            "" => "",
            more => more.strip_prefix(',').filter(|next| !next.is_empty()).ok_or_else(unreadable)?.trim_ascii_start(),
        };
    }
    Ok(steps)
}

/// The text up to the closing quote, and what follows that.
fn unquoted(quoted: &str) -> Option<(Expr, &str)> {
    let (mut text, mut characters) = (String::new(), quoted.chars());
    loop {
        match characters.next()? {
            '"' => return Some((Expr::text(&text), characters.as_str())),
            '\\' => text.push(characters.next()?),
            other => text.push(other),
        }
    }
}

/// `||`, if it joins documents and not text.
pub(super) fn concatenated(operands: &[Expr]) -> Option<Expr> {
    operands.iter().find(|operand| operand.ty == Type::Json)?;
    let documents =
        operands.iter().map(|own| (own.ty == Type::Json || is_untyped(own)).then(|| document(own.clone()).ok())?);
    let documents = documents.collect::<Option<Vec<_>>>()?.into_iter();
    documents.reduce(|first, second| Expr::call(F::JsonConcat, vec![first, second], Type::Json))
}

/// `to_jsonb`.
pub(super) fn of_value(value: Expr) -> Typed {
    let replaced = |text, from, to| Expr::call(F::Replace, vec![text, Expr::text(from), Expr::text(to)], Type::Text);
    let plain = match &value.ty {
        Type::Other(_) => {
            return Err(operand::expected("a value that JSON can hold", &value.ty).help("CAST it to text"));
        }
        Type::Json | Type::Boolean | Type::SmallInt | Type::Int | Type::BigInt => value,
        Type::Decimal { .. } | Type::Numeric => cast(value, &Type::Numeric),
        Type::Real | Type::Double => cast(spelled(value), &Type::Numeric),
        Type::Timestamp(_) => replaced(spelled(value), " ", "T"),
        Type::TimestampTz(_) => replaced(replaced(spelled(value), " ", "T"), "+00", "+00:00"),
        _ => spelled(value),
    };
    Ok(Expr::call(F::ToJson, vec![plain], Type::Json))
}

fn literal(text: &str) -> Expr {
    Expr::literal(Value::Text(text.into()), Type::Json)
}

/// A value inside a document, where NULL is JSON's null.
pub(super) fn member(value: Expr) -> Typed {
    Ok(Expr::call(F::Coalesce, vec![of_value(value)?, literal("null")], Type::Json))
}

fn key(value: Expr) -> Expr {
    if text_literal(&value).is_some() {
        return value;
    }
    let failure = Expr::fail(Expr::text("a JSON object's key must not be null"), Type::Text);
    Expr::call(F::Coalesce, vec![spelled(value), failure], Type::Text)
}

pub(super) fn array(items: Vec<Expr>) -> Typed {
    Ok(if items.is_empty() { literal("[]") } else { Expr::call(F::JsonArray, items, Type::Json) })
}

pub(super) fn object(args: Vec<Expr>) -> Typed {
    if args.len() % 2 == 1 {
        return Err(misfit("`jsonb_build_object` takes pairs of a key and a value"));
    }
    let pairs = args.into_iter().tuples().map(|(name, value)| Ok([key(name), member(value)?]));
    let operands = pairs.collect::<Typed<Vec<_>>>()?.concat();
    Ok(if operands.is_empty() { literal("{}") } else { Expr::call(F::JsonObject, operands, Type::Json) })
}

/// An aggregate that makes a document. It is a `string_agg` of the members' text, between brackets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Collection {
    Array,
    Object,
}

impl Collection {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "jsonb_agg" | "json_agg" => Some(Self::Array),
            "jsonb_object_agg" | "json_object_agg" => Some(Self::Object),
            _ => None,
        }
    }

    /// The arguments of the `string_agg`.
    pub fn pieces(self, mut args: Vec<Expr>) -> Typed<Vec<Expr>> {
        let value = spelled(member(args.remove(args.len() - 1))?);
        let piece = match args.pop() {
            Some(name) => concatenate(vec![of_value(key(name))?, Expr::text(": "), value])?,
            None => value,
        };
        Ok(vec![piece, Expr::text(", ")])
    }

    pub fn enclosed(self, pieces: Expr) -> Typed {
        let between = |open, close| document(concatenate(vec![Expr::text(open), pieces, Expr::text(close)])?);
        if self == Self::Array { between("[", "]") } else { of_value(between("{", "}")?) }
    }
}
