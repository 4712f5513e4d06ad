//! Brings a Parquet column's values into the form in which batches hold them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray, TimestampMicrosecondArray, new_null_array};
use arrow::compute::{CastOptions, cast_with_options, max, min};
use arrow::datatypes::{DataType, Decimal128Type, Int64Type, TimeUnit};
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use downdraft_dialects::Type;
use downdraft_dialects::values::Numeric;
use downdraft_dialects::values::calendar::DAY;
use itertools::Itertools;

use super::nested::as_json;
use super::schema::Leaf;
use crate::batch::arrow_type;

pub type Result<T> = std::result::Result<T, ArrowError>;

const JULIAN_DAY_OF_1970: i64 = 2_440_588;

/// `leaves` are those of this column, and `ty` is its own type.
pub fn held_as(array: &ArrayRef, leaves: &[Leaf], ty: &Type) -> Result<ArrayRef> {
    if array.data_type().is_nested() {
        return Ok(Arc::new(as_json(array, &mut leaves.iter().copied())?));
    }
    let array = decoded(array, leaves.first().copied().unwrap_or(Leaf::Ordinary))?;
    match array.data_type() {
        DataType::Timestamp(TimeUnit::Nanosecond, _) | DataType::Time64(TimeUnit::Nanosecond) => {
            let micros = cast(&array, &DataType::Int64)?.as_primitive::<Int64Type>().unary::<_, Int64Type>(rounded);
            cast(&micros, &arrow_type(ty))
        }
        // A cast would check each value, though no decimal is too wide for this.
        DataType::Decimal128(..) if *ty != Type::Numeric => {
            Ok(Arc::new(array.as_primitive::<Decimal128Type>().clone().with_data_type(arrow_type(ty))))
        }
        _ => cast(&array, &arrow_type(ty)),
    }
}

/// Gives a meaning to the values that were read as mere bytes.
pub fn decoded(array: &ArrayRef, leaf: Leaf) -> Result<ArrayRef> {
    let Some(values) = array.as_fixed_size_binary_opt() else { return Ok(array.clone()) };
    Ok(match leaf {
        Leaf::Int96 => {
            let micros = values.iter().map(|bytes| bytes.map(int96).transpose());
            Arc::new(micros.collect::<Result<TimestampMicrosecondArray>>()?)
        }
        Leaf::Interval => Arc::new(values.iter().map(|bytes| bytes.map(interval)).collect::<StringArray>()),
        Leaf::Uuid => {
            let spelled = |bytes: Option<&[u8]>| Some(uuid::Uuid::from_slice(bytes?).ok()?.to_string());
            Arc::new(values.iter().map(spelled).collect::<StringArray>())
        }
        _ => array.clone(),
    })
}

pub fn cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    cast_with_options(array, to, &CastOptions { safe: false, ..Default::default() })
}

fn rounded(nanos: i64) -> i64 {
    nanos.saturating_add(500).div_euclid(1000)
}

fn words(bytes: &[u8]) -> [u32; 3] {
    let (words, _) = bytes.as_chunks::<4>();
    [0, 1, 2].map(|position| u32::from_le_bytes(words[position]))
}

fn int96(bytes: &[u8]) -> Result<i64> {
    let [low, high, day] = words(bytes);
    let nanos = ((u64::from(high) << 32) | u64::from(low)).cast_signed();
    let midnight = (i64::from(day.cast_signed()) - JULIAN_DAY_OF_1970).checked_mul(DAY);
    let micros = midnight.and_then(|midnight| midnight.checked_add(rounded(nanos)));
    micros.ok_or_else(|| ArrowError::CastError("a timestamp is out of range".into()))
}

/// In the notation of ISO 8601, which databases read.
fn interval(bytes: &[u8]) -> String {
    let [months, days, millis] = words(bytes);
    let fraction = if millis % 1000 == 0 { String::new() } else { format!(".{:03}", millis % 1000) };
    format!("P{months}M{days}DT{}{fraction}S", millis / 1000)
}

/// The array as one of another type, if no value needs to be judged for that.
pub fn widened(array: &ArrayRef, own: &Type, wanted: &Type) -> Result<Option<ArrayRef>> {
    let in_range = |(least, greatest): (i64, i64)| {
        let integers = array.as_primitive::<Int64Type>();
        min(integers) >= Some(least) && max(integers) <= Some(greatest)
    };
    Ok(Some(match (own, wanted) {
        _ if own == wanted || (own.is_integer() && *wanted == Type::BigInt) => array.clone(),
        _ if array.null_count() == array.len() => new_null_array(&arrow_type(wanted), array.len()),
        _ if own.is_integer() && wanted.integer_range().is_some_and(in_range) => array.clone(),
        (Type::Decimal { precision, .. }, Type::Decimal { precision: room, .. })
            if own.is_like(wanted) && precision <= room =>
        {
            array.clone()
        }
        (_, Type::Numeric) if own.is_number() => {
            let texts = spelled(array, own)?;
            let canonical = |text: Option<&str>| Some(Numeric::parse(text?)?.to_string());
            let whole = texts
                .iter()
                .map(|text| text.map(|text| text.strip_suffix(".0").filter(|_| own.is_float()).unwrap_or(text)));
            Arc::new(whole.map(canonical).collect::<StringArray>())
        }
        _ => return Ok(None),
    }))
}

/// The values of a held array as text.
pub fn spelled(array: &ArrayRef, ty: &Type) -> Result<StringArray> {
    match array.data_type() {
        DataType::Utf8 => return Ok(array.as_string().clone()),
        // Old writers store text as bytes.
        DataType::Binary => return StringArray::try_from_binary(array.as_binary().clone()),
        _ => {}
    }
    let format = if matches!(ty, Type::TimestampTz(_)) { "%F %T%.f+00:00" } else { "%F %T%.f" };
    let options = FormatOptions::new().with_timestamp_format(Some(format));
    let formatter = ArrayFormatter::try_new(array, &options)?;
    let text = |row| array.is_valid(row).then(|| formatter.value(row).try_to_string()).transpose();
    (0..array.len()).map(text).try_collect()
}
