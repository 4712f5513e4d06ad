//! Operands, sort keys and windows that callers pass to a dialect, and the `Unsupported` error.

use std::borrow::Cow;

use crate::sql::{Expr, Operand, Wrapper};
use crate::{Frame, Type, Value};

/// Why a database cannot run an operation with the same result, worded for users.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unsupported(pub Cow<'static, str>);

pub(crate) type Spelled = Result<Expr, Unsupported>;

pub(crate) fn refuse<T>(reason: impl Into<Cow<'static, str>>) -> Result<T, Unsupported> {
    Err(Unsupported(reason.into()))
}

/// An operand. Whether an operation is supported depends on its operands' types and literal values only.
#[derive(Clone, Debug, PartialEq)]
pub struct Arg {
    pub sql: Expr,
    pub ty: Type,
    pub literal: Option<Value>,
    /// False allows shorter or faster SQL for some functions.
    pub nullable: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SortKey {
    pub arg: Arg,
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Over {
    pub partition: Vec<Arg>,
    pub order: Vec<SortKey>,
    pub frame: Frame,
}

impl Arg {
    pub fn new(sql: Expr, ty: Type) -> Self {
        Self { sql, ty, literal: None, nullable: true }
    }

    /// For asking whether an operation is supported.
    pub fn dummy(ty: Type, literal: Option<Value>) -> Self {
        Self { literal, ..Self::new(Expr::column(None, "x"), ty) }
    }

    pub(crate) fn integer(&self) -> Option<i64> {
        if let Some(Value::Integer(value)) = self.literal { Some(value) } else { None }
    }

    pub(crate) fn text(&self) -> Option<&str> {
        if let Some(Value::Text(text)) = &self.literal { Some(text) } else { None }
    }

    pub(crate) fn is_nonzero_literal(&self) -> bool {
        match self.literal {
            Some(Value::Integer(value)) => value != 0,
            Some(Value::Decimal(value)) => value.units != 0,
            Some(Value::Float(value)) => value != 0.0,
            _ => false,
        }
    }

    pub(crate) fn may_be_null(&self) -> bool {
        self.literal.as_ref().map_or(self.nullable, Value::is_null)
    }

    /// The SQL without a cast that only fixes its type.
    pub(crate) fn bare(&self) -> Expr {
        self.sql.clone().without(Wrapper::Type)
    }
}

impl Operand for Arg {
    fn operand(&self) -> Expr {
        self.sql.clone()
    }
}

/// Drops redundant casts from operands of like types. One typed operand fixes the type of all.
pub(crate) fn settled<'a>(args: impl IntoIterator<Item = &'a Arg>) -> Vec<Expr> {
    let args: Vec<_> = args.into_iter().collect();
    let anchor = (args.iter().position(|arg| !arg.sql.wears(Wrapper::Type)))
        .or_else(|| args.iter().position(|arg| arg.literal.is_some()))
        .unwrap_or(0);
    args.iter()
        .enumerate()
        .map(|(position, arg)| if position == anchor { arg.sql.clone() } else { arg.bare() })
        .collect()
}

impl Type {
    /// Whether SQL treats the type as text, so that collations apply.
    pub fn is_textual(&self) -> bool {
        self.is_text() || matches!(self, Self::Json | Self::Other(_))
    }

    pub(crate) fn is_decimal(&self) -> bool {
        matches!(self, Self::Decimal { .. })
    }

    /// The places after the point of an integer or decimal type.
    pub(crate) fn scale(&self) -> u8 {
        self.digits().map_or(0, |(_, scale)| scale)
    }

    pub(crate) fn holds_exactly_in(&self, other: &Self) -> bool {
        self.fits_in(other) && self.scale() <= other.scale()
    }

    /// The digits before the point of an integer or decimal type.
    pub(crate) fn whole_digits(&self) -> u8 {
        self.digits().map_or(0, |(precision, scale)| precision - scale)
    }

    /// Whether every value of an integer or decimal type is in the range of another, once rounded to its scale.
    pub(crate) fn fits_in(&self, other: &Self) -> bool {
        match (self.integer_range(), other.integer_range(), self.digits(), other.digits()) {
            (Some((_, own)), Some((_, most)), ..) => own <= most,
            (_, integers, Some((precision, scale)), Some((room, places))) => {
                let carry = u8::from(places < scale);
                precision - scale + carry + u8::from(integers.is_some()) <= room - places
            }
            _ => false,
        }
    }
}
