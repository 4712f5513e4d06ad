//! Arithmetic on decimals of any number of digits, which travel as the text of a `numeric`.

use std::fmt;

use num_bigint::BigInt;
use num_bigint::Sign::{Minus, NoSign, Plus};

use super::{Function, Operands};
use crate::values::{Result, invalid};

#[derive(Clone, Debug, Default)]
pub struct Wide {
    units: BigInt,
    places: u32,
}

fn ten_to(power: u32) -> BigInt {
    BigInt::from(10).pow(power)
}

/// Rounds half away from zero.
fn divide_rounding(dividend: &BigInt, divisor: &BigInt) -> BigInt {
    dividend / divisor + dividend % divisor * 2 / divisor
}

impl Wide {
    pub fn parse(text: &str) -> Result<Self> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let units: BigInt =
            [whole, fraction].concat().parse().or_else(|_| invalid(format!("internal error: {text} is no decimal")))?;
        Ok(Self { units, places: fraction.len() as u32 })
    }

    fn units_with(&self, places: u32) -> BigInt {
        &self.units * ten_to(places - self.places)
    }

    /// Applies an operation to the units of both, with the places of the one that has more.
    fn aligned(&self, other: &Self, operation: fn(BigInt, BigInt) -> BigInt) -> Self {
        let places = self.places.max(other.places);
        Self { units: operation(self.units_with(places), other.units_with(places)), places }
    }

    pub fn plus(&self, other: &Self) -> Self {
        self.aligned(other, |a, b| a + b)
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.aligned(other, |a, b| a - b)
    }

    fn rounded(&self, function: Function, places: i64) -> Self {
        let kept = places.max(0) as u32;
        let Ok(dropped) = u32::try_from(i64::from(self.places) - places) else {
            return Self { units: self.units_with(kept), places: kept };
        };
        let unit = ten_to(dropped);
        let (whole, rest) = (&self.units / &unit, &self.units % &unit);
        let units = match (function, rest.sign()) {
            (Function::Round, _) => divide_rounding(&self.units, &unit),
            (Function::Floor, Minus) => whole - 1,
            (Function::Ceil, Plus) => whole + 1,
            _ => whole,
        };
        Self { units: units * ten_to((-places).max(0) as u32), places: kept }
    }
}

impl fmt::Display for Wide {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = self.places as usize;
        let digits = format!("{:0>1$}", self.units.magnitude().to_string(), places + 1);
        let (whole, fraction) = digits.split_at(digits.len() - places);
        let sign = if self.units.sign() == Minus { "-" } else { "" };
        write!(f, "{sign}{whole}{}{fraction}", if places > 0 { "." } else { "" })
    }
}

/// A quotient has its places as a third operand.
pub(super) fn call<O: Operands>(function: Function, operands: &O) -> Result<O::Column> {
    use Function::*;
    let number = |position, row| Wide::parse(operands.texts(position)(row));
    let divisor = |row| match number(1, row)? {
        zero if zero.units.sign() == NoSign => invalid("division by zero"),
        divisor => Ok(divisor),
    };
    let places = |position| if position < operands.count() { operands.integers(position)(0) } else { 0 };
    operands.make_texts(|row, out| {
        let first = number(0, row)?;
        let result = match function {
            Add => first.plus(&number(1, row)?),
            Subtract => first.minus(&number(1, row)?),
            Multiply => {
                let factor = number(1, row)?;
                Wide { units: first.units * factor.units, places: first.places + factor.places }
            }
            Divide => {
                let (divisor, places) = (divisor(row)?, places(2) as u32);
                let dividend = first.units * ten_to(places + divisor.places);
                Wide { units: divide_rounding(&dividend, &(divisor.units * ten_to(first.places))), places }
            }
            Modulo => first.aligned(&divisor(row)?, |a, b| a % b),
            Negate => Wide { units: -first.units, places: first.places },
            Abs => Wide { units: first.units.magnitude().clone().into(), places: first.places },
            Sign => Wide { units: BigInt::from(first.units.cmp(&BigInt::ZERO) as i8), places: 0 },
            _ => first.rounded(function, places(1)),
        };
        out.push_str(&result.to_string());
        Ok(())
    })
}
