use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

/// The most digits that a decimal has.
pub const MAX_PRECISION: u8 = 38;

/// The type of a column or an expression, the same in every database.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Boolean,
    SmallInt,
    Int,
    BigInt,
    Decimal {
        precision: u8,
        scale: u8,
    },
    /// An exact number with no declared scale, or more digits than a decimal has. It is copied and compared only.
    Numeric,
    Real,
    Double,
    Text,
    Varchar(u32),
    /// Loses its padding when read, so that expressions treat it as any other text.
    Char(u32),
    Date,
    Time,
    Timestamp(u8),
    TimestampTz(u8),
    Binary,
    Uuid,
    Json,
    /// A database-specific type, by its native name. It can only be copied, as text.
    Other(Arc<str>),
}

impl Type {
    pub fn decimal(precision: u8, scale: u8) -> Self {
        Self::Decimal { precision: precision.min(MAX_PRECISION), scale }
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, Self::SmallInt | Self::Int | Self::BigInt)
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Self::Real | Self::Double)
    }

    pub fn is_number(&self) -> bool {
        self.is_integer() || self.is_float() || matches!(self, Self::Decimal { .. } | Self::Numeric)
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text | Self::Varchar(_) | Self::Char(_))
    }

    pub fn is_timestamp(&self) -> bool {
        matches!(self, Self::Timestamp(_) | Self::TimestampTz(_))
    }

    /// The most characters that a text type holds.
    pub fn max_length(&self) -> Option<u32> {
        match self {
            Self::Varchar(length) | Self::Char(length) => Some(*length),
            _ => None,
        }
    }

    pub fn integer_range(&self) -> Option<(i64, i64)> {
        match self {
            Self::SmallInt => Some((i16::MIN.into(), i16::MAX.into())),
            Self::Int => Some((i32::MIN.into(), i32::MAX.into())),
            Self::BigInt => Some((i64::MIN, i64::MAX)),
            _ => None,
        }
    }

    /// The precision and scale of the narrowest decimal that holds every value of an integer or decimal type.
    pub fn digits(&self) -> Option<(u8, u8)> {
        match self {
            Self::SmallInt => Some((5, 0)),
            Self::Int => Some((10, 0)),
            Self::BigInt => Some((19, 0)),
            Self::Decimal { precision, scale } => Some((*precision, *scale)),
            _ => None,
        }
    }

    /// Whether both types have the same representation, so that an operator needs no conversion.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Decimal { scale: a, .. }, Self::Decimal { scale: b, .. }) => a == b,
            (Self::Timestamp(_), Self::Timestamp(_)) | (Self::TimestampTz(_), Self::TimestampTz(_)) => true,
            _ => self == other || (self.is_integer() && other.is_integer()) || (self.is_text() && other.is_text()),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Decimal { precision, scale } => return write!(f, "decimal({precision},{scale})"),
            Self::Varchar(length) => return write!(f, "varchar({length})"),
            Self::Char(length) => return write!(f, "char({length})"),
            Self::Timestamp(digits @ 0..6) => return write!(f, "timestamp({digits})"),
            Self::TimestampTz(digits @ 0..6) => return write!(f, "timestamptz({digits})"),
            Self::Timestamp(_) => "timestamp",
            Self::TimestampTz(_) => "timestamptz",
            Self::Boolean => "boolean",
            Self::SmallInt => "smallint",
            Self::Int => "int",
            Self::BigInt => "bigint",
            Self::Numeric => "numeric",
            Self::Real => "real",
            Self::Double => "double",
            Self::Text => "text",
            Self::Date => "date",
            Self::Time => "time",
            Self::Binary => "binary",
            Self::Uuid => "uuid",
            Self::Json => "json",
            Self::Other(name) => name,
        })
    }
}

/// Reads a type as users write it, with the usual synonyms. It never gives [`Type::Other`].
impl FromStr for Type {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let unknown = || {
            format!(
                "`{text}` is not a type; the types are boolean, smallint, int, bigint, decimal(p,s), real, double, \
                 text, varchar(n), char(n), date, time, timestamp(p), timestamptz(p), binary, uuid and json"
            )
        };
        let lower = text.to_ascii_lowercase();
        let (name, sizes) = match lower.split_once('(') {
            None => (lower.clone(), Vec::new()),
            Some((head, rest)) => {
                let (sizes, tail) = rest.split_once(')').ok_or_else(unknown)?;
                let sizes: Result<Vec<u32>, _> = sizes.split(',').map(|size| size.trim().parse()).collect();
                (format!("{head} {tail}"), sizes.map_err(|_| unknown())?)
            }
        };
        let decimal = |precision: u32, scale: u32| match u8::try_from(precision) {
            Ok(precision @ 1..=MAX_PRECISION) if scale <= precision.into() => Ok(Self::decimal(precision, scale as u8)),
            _ => Err(format!("`{text}` needs 1 to {MAX_PRECISION} digits, and a scale that is no larger")),
        };
        Ok(match (name.split_whitespace().collect::<Vec<_>>().join(" ").as_str(), sizes.as_slice()) {
            ("boolean" | "bool", []) => Self::Boolean,
            ("smallint" | "int2", []) => Self::SmallInt,
            ("int" | "integer" | "int4", []) => Self::Int,
            ("bigint" | "int8", []) => Self::BigInt,
            ("decimal" | "numeric", []) => Self::Numeric,
            ("decimal" | "numeric", &[precision]) => decimal(precision, 0)?,
            ("decimal" | "numeric", &[precision, scale]) => decimal(precision, scale)?,
            ("real" | "float4", []) => Self::Real,
            ("double" | "double precision" | "float" | "float8", []) => Self::Double,
            ("text" | "varchar" | "character varying", []) => Self::Text,
            ("varchar" | "character varying", &[length @ (1..)]) => Self::Varchar(length),
            ("char" | "character", []) => Self::Char(1),
            ("char" | "character", &[length @ (1..)]) => Self::Char(length),
            ("date", []) => Self::Date,
            ("time" | "time without time zone", [] | [6]) => Self::Time,
            ("timestamp" | "datetime" | "timestamp without time zone", [] | [0..=6]) => {
                Self::Timestamp(sizes.first().map_or(6, |digits| *digits as u8))
            }
            ("timestamptz" | "timestamp with time zone", [] | [0..=6]) => {
                Self::TimestampTz(sizes.first().map_or(6, |digits| *digits as u8))
            }
            ("binary" | "bytea" | "blob", []) => Self::Binary,
            ("uuid", []) => Self::Uuid,
            ("json" | "jsonb", []) => Self::Json,
            _ => return Err(unknown()),
        })
    }
}
