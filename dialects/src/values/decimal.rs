//! Decimals, which are scaled 128-bit integers.

use std::fmt;

use ethnum::I256;

use super::Numeric;
use crate::MAX_PRECISION;

/// An exact number, `units / 10^scale`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Decimal {
    pub units: i128,
    pub scale: u8,
}

impl Decimal {
    /// Reads `-12.50` or `1.5e3`, keeping the scale as written.
    pub fn parse(text: &str) -> Option<Self> {
        Self::parse_short(text.as_bytes(), Some(b'.')).or_else(|| {
            let number = Numeric::parse(text)?;
            let Numeric::Finite { places, .. } = number else { return None };
            let scale = u8::try_from(places).ok().filter(|scale| *scale <= MAX_PRECISION)?;
            Some(Self { units: number.units(scale)?, scale })
        })
    }

    /// Reads the common case without allocating: a minus sign, up to 18 digits, and a decimal mark before the last.
    #[inline]
    pub fn parse_short(text: &[u8], mut mark: Option<u8>) -> Option<Self> {
        let digits = text.strip_prefix(b"-").unwrap_or(text);
        if digits.len() > 18 || !digits.last()?.is_ascii_digit() {
            return None;
        }
        let (mut units, mut scale) = (0i64, 0);
        for (position, byte) in digits.iter().enumerate() {
            if byte.is_ascii_digit() {
                units = units * 10 + i64::from(byte - b'0');
            } else if mark.take() == Some(*byte) {
                scale = (digits.len() - position - 1) as u8;
            } else {
                return None;
            }
        }
        Some(Self { units: if digits.len() < text.len() { -units } else { units }.into(), scale })
    }

    /// The digits that it takes to hold this number.
    pub fn precision(self) -> u8 {
        (self.units.unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1).max(self.scale)
    }

    /// Rounds half away from zero. Gives `None` on overflow.
    pub fn rescale(self, scale: u8) -> Option<Self> {
        let factor = 10i128.checked_pow(scale.abs_diff(self.scale).into())?;
        let units =
            if scale >= self.scale { multiply(self.units, factor)? } else { divide_rounding(self.units, factor) };
        Some(Self { units, scale })
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scale = usize::from(self.scale);
        let digits = format!("{:0>width$}", self.units.unsigned_abs(), width = scale + 1);
        let (whole, fraction) = digits.split_at(digits.len() - scale);
        write!(f, "{}{whole}{}{fraction}", if self.units < 0 { "-" } else { "" }, if scale > 0 { "." } else { "" })
    }
}

#[inline]
pub const fn ten_to(power: u8) -> i128 {
    10i128.pow(power as u32)
}

/// The units, if a decimal has room for them.
#[inline]
pub fn fitting(units: i128) -> Option<i128> {
    (units.unsigned_abs() < const { ten_to(MAX_PRECISION).unsigned_abs() }).then_some(units)
}

#[inline]
pub fn multiply(a: i128, b: i128) -> Option<i128> {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => Some(i128::from(a) * i128::from(b)),
        _ => a.checked_mul(b).and_then(fitting),
    }
}

/// Rounds half away from zero.
#[inline]
pub fn divide_rounding(dividend: i128, divisor: i128) -> i128 {
    let (quotient, rest) = (dividend / divisor, (dividend % divisor).unsigned_abs());
    quotient + if rest >= divisor.unsigned_abs() - rest { dividend.signum() * divisor.signum() } else { 0 }
}

/// The rounded quotient of `dividend`, with `shift` zeros after it, and a divisor that is not zero.
pub fn divide_shifted(dividend: i128, shift: u8, divisor: i128) -> Option<i128> {
    if let Some(shifted) = 10i128.checked_pow(shift.into()).and_then(|factor| dividend.checked_mul(factor)) {
        return fitting(divide_rounding(shifted, divisor));
    }
    let shifted = I256::new(dividend.abs()).checked_mul(I256::new(10).checked_pow(shift.into())?)?;
    let size = shifted.checked_add(I256::new(divisor.abs() / 2))?.checked_div(I256::new(divisor.abs()))?;
    fitting(i128::try_from(size).ok()? * dividend.signum() * divisor.signum())
}

/// [`Decimal::rescale`] for many numbers of one scale.
pub fn rescaler(from: u8, to: u8) -> impl Fn(i128) -> Option<i128> + Copy {
    let factor = ten_to(from.abs_diff(to));
    move |units| if to >= from { multiply(units, factor) } else { Some(divide_rounding(units, factor)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quotient_is_exact_beyond_128_bits() {
        assert_eq!(divide_shifted(-2 * ten_to(37), 10, 3 * ten_to(37)), Some(-6_666_666_667));
        assert_eq!(divide_shifted(ten_to(37), 10, 3), None);
    }
}
