//! Arrays, maps and rows as JSON text, and back.
//!
//! Trino's own casts know few of the types that these can hold. From JSON they also round long decimals, drop unknown
//! fields, and leave a field NULL if its name has a capital. So a value is taken apart, and its parts are cast as text.

use super::{TRINO, Trino};
use crate::FAILURE_PREFIX;
use crate::dialect::rules::Rules;
use crate::dialect::standard;
use crate::sql::{Expr, sql};

/// The types that Trino casts to JSON without a loss.
const JSON_TYPES: &[&str] =
    &["boolean", "tinyint", "smallint", "integer", "bigint", "real", "double", "decimal", "varchar", "json"];
const TEXT_TYPES: &[&str] = &[
    "char",
    "date",
    "time",
    "time with time zone",
    "timestamp",
    "timestamp with time zone",
    "uuid",
    "ipaddress",
    "varbinary",
];

/// Finds each string or number of a JSON text.
const STRING_OR_NUMBER: &str = r#"'("(?:[^"\\]|\\.)*")|([-0-9][-+.0-9eE]*)'"#;

pub(super) fn is_nested(name: &str) -> bool {
    ["array(", "map(", "row("].iter().any(|start| name.starts_with(start))
}

pub(super) fn to_text(value: Expr, name: &str) -> Expr {
    match Layout::parse(name).filter(|layout| !layout.casts_to_json()) {
        Some(layout) => applied(value, &layout.to_text("v0", 1)),
        None => sql!("json_format($1)", value.cast("json")),
    }
}

pub(super) fn from_text(text: Expr, name: &str) -> Expr {
    let unknown = || format!("IF(v0 IS NOT NULL, {})", failure(&format!("no value of the type {name} can be written")));
    applied(text, &Layout::parse(name).map_or_else(unknown, |layout| layout.parsed("v0", 1)))
}

/// An expression in which `v0` stands for the value.
fn applied(value: Expr, expression: &str) -> Expr {
    sql!("element_at(transform(repeat($1, 1), $2), 1)", value, Expr::word(format!("v0 -> {expression}")))
}

fn literal(text: &str) -> String {
    TRINO.expr_text(&Trino.text(text))
}

fn failure(message: &str) -> String {
    format!("fail({})", literal(&format!("{FAILURE_PREFIX}{message}")))
}

#[derive(Debug, PartialEq)]
enum Layout<'a> {
    Simple(&'a str),
    Array(Box<Self>),
    Map(Box<Self>, Box<Self>),
    Row(Vec<(String, Self)>),
}

/// Splits a simple type into name and sizes: `decimal(4,1)` into `decimal` and `4,1`.
fn sized(name: &str) -> (String, &str) {
    let parts = name.split_once('(').and_then(|(head, rest)| Some((head, rest.split_once(')')?)));
    parts.map_or((name.to_owned(), ""), |(head, (sizes, tail))| (format!("{head}{tail}"), sizes))
}

/// What stands between the commas of `kind(...)`.
fn arguments<'a>(name: &'a str, kind: &str) -> Option<Vec<&'a str>> {
    let mut depth = 0;
    let separates = |c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == ',' && depth == 0
    };
    Some(name.strip_prefix(kind)?.strip_prefix('(')?.strip_suffix(')')?.split(separates).map(str::trim).collect())
}

fn row_type<'a>(fields: impl Iterator<Item = (&'a String, String)>) -> String {
    let fields: Vec<_> = fields.map(|(name, ty)| format!("\"{}\" {ty}", name.replace('"', "\"\""))).collect();
    format!("row({})", fields.join(", "))
}

/// In the methods that give SQL, `depth` numbers the parameter of the next lambda.
impl<'a> Layout<'a> {
    fn parse(name: &'a str) -> Option<Self> {
        let boxed = |name| Self::parse(name).map(Box::new);
        if let Some([element]) = arguments(name, "array").as_deref() {
            return boxed(*element).map(Self::Array);
        }
        if let Some([key, value]) = arguments(name, "map").as_deref() {
            return Some(Self::Map(boxed(*key)?, boxed(*value)?));
        }
        if let Some(fields) = arguments(name, "row") {
            return fields.into_iter().map(Self::parse_field).collect::<Option<_>>().map(Self::Row);
        }
        let (plain, sizes) = sized(name);
        let is_known = JSON_TYPES.contains(&plain.as_str()) || TEXT_TYPES.contains(&plain.as_str());
        (is_known && sizes.chars().all(|c| c.is_ascii_digit() || c == ',')).then_some(Self::Simple(name))
    }

    /// Trino 434 does not quote a field's name, though that may have spaces.
    fn parse_field(field: &'a str) -> Option<(String, Self)> {
        let (name, layout) =
            field.match_indices(' ').find_map(|(at, _)| Some((&field[..at], Self::parse(&field[at + 1..])?)))?;
        let quoted = name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        Some((quoted.map_or_else(|| name.to_owned(), |name| name.replace("\"\"", "\"")), layout))
    }

    fn name(&self) -> String {
        match self {
            Self::Simple(name) => (*name).to_owned(),
            Self::Array(element) => format!("array({})", element.name()),
            Self::Map(key, value) => format!("map({}, {})", key.name(), value.name()),
            Self::Row(fields) => row_type(fields.iter().map(|(name, field)| (name, field.name()))),
        }
    }

    fn casts_to_json(&self) -> bool {
        match self {
            Self::Simple(name) => JSON_TYPES.contains(&sized(name).0.as_str()),
            Self::Array(element) => element.casts_to_json(),
            Self::Map(key, value) => matches!(**key, Self::Simple(_)) && key.casts_to_json() && value.casts_to_json(),
            Self::Row(fields) => fields.iter().all(|(_, field)| field.casts_to_json()),
        }
    }

    fn holds_json(&self) -> bool {
        match self {
            Self::Simple(name) => *name == "json",
            Self::Array(inner) | Self::Map(_, inner) => inner.holds_json(),
            Self::Row(fields) => fields.iter().any(|(_, field)| field.holds_json()),
        }
    }

    fn to_text(&self, value: &str, depth: usize) -> String {
        match self {
            Self::Simple("varbinary") => format!("'\\x' || lower(to_hex({value}))"),
            Self::Simple(_) => format!("CAST({value} AS varchar)"),
            _ => format!("json_format({})", self.to_json(value, depth)),
        }
    }

    fn to_json(&self, value: &str, depth: usize) -> String {
        let (part, next) = (format!("v{depth}"), depth + 1);
        let castable = match self {
            _ if self.casts_to_json() => value.to_owned(),
            Self::Simple(_) => self.to_text(value, depth),
            Self::Array(element) => format!("transform({value}, {part} -> {})", element.to_json(&part, next)),
            Self::Map(key, element) => {
                let (key, element) =
                    (key.to_text(&format!("{part}[1]"), next), element.to_json(&format!("{part}[2]"), next));
                format!("map_from_entries(transform(map_entries({value}), {part} -> ROW({key}, {element})))")
            }
            Self::Row(fields) => {
                let parts = (1..).zip(fields).map(|(n, (_, field))| field.to_json(&format!("{value}[{n}]"), depth));
                let ty = row_type(fields.iter().map(|(name, _)| (name, "json".to_owned())));
                format!("IF({value} IS NOT NULL, CAST(ROW({}) AS {ty}))", parts.collect::<Vec<_>>().join(", "))
            }
        };
        format!("CAST({castable} AS json)")
    }

    /// SQL that converts text to this type.
    fn parsed(&self, text: &str, depth: usize) -> String {
        match self {
            Self::Simple("varbinary") => format!("from_hex(regexp_replace({text}, '^\\\\x'))"),
            Self::Simple(name) => match sized(name) {
                (plain, length) if plain.ends_with("char") && !length.is_empty() => {
                    let too_long = failure(&format!("a part of a value is too long for {name}"));
                    format!("IF(length({text}) > {length}, {too_long}, CAST({text} AS {name}))")
                }
                _ => format!("CAST({text} AS {name})"),
            },
            _ if self.holds_json() => self.unpacked(&format!("json_parse({text})"), depth),
            // The parser would make a double of each number, so they all become strings first.
            _ => {
                let quote = standard::quoted("\"");
                let string = format!("found -> coalesce(found[1], {quote} || found[2] || {quote})");
                self.unpacked(&format!("json_parse(regexp_replace({text}, {STRING_OR_NUMBER}, {string}))"), depth)
            }
        }
    }

    /// SQL that converts JSON to this type.
    fn unpacked(&self, json: &str, depth: usize) -> String {
        let (part, next) = (format!("v{depth}"), depth + 1);
        let object = format!("CAST({json} AS map(varchar, json))");
        match self {
            Self::Simple("json") => json.to_owned(),
            Self::Simple(_) => self.parsed(&format!("CAST({json} AS varchar)"), depth),
            Self::Array(element) => {
                format!("transform(CAST({json} AS array(json)), {part} -> {})", element.unpacked(&part, next))
            }
            Self::Map(key, element) => {
                let (key, element) =
                    (key.parsed(&format!("{part}[1]"), next), element.unpacked(&format!("{part}[2]"), next));
                format!("map_from_entries(transform(map_entries({object}), {part} -> ROW({key}, {element})))")
            }
            Self::Row(fields) => {
                let names: Vec<_> = fields.iter().map(|(name, _)| format!("lower({})", literal(name))).collect();
                let value =
                    |((_, field), name): (&(_, Self), _)| field.unpacked(&format!("element_at({part}, {name})"), next);
                let values = fields.iter().zip(&names).map(value).collect::<Vec<_>>().join(", ");
                let (names, ty) = (names.join(", "), self.name());
                let unknown = failure(&format!("a value has a field that {ty} lacks"));
                format!(
                    "transform(ARRAY[transform_keys({object}, (k, v) -> lower(k))], {part} -> CASE \
                     WHEN cardinality(array_except(map_keys({part}), ARRAY[{names}])) > 0 THEN {unknown} \
                     WHEN {part} IS NOT NULL THEN CAST(ROW({values}) AS {ty}) END)[1]"
                )
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_is_spelled_again_with_its_fields_in_quotes() {
        let name = |name| Layout::parse(name).map(|layout| layout.name());
        assert_eq!(
            name("row(due date date, \"a\"\"b\" map(date, decimal(4,1)), At array(timestamp(6) with time zone))")
                .unwrap(),
            "row(\"due date\" date, \"a\"\"b\" map(date, decimal(4,1)), \"At\" array(timestamp(6) with time zone))"
        );
        assert_eq!([name("row(integer, integer)"), name("array(varchar(1)) --)")], [None, None]);
    }
}
