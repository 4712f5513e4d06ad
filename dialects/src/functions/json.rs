//! Kernels for JSON.

use std::fmt::Write;

use super::Operands;
use crate::Type;
use crate::values::json::{Json, Key};
use crate::values::{Result, invalid};

/// Reads an operand as a document.
pub fn documents<O: Operands>(c: &O, position: usize) -> impl Fn(usize) -> Result<Json> {
    let text = c.texts(position);
    move |row| Json::parse(text(row))
}

/// A result of the type `json` is the document, and one of text is what `->>` makes of it.
pub fn make<O: Operands>(c: &O, document: impl Fn(usize) -> Result<Option<Json>>) -> Result<O::Column> {
    let is_json = *c.result() == Type::Json;
    c.make_texts_or_null(|row, out| {
        Ok(match document(row)? {
            Some(document) if is_json => write!(out, "{document}").is_ok(),
            found => found.and_then(Json::into_text).map(|text| out.push_str(&text)).is_some(),
        })
    })
}

pub fn get<O: Operands>(c: &O) -> Result<O::Column> {
    let document = documents(c, 0);
    if c.ty(1).is_integer() {
        let index = c.counts(1);
        return make(c, |row| Ok(document(row)?.item(index(row)?)));
    }
    let key = c.texts(1);
    make(c, |row| Ok(document(row)?.field(key(row))))
}

pub fn follow<O: Operands>(c: &O) -> Result<O::Column> {
    let (document, steps) = (documents(c, 0), (1..c.count()).map(|position| c.texts(position)).collect::<Vec<_>>());
    make(c, |row| Ok(steps.iter().try_fold(document(row)?, |found, step| found.step(step(row)))))
}

pub fn length<O: Operands>(c: &O) -> Result<O::Column> {
    let document = documents(c, 0);
    c.make_integers(|row| match document(row)? {
        Json::Array(items) => Ok(items.len() as i64),
        Json::Object(_) => invalid("cannot get array length of a non-array"),
        _ => invalid("cannot get array length of a scalar"),
    })
}

pub fn of_value<O: Operands>(c: &O) -> Result<O::Column> {
    match c.ty(0) {
        Type::Boolean => {
            let value = c.booleans(0);
            make(c, |row| Ok(Some(Json::Boolean(value(row)))))
        }
        ty if ty.is_integer() => {
            let value = c.integers(0);
            make(c, |row| Ok(Some(Json::Number(value(row).to_string()))))
        }
        ty => {
            let text = c.texts(0);
            make(c, |row| match ty {
                Type::Json => Json::parse(text(row)).map(Some),
                Type::Numeric => Json::number(text(row)).map(Some),
                _ => Ok(Some(Json::Text(text(row).into()))),
            })
        }
    }
}

pub fn array<O: Operands>(c: &O) -> Result<O::Column> {
    let items: Vec<_> = (0..c.count()).map(|position| documents(c, position)).collect();
    make(c, |row| Ok(Some(Json::Array(items.iter().map(|item| item(row)).collect::<Result<_>>()?))))
}

pub fn object<O: Operands>(c: &O) -> Result<O::Column> {
    let fields: Vec<_> = (0..c.count()).step_by(2).map(|key| (c.texts(key), documents(c, key + 1))).collect();
    make(c, |row| {
        let fields = fields.iter().map(|(key, value)| Ok((Key(key(row).into()), value(row)?)));
        Ok(Some(Json::Object(fields.collect::<Result<_>>()?)))
    })
}
