//! JSON Schemas as lenient as the decoder, so that editors do not flag valid files.

use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema, json_schema, schema_for};
use serde_json::{Value, json};

/// `${key}` alone in a field.
const PLACEHOLDER: &str = r"^\$\{[^}]+\}$";

pub fn schema_of<T: JsonSchema>() -> Value {
    let mut schema = schema_for!(T);
    RecursiveTransform(widen_keys).transform(&mut schema);
    schema.to_value()
}

/// Like `schema_of`, but also allows a `for_each` placeholder for any value.
pub(crate) fn schema_with_placeholders<T: JsonSchema>() -> Value {
    let mut schema = schema_of::<T>();
    for definition in each(schema.get_mut("$defs")) {
        if definition.get("enum").is_some() || definition.pointer("/oneOf/0/const").is_some() {
            *definition = json!({ "anyOf": [definition, { "type": "string", "pattern": PLACEHOLDER }] });
        }
        for key in
            each(definition.get_mut("properties")).filter(|key| key.get("type").is_some() && !allows(key, "string"))
        {
            allow(key, "string");
            key["pattern"] = PLACEHOLDER.into();
        }
    }
    schema
}

/// The schema of a struct that may also be written as the value of its first key alone.
pub(crate) fn or_first_key(schema: &mut Schema) {
    let first = schema.get("properties").and_then(|keys| keys.as_object()?.values().next().cloned());
    *schema = json_schema!({ "anyOf": [first, schema] });
}

/// Allows a number or boolean where text is expected, and a single value where a list is.
fn widen_keys(schema: &mut Schema) {
    for key in each(schema.get_mut("properties")) {
        if allows(key, "string") {
            allow(key, "number");
            allow(key, "boolean");
        } else if allows(key, "array") && !allows(&key["items"], "object") {
            allow(key, "string");
        }
    }
}

fn each(object: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
    object.and_then(Value::as_object_mut).into_iter().flat_map(|object| object.values_mut())
}

fn allows(schema: &Value, ty: &str) -> bool {
    schema["type"] == ty || schema["type"].as_array().is_some_and(|types| types.iter().any(|own| own == ty))
}

fn allow(schema: &mut Value, ty: &str) {
    match &mut schema["type"] {
        Value::Array(types) => types.push(ty.into()),
        only => *only = json!([only, ty]),
    }
}
