//! Constant folding: the engine's kernels, run on one row of literals.

use std::cmp::Ordering;

use super::{Argument, Function, Operands};
use crate::values::Result;
use crate::values::calendar::COMMON_YEARS;
use crate::{Decimal, Type, Value};

impl Function {
    /// The value of a call, or the error that the engine would give. `Ok(None)` leaves the call to the run: an operand
    /// is no literal, only the engine has the kernel, or the result has no literal.
    pub fn evaluate(self, arguments: &[Argument], result: &Type) -> Result<Option<Value>> {
        let Some(values) = arguments.iter().map(|argument| argument.literal).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        if values.iter().any(|value| value.is_null()) {
            return Ok(self.description().is_strict().then_some(Value::Null));
        }
        // The engine compares with Arrow's own kernels.
        let holds = match self {
            Self::Eq | Self::InList => Ordering::is_eq,
            Self::NotEq => Ordering::is_ne,
            Self::Lt => Ordering::is_lt,
            Self::LtEq => Ordering::is_le,
            Self::Gt => Ordering::is_gt,
            Self::GtEq => Ordering::is_ge,
            _ => return self.compute(&Constants { arguments, result, failure_is_null: false }).unwrap_or(Ok(None)),
        };
        let order = |other| values[0].compare(other, arguments[0].ty);
        let found = values[1..].iter().try_fold(false, |found, other| Some(holds(order(*other)?) || found));
        Ok(found.map(Value::Boolean))
    }
}

/// Literals, of which none is NULL.
#[derive(Clone, Copy)]
struct Constants<'a> {
    arguments: &'a [Argument<'a>],
    result: &'a Type,
    failure_is_null: bool,
}

impl Constants<'_> {
    fn make(&self, value: Result<Option<Value>>) -> Result<Option<Value>> {
        value.or_else(|error| if self.failure_is_null { Ok(Some(Value::Null)) } else { Err(error) })
    }
}

/// Each line defines the reader and the result builder for one kind of value.
macro_rules! accessors {
    ($($reader:ident, $maker:ident: $native:ty, $variant:ident($held:ident) => $read:expr, $make:expr;)*) => {$(
        fn $reader(&self, position: usize) -> impl Fn(usize) -> $native {
            let Some(&Value::$variant($held)) = self.arguments[position].literal else { unreachable!("{MISTYPED}") };
            move |_| $read
        }

        fn $maker(&self, mut value: impl FnMut(usize) -> Result<$native>) -> Result<Option<Value>> {
            self.make(value(0).map(|$held| Some(Value::$variant($make))))
        }
    )*};
}

const MISTYPED: &str = "a literal is not of its type";

impl Operands for Constants<'_> {
    type Column = Option<Value>;

    /// Longer text would swell the SQL, so it is left to the run.
    const LONGEST_TEXT: usize = 1000;

    fn count(&self) -> usize {
        self.arguments.len()
    }

    fn ty(&self, position: usize) -> &Type {
        self.arguments[position].ty
    }

    fn result(&self) -> &Type {
        self.result
    }

    fn forgiving(&self) -> Self {
        Self { failure_is_null: true, ..*self }
    }

    fn unchanged(&self) -> Option<Value> {
        self.arguments[0].literal.cloned()
    }

    accessors! {
        booleans, make_booleans: bool, Boolean(value) => value, value;
        integers, make_integers: i64, Integer(value) => value, value;
        reals, make_reals: f32, Float(value) => value as f32, value.into();
        doubles, make_doubles: f64, Float(value) => value, value;
    }

    fn decimals(&self, position: usize) -> impl Fn(usize) -> i128 {
        let Some(&Value::Decimal(number)) = self.arguments[position].literal else { unreachable!("{MISTYPED}") };
        move |_| number.units
    }

    fn instants(&self, position: usize) -> impl Fn(usize) -> i64 {
        let instant = self.arguments[position].literal.and_then(Value::instant).expect(MISTYPED);
        move |_| instant
    }

    fn texts<'s>(&'s self, position: usize) -> impl Fn(usize) -> &'s str {
        let Some(Value::Text(text)) = self.arguments[position].literal else { unreachable!("{MISTYPED}") };
        let text: &'s str = text;
        move |_| text
    }

    fn binaries<'s>(&'s self, position: usize) -> impl Fn(usize) -> &'s [u8] {
        let Some(Value::Binary(bytes)) = self.arguments[position].literal else { unreachable!("{MISTYPED}") };
        let bytes: &'s [u8] = bytes;
        move |_| bytes
    }

    fn make_decimals(&self, value: impl Fn(usize) -> Result<i128>) -> Result<Option<Value>> {
        self.make(value(0).map(|units| Some(Value::Decimal(Decimal { units, scale: self.result.scale() }))))
    }

    fn make_instants(&self, value: impl Fn(usize) -> Result<i64>) -> Result<Option<Value>> {
        let literal = |instant| Value::of_instant(instant, self.result).filter(|_| COMMON_YEARS.contains(&instant));
        self.make(value(0).map(literal))
    }

    fn make_binaries(&self, value: impl Fn(usize) -> Result<Vec<u8>>) -> Result<Option<Value>> {
        self.make(value(0).map(|bytes| Some(Value::Binary(bytes.into()))))
    }

    fn make_texts_or_null(&self, mut write: impl FnMut(usize, &mut String) -> Result<bool>) -> Result<Option<Value>> {
        let mut text = String::new();
        let is_known = write(0, &mut text);
        self.make(is_known.map(|is_known| Some(if is_known { Value::Text(text.into()) } else { Value::Null })))
    }
}
