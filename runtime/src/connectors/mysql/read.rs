//! Reading by prepared statements. Their rows are binary, which is cheaper and, unlike text, exact for `float`.

use chrono::NaiveDate;
use downdraft_dialects::values::calendar::DAY;
use downdraft_dialects::{Decimal, Type};
use futures::TryStreamExt;
use sqlx::error::BoxDynError;
use sqlx::mysql::{MySqlArguments, MySqlConnection, MySqlRow, MySqlValueRef};
use sqlx::{Arguments, AssertSqlSafe, Column, Decode, MySql, Row, SqlSafeStr, TypeInfo};

use super::load::bind;
use super::{fault, session};
use crate::connectors::builder::{BatchBuilder, Outlet};
use crate::connectors::cell::{Cell, Cells, Unfit, keys_as_json};
use crate::connectors::{DriverResult, Fault, Parameters, Query, RowSender};

pub async fn read(connection: &mut MySqlConnection, query: &Query, out: RowSender) -> DriverResult<()> {
    let mut outlet = Outlet::new(query, out);
    let sql = AssertSqlSafe(query.sql.as_str()).into_sql_str();
    for arguments in executions(&query.parameters)? {
        let mut rows = sqlx::query_with(sql.clone(), arguments).fetch(&mut *connection);
        let mut wires = Vec::new();
        while let Some(row) = rows.try_next().await.map_err(fault)? {
            if !outlet.is_open() {
                continue;
            }
            if wires.is_empty() {
                let columns = row.columns().iter().zip(&query.shape.types);
                wires = columns.map(|(column, ty)| Wire::new(column.type_info().name(), ty)).collect();
            }
            if decode_row(&row, &wires, &mut outlet.builder) {
                outlet.flush().await;
            }
        }
    }
    session::check_warnings(connection).await?;
    outlet.finish().await;
    Ok(())
}

fn executions(parameters: &Parameters) -> DriverResult<Vec<MySqlArguments>> {
    let mut arguments = MySqlArguments::default();
    match parameters {
        Parameters::None => {}
        Parameters::AllKeys(_, keys) => {
            arguments.add(keys_as_json(keys)).map_err(|error| Fault::Refused(error.to_string()))?;
        }
        Parameters::EachRow(types, keys) => {
            let (columns, mut scratch) = (Cells::of(keys), String::new());
            // A key that the database cannot represent matches no row.
            let key = |row| {
                let mut arguments = MySqlArguments::default();
                bind(&mut arguments, &columns, types, row, &mut scratch).ok().map(|()| arguments)
            };
            return Ok((0..keys.num_rows()).filter_map(key).collect());
        }
    }
    Ok(vec![arguments])
}

fn decode_row(row: &MySqlRow, wires: &[Wire], builder: &mut BatchBuilder) -> bool {
    for (column, wire) in wires.iter().enumerate() {
        let Ok(Raw(Some(bytes))) = row.try_get_unchecked(column) else {
            builder.push(column, Ok(Cell::Null));
            continue;
        };
        // Naming the variant lets the compiler specialize `decode` and keep the value in registers.
        match wire {
            Wire::Text => builder.push(column, Wire::Text.decode(bytes)),
            Wire::Signed => builder.push(column, Wire::Signed.decode(bytes)),
            Wire::Date => builder.push(column, Wire::Date.decode(bytes)),
            _ => builder.push(column, wire.decode(bytes)),
        }
    }
    builder.end_row()
}

/// A value's bytes, or `None` for NULL. The driver's NULL test would also match zero dates.
struct Raw<'r>(Option<&'r [u8]>);

impl<'r> Decode<'r, MySql> for Raw<'r> {
    #[inline(always)]
    fn decode(value: MySqlValueRef<'r>) -> Result<Self, BoxDynError> {
        Ok(Self(<&[u8] as Decode<MySql>>::decode(value).ok()))
    }
}

#[derive(Clone, Copy)]
enum Wire {
    Signed,
    /// A `tinyint(1)`, which may hold any number of its width.
    Flag,
    Unsigned,
    Bits,
    Float,
    Double,
    Date,
    Timestamp,
    Time,
    /// Decimals too.
    Text,
}

impl Wire {
    fn new(name: &str, wanted: &Type) -> Self {
        match name {
            "BOOLEAN" if *wanted == Type::Boolean => Self::Flag,
            "BOOLEAN" | "TINYINT" | "SMALLINT" | "MEDIUMINT" | "INT" | "BIGINT" => Self::Signed,
            _ if name == "YEAR" || name.ends_with("UNSIGNED") => Self::Unsigned,
            "BIT" if *wanted != Type::Binary => Self::Bits,
            "FLOAT" => Self::Float,
            "DOUBLE" => Self::Double,
            "DATE" => Self::Date,
            "DATETIME" | "TIMESTAMP" => Self::Timestamp,
            "TIME" => Self::Time,
            _ => Self::Text,
        }
    }

    #[inline(always)]
    fn decode(self, bytes: &[u8]) -> Result<Cell<'_>, Unfit> {
        let unsigned = |value: u64| match i64::try_from(value) {
            Ok(value) => Cell::Integer(value),
            Err(_) => Cell::Decimal(Decimal { units: value.into(), scale: 0 }),
        };
        Ok(match self {
            Self::Text => Cell::Text(bytes),
            Self::Signed => {
                let unused = 64 - 8 * bytes.len().clamp(1, 8);
                Cell::Integer((little_endian(bytes) << unused) as i64 >> unused)
            }
            Self::Flag => match little_endian(bytes) as i8 {
                value @ (0 | 1) => Cell::Boolean(value == 1),
                code => {
                    let advice =
                        "is in a tinyint(1), which is a boolean; make it a tinyint, or add 0 to it in a sql step";
                    return Err(Unfit::new(code, advice));
                }
            },
            Self::Unsigned => unsigned(little_endian(bytes)),
            Self::Bits => unsigned(bytes.iter().fold(0, |value, byte| value << 8 | u64::from(*byte))),
            Self::Float => Cell::Real(f32::from_bits(little_endian(bytes) as u32)),
            Self::Double => Cell::Double(f64::from_bits(little_endian(bytes))),
            Self::Date => Cell::Date(date(&padded(bytes))?),
            Self::Timestamp => {
                let parts = padded(bytes);
                Cell::Timestamp(i64::from(date(&parts)?) * DAY + micros(&parts[4..11]))
            }
            Self::Time => time(&padded(bytes))?,
        })
    }
}

#[inline(always)]
fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, byte| value << 8 | u64::from(*byte))
}

/// Dates and times are sent as a length and their fields, without trailing zero fields.
fn padded(bytes: &[u8]) -> [u8; 12] {
    std::array::from_fn(|position| bytes.get(position + 1).copied().unwrap_or(0))
}

fn date(parts: &[u8; 12]) -> Result<i32, Unfit> {
    let (year, month, day) = (u16::from_le_bytes([parts[0], parts[1]]), parts[2], parts[3]);
    let date = NaiveDate::from_ymd_opt(year.into(), month.into(), day.into()).filter(|_| year > 0);
    date.map(|date| date.to_epoch_days()).ok_or_else(|| {
        let advice = "is not a date of the calendar; correct it, or turn it into NULL in a sql step";
        Unfit::new(format_args!("{year:04}-{month:02}-{day:02}"), advice)
    })
}

/// Hours, minutes, seconds and four bytes of microseconds.
fn micros(parts: &[u8]) -> i64 {
    let seconds = parts[..3].iter().fold(0, |total, part| total * 60 + i64::from(*part));
    seconds * 1_000_000 + little_endian(&parts[3..]) as i64
}

/// A sign, four bytes of days, and the rest.
fn time(parts: &[u8; 12]) -> Result<Cell<'static>, Unfit> {
    let length = little_endian(&parts[1..5]) as i64 * DAY + micros(&parts[5..]);
    let sign = if parts[0] != 0 && length > 0 { "-" } else { "" };
    match sign.is_empty() && length <= DAY {
        true => Ok(Cell::Time(length)),
        false => Err(Unfit::new(format_args!("{sign}{}", Cell::Time(length)), "is not a time of day")),
    }
}
