//! The one type of a column whose files each state their own, as Parquet files do.

use downdraft_dialects::{MAX_PRECISION, Type};

use crate::error::{Error, Result};

/// A `double` holds every integer up to this.
const LARGEST_WHOLE_DOUBLE: u64 = 1 << f64::MANTISSA_DIGITS;

#[derive(Clone)]
pub struct StatedType {
    pub ty: Type,
    /// The column has only NULLs, for which writers choose any type.
    pub is_empty: bool,
    /// How far from zero an integer column's values are at most.
    pub largest_integer: Option<u64>,
}

/// The type that holds the values of all these files unchanged. Each comes with its path.
pub fn common(column: &str, files: &[(&str, &StatedType)]) -> Result<Option<Type>> {
    let filled: Vec<_> = files.iter().filter(|(_, stated)| !stated.is_empty).collect();
    let Some((first_path, first)) = filled.first().copied().or(files.first()) else { return Ok(None) };
    let doubles_suffice = filled.iter().all(|(_, stated)| {
        stated.ty.is_float() || stated.largest_integer.is_some_and(|largest| largest <= LARGEST_WHOLE_DOUBLE)
    });
    let widest = filled.iter().try_fold(first.ty.clone(), |so_far, (path, stated)| {
        widened(&so_far, &stated.ty, doubles_suffice).ok_or_else(|| {
            Error::File(format!(
                "{path}: the column `{column}` is {} here and {} in {first_path}; declare its type in `columns`",
                stated.ty, first.ty
            ))
        })
    });
    widest.map(Some)
}

fn widened(one: &Type, other: &Type, doubles_suffice: bool) -> Option<Type> {
    Some(match (one, other) {
        _ if one == other => one.clone(),
        _ if one.is_integer() && other.is_integer() => Type::BigInt,
        _ if one.is_number() && other.is_number() => match one.digits().zip(other.digits()) {
            Some(((precision, scale), (other_precision, other_scale))) => {
                let places = scale.max(other_scale);
                let digits = (precision - scale).max(other_precision - other_scale) + places;
                if digits <= MAX_PRECISION { Type::decimal(digits, places) } else { Type::Numeric }
            }
            None if doubles_suffice => Type::Double,
            None => Type::Numeric,
        },
        (Type::Date, Type::Timestamp(_)) | (Type::Timestamp(_), Type::Date) => Type::Timestamp(6),
        (Type::Text, Type::Binary | Type::Json | Type::Uuid) | (Type::Binary | Type::Json | Type::Uuid, Type::Text) => {
            Type::Text
        }
        _ => return None,
    })
}
