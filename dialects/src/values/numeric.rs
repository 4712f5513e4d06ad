//! The type `numeric`, which may have any number of digits and is held as text.

use std::fmt;

use super::decimal::fitting;

/// PostgreSQL's limits on the digits before and after the point.
const MOST_WHOLE_DIGITS: i32 = 131_072;
const MOST_PLACES: i32 = 16_383;

#[derive(Debug, PartialEq)]
pub enum Numeric {
    /// `0.digits` times ten to the power of `point`. The digits have no zero at either end.
    Finite {
        negative: bool,
        digits: Vec<u8>,
        point: i32,
        places: i32,
    },
    Infinite {
        negative: bool,
    },
    NotANumber,
}

impl Numeric {
    pub fn parse(text: &str) -> Option<Self> {
        let (negative, size) = (text.starts_with('-'), text.strip_prefix(['+', '-']).unwrap_or(text));
        if size.eq_ignore_ascii_case("infinity") || size.eq_ignore_ascii_case("inf") {
            return Some(Self::Infinite { negative });
        }
        if text.eq_ignore_ascii_case("nan") {
            return Some(Self::NotANumber);
        }
        let (mantissa, exponent) = size.split_once(['e', 'E']).unwrap_or((size, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let mut digits = [whole.as_bytes(), fraction.as_bytes()].concat();
        if digits.is_empty() || !digits.iter().all(u8::is_ascii_digit) {
            return None;
        }
        let exponent: i32 = exponent.parse().ok()?;
        let places = i32::try_from(fraction.len()).ok()?.checked_sub(exponent)?.max(0);
        let leading = digits.iter().take_while(|digit| **digit == b'0').count();
        let point = i32::try_from(whole.len() as i64 - leading as i64 + i64::from(exponent)).ok()?;
        digits.drain(..leading);
        while digits.pop_if(|digit| *digit == b'0').is_some() {}
        let (negative, point) = if digits.is_empty() { (false, 0) } else { (negative, point) };
        (point <= MOST_WHOLE_DIGITS && places <= MOST_PLACES).then_some(Self::Finite {
            negative,
            digits,
            point,
            places,
        })
    }

    /// Rounds a float to `significant` digits and drops the zeros at its end, as PostgreSQL does.
    pub fn of_float(value: f64, significant: usize) -> Self {
        let mut number = Self::parse(&format!("{value:.*e}", significant - 1)).unwrap_or(Self::NotANumber);
        if let Self::Finite { digits, point, places, .. } = &mut number {
            *places = (digits.len() as i32 - *point).max(0);
        }
        number
    }

    /// The units of a decimal of that scale, rounded.
    pub fn units(&self, scale: u8) -> Option<i128> {
        let Self::Finite { negative, digits, point, .. } = self else { return None };
        let kept = point + i32::from(scale);
        let push = |units: i128, place| units.checked_mul(10)?.checked_add(digit_at(digits, place).into());
        let size = (0..kept).try_fold(0, push)?.checked_add((digit_at(digits, kept) >= 5).into())?;
        fitting(if *negative { -size } else { size })
    }

    /// A byte key that sorts in numeric order. No key is a prefix of another.
    pub fn key(text: &str) -> Vec<u8> {
        match Self::parse(text) {
            Some(Self::Infinite { negative: true }) => vec![0],
            Some(Self::Finite { digits, .. }) if digits.is_empty() => vec![2],
            Some(Self::Finite { negative, digits, point, .. }) => {
                let (class, flip) = if negative { (1, u8::MAX) } else { (3, 0) };
                let size = (point ^ i32::MIN).to_be_bytes().into_iter().chain(digits).chain([0]);
                [class].into_iter().chain(size.map(|byte| byte ^ flip)).collect()
            }
            Some(Self::Infinite { negative: false }) => vec![4],
            Some(Self::NotANumber) | None => vec![5],
        }
    }
}

fn digit_at(digits: &[u8], place: i32) -> u8 {
    usize::try_from(place).ok().and_then(|place| digits.get(place)).map_or(0, |digit| digit - b'0')
}

impl fmt::Display for Numeric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotANumber => f.write_str("NaN"),
            Self::Infinite { negative } => f.write_str(if *negative { "-Infinity" } else { "Infinity" }),
            Self::Finite { negative, digits, point, places } => {
                f.write_str(if *negative { "-" } else { "" })?;
                ((point - 1).min(0)..point + places).try_for_each(|place| {
                    write!(f, "{}{}", if place == *point { "." } else { "" }, digit_at(digits, place))
                })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_order_as_numbers_do() {
        let rising =
            ["-Infinity", "-100", "-12.51", "-12.5", "-0.001", "0", "0.001", "0.1", "1", "1.01", "1e40", "inf", "NaN"];
        assert!(rising.map(Numeric::key).is_sorted_by(|a, b| a < b));
        assert_eq!(["1.50", "-0.0"].map(Numeric::key), ["15e-1", "0"].map(Numeric::key));
    }

    #[test]
    fn text_keeps_its_places() {
        let spelled =
            ["+01.50", ".05", "-1.5e3", "-0.00", "12e-4"].map(|text| Numeric::parse(text).unwrap().to_string());
        assert_eq!(spelled, ["1.50", "0.05", "-1500", "0.00", "0.0012"]);
    }
}
