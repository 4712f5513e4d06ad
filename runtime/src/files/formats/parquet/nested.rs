//! Lists, maps and structs as JSON.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use arrow::datatypes::{DataType, Field, Float64Type};
use arrow::json::writer::{EncoderOptions, make_encoder};
use downdraft_dialects::values::parse;
use itertools::Itertools;

use super::schema::Leaf;
use super::values::{Result, cast, decoded};

/// `leaves` gives the kinds of the primitive columns inside, in order.
pub fn as_json(array: &ArrayRef, leaves: &mut dyn Iterator<Item = Leaf>) -> Result<StringArray> {
    Ok(match array.data_type() {
        DataType::Struct(fields) => {
            let names: Vec<_> = fields.iter().map(|field| quoted(field.name())).collect();
            let members: Vec<_> =
                array.as_struct().columns().iter().map(|member| as_json(member, leaves)).try_collect()?;
            each_row(array, |row| {
                let mut members =
                    names.iter().zip(&members).map(|(name, values)| format!("{name}:{}", at(values, row)));
                format!("{{{}}}", members.join(","))
            })
        }
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            let offsets = list.value_offsets();
            let items = as_json(&items_of(list.values(), offsets), leaves)?;
            each_row(array, |row| format!("[{}]", row_range(offsets, row).map(|item| at(&items, item)).join(",")))
        }
        DataType::Map(..) => {
            let map = array.as_map();
            let offsets = map.value_offsets();
            let keys = as_json(&items_of(map.keys(), offsets), leaves)?;
            let values = as_json(&items_of(map.values(), offsets), leaves)?;
            let entry = |item| match at(&keys, item) {
                key if key.starts_with('"') => format!("{key}:{}", at(&values, item)),
                key => format!("{}:{}", quoted(key), at(&values, item)),
            };
            each_row(array, |row| format!("{{{}}}", row_range(offsets, row).map(entry).join(",")))
        }
        _ => primitives(array, leaves.next().unwrap_or(Leaf::Ordinary))?,
    })
}

fn primitives(array: &ArrayRef, leaf: Leaf) -> Result<StringArray> {
    if leaf == Leaf::Json {
        let texts = cast(array, &DataType::Utf8)?;
        let embedded = |text: &str| if parse::is_json(text) { text.to_owned() } else { quoted(text) };
        return Ok(texts.as_string::<i32>().iter().map(|text| text.map(embedded)).collect());
    }
    let array = decoded(array, leaf)?;
    let floats = array.data_type().is_floating().then(|| cast(&array, &DataType::Float64)).transpose()?;
    let (field, options) = (Arc::new(Field::new("", array.data_type().clone(), true)), EncoderOptions::default());
    let mut encoder = make_encoder(&field, &array, &options)?;
    Ok(each_row(&array, |row| match floats.as_ref().map(|floats| floats.as_primitive::<Float64Type>().value(row)) {
        // JSON has no such numbers, and Arrow would write null.
        Some(float) if !float.is_finite() => quoted(&float.to_string().replace("inf", "Infinity")),
        _ => {
            let mut json = Vec::new();
            encoder.encode(row, &mut json);
            String::from_utf8(json).expect("JSON is UTF-8")
        }
    }))
}

fn each_row(array: &ArrayRef, mut json: impl FnMut(usize) -> String) -> StringArray {
    let nulls = array.logical_nulls();
    (0..array.len()).map(|row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then(|| json(row))).collect()
}

fn at(values: &StringArray, row: usize) -> &str {
    if values.is_valid(row) { values.value(row) } else { "null" }
}

/// The items that belong to these lists, which may be a slice of others.
pub fn items_of(all: &ArrayRef, offsets: &[i32]) -> ArrayRef {
    all.slice(offsets[0] as usize, (offsets[offsets.len() - 1] - offsets[0]) as usize)
}

/// Where [`items_of`] has a list's items.
fn row_range(offsets: &[i32], row: usize) -> Range<usize> {
    (offsets[row] - offsets[0]) as usize..(offsets[row + 1] - offsets[0]) as usize
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
