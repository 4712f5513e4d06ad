//! LIKE, and regular expressions in PostgreSQL's syntax.

mod groups;
mod matcher;
mod regex;
mod syntax;
mod tree;

use std::rc::Rc;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::compute::like;
use downdraft_dialects::Function;
use downdraft_dialects::functions::Operands;
use downdraft_dialects::values::text;

use self::regex::Pattern;
use super::operands::{Arrays, Operand};
use crate::error::{Error, Result};

pub fn call(function: Function, operands: &Arrays) -> Result<ArrayRef> {
    let (subject, source) = (operands.texts(0), operands.texts(1));
    if matches!(function, Function::Like | Function::ILike) {
        let [subjects, patterns] = [0, 1].map(|position| &operands.values[position]);
        let ends_in_escape = |pattern: &str| (pattern.len() - pattern.trim_end_matches('\\').len()) % 2 == 1;
        if patterns.array.as_string::<i32>().iter().flatten().any(ends_in_escape) {
            return Err(Error::Data("LIKE pattern must not end with escape character".into()));
        }
        let found = match function {
            Function::Like => like(subjects, patterns),
            _ => like(&lowered(subjects), &lowered(patterns)),
        };
        return Ok(Arc::new(found?));
    }
    let flags = operands.texts(operands.values.len() - 1)(0);
    let mut last: Option<(&str, Rc<Pattern>)> = None;
    let mut pattern = |row| match &last {
        Some((known, pattern)) if *known == source(row) => Ok(pattern.clone()),
        _ => Pattern::kept(source(row), flags.contains('i')).map(|new| last.insert((source(row), new)).1.clone()),
    };
    Ok(match function {
        Function::RegexMatch => {
            operands.make_booleans(|row| pattern(row)?.suiting(subject(row))?.is_match(subject(row)))
        }
        Function::RegexSubstr => operands.make_texts_or_null(|row, out| {
            let found = pattern(row)?.suiting(subject(row))?.find(subject(row), 0)?;
            Ok(found.map(|found| out.push_str(&subject(row)[found])).is_some())
        }),
        _ => operands.make_texts(|row, out| {
            pattern(row)?.suiting(subject(row))?.replace(subject(row), operands.texts(2)(row), flags.contains('g'), out)
        }),
    }?)
}

fn lowered(operand: &Operand) -> Operand {
    let texts = operand.array.as_string::<i32>().iter();
    let texts = texts.map(|value| Some(value?.chars().map(text::lower).collect::<String>()));
    Operand { array: Arc::new(texts.collect::<StringArray>()), ..*operand }
}
