//! Exact numbers: scaled 128-bit integers, and the text of a `numeric`, which may have any number of digits.

use std::fmt;

use arrow::datatypes::i256;
use downdraft_dialects::MAX_PRECISION;

/// PostgreSQL's limits on the digits before and after the point.
const MOST_WHOLE_DIGITS: i32 = 131_072;
const MOST_PLACES: i32 = 16_383;

pub const fn ten_to(power: u8) -> i128 {
    10i128.pow(power as u32)
}

/// The units, if a decimal has room for them.
pub fn fitting(units: i128) -> Option<i128> {
    (units.unsigned_abs() < const { ten_to(MAX_PRECISION).unsigned_abs() }).then_some(units)
}

pub fn multiply(a: i128, b: i128) -> Option<i128> {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => Some(i128::from(a) * i128::from(b)),
        _ => a.checked_mul(b).and_then(fitting),
    }
}

/// Rounds half away from zero.
pub fn divide_rounding(dividend: i128, divisor: i128) -> i128 {
    let (quotient, rest) = (dividend / divisor, (dividend % divisor).unsigned_abs());
    quotient + if rest >= divisor.unsigned_abs() - rest { dividend.signum() * divisor.signum() } else { 0 }
}

/// The rounded quotient of `dividend`, with `shift` zeros after it, and a divisor that is not zero.
pub fn divide_shifted(dividend: i128, shift: u8, divisor: i128) -> Option<i128> {
    if let Some(shifted) = 10i128.checked_pow(shift.into()).and_then(|factor| dividend.checked_mul(factor)) {
        return fitting(divide_rounding(shifted, divisor));
    }
    let shifted = i256::from_i128(dividend.abs()).checked_mul(i256::from_i128(10).checked_pow(shift.into())?)?;
    let size = shifted.checked_add(i256::from_i128(divisor.abs() / 2))?.checked_div(i256::from_i128(divisor.abs()))?;
    fitting(size.to_i128()? * dividend.signum() * divisor.signum())
}

/// From one scale to another, rounding.
pub fn rescaler(from: u8, to: u8) -> impl Fn(i128) -> Option<i128> + Copy {
    let factor = ten_to(from.abs_diff(to));
    move |units| if to >= from { multiply(units, factor) } else { Some(divide_rounding(units, factor)) }
}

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

    /// As PostgreSQL turns a float into an exact number: rounded to so many digits, with no needless zero.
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

    /// Bytes that order as the numbers do. No key begins with another.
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

    #[test]
    fn a_quotient_is_exact_beyond_128_bits() {
        assert_eq!(divide_shifted(-2 * ten_to(37), 10, 3 * ten_to(37)), Some(-6_666_666_667));
        assert_eq!(divide_shifted(ten_to(37), 10, 3), None);
    }
}
