//! The binary form of `numeric`: a count of digits, the weight of the first, a sign, a scale, and digits in base
//! 10,000.

use downdraft_dialects::Decimal;

const NEGATIVE: u16 = 0x4000;
const SPECIALS: [(u16, &[u8]); 3] = [(0xC000, b"NaN"), (0xD000, b"Infinity"), (0xF000, b"-Infinity")];
const MOST_SCALE: usize = 0x3FFF;

pub struct Numeric<'a> {
    weight: i32,
    sign: u16,
    scale: u16,
    digits: &'a [[u8; 2]],
}

impl<'a> Numeric<'a> {
    #[inline]
    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        let ([_count, weight, sign, scale], digits) = bytes.as_chunks::<2>().0.split_first_chunk()?;
        let (sign, scale) = (u16::from_be_bytes(*sign), u16::from_be_bytes(*scale));
        Some(Self { weight: i16::from_be_bytes(*weight).into(), sign, scale, digits })
    }

    /// The number, if it has at most 16 digits. Longer ones go by their text.
    #[inline]
    pub fn short(&self) -> Option<Decimal> {
        if self.digits.len() > 4 || self.sign > NEGATIVE || self.scale > 18 {
            return None;
        }
        let all = self.digits.iter().fold(0i64, |all, digit| all * 10_000 + i64::from(u16::from_be_bytes(*digit)));
        let shift = (self.weight + 1 - self.digits.len() as i32) * 4 + i32::from(self.scale);
        let units = match shift {
            0.. => all.checked_mul(10i64.checked_pow(shift as u32)?)?,
            -1 => all / 10,
            -2 => all / 100,
            -3 => all / 1000,
            _ => return None,
        };
        Some(Decimal { units: if self.sign == NEGATIVE { -units } else { units }.into(), scale: self.scale as u8 })
    }

    pub fn write_text(&self, out: &mut Vec<u8>) {
        if let Some((_, name)) = SPECIALS.iter().find(|(sign, _)| *sign == self.sign) {
            return out.extend_from_slice(name);
        }
        if self.sign == NEGATIVE {
            out.push(b'-');
        }
        let group = |weight: i32| {
            let digit = usize::try_from(self.weight - weight).ok().and_then(|position| self.digits.get(position));
            let digit = digit.map_or(0, |digit| u16::from_be_bytes(*digit));
            [1000, 100, 10, 1].map(|power| b'0' + (digit / power % 10) as u8)
        };
        let start = out.len();
        out.extend((0..=self.weight).rev().flat_map(group).skip_while(|digit| *digit == b'0'));
        if out.len() == start {
            out.push(b'0');
        }
        if self.scale > 0 {
            out.push(b'.');
            out.extend((1..).flat_map(|place| group(-place)).take(self.scale.into()));
        }
    }
}

fn write_header(count: usize, weight: i16, sign: u16, scale: u16, out: &mut Vec<u8>) {
    let [a, b, c, d] = [count as u16, weight as u16, sign, scale].map(u16::to_be_bytes);
    out.extend_from_slice([a, b, c, d].as_flattened());
}

#[inline]
pub fn write_decimal(number: Decimal, out: &mut Vec<u8>) {
    let fraction_groups = number.scale.div_ceil(4);
    let padding = [1, 10, 100, 1000][usize::from(fraction_groups * 4 - number.scale)];
    let Some(mut rest) = u64::try_from(number.units.unsigned_abs()).ok().and_then(|units| units.checked_mul(padding))
    else {
        write_spelled(number.to_string().as_bytes(), out).expect("a decimal is spelled as a numeric");
        return;
    };
    let mut digits = [[0; 2]; 5];
    let mut first = digits.len();
    while rest > 0 {
        first -= 1;
        digits[first] = ((rest % 10_000) as u16).to_be_bytes();
        rest /= 10_000;
    }
    let count = digits.len() - first;
    let sign = if number.units < 0 { NEGATIVE } else { 0 };
    write_header(count, count as i16 - 1 - i16::from(fraction_groups), sign, number.scale.into(), out);
    out.extend_from_slice(digits[first..].as_flattened());
}

/// Takes what [`Numeric::write_text`] gives. The server drops zeros at either end.
pub fn write_spelled(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    if let Some((sign, _)) = SPECIALS.iter().find(|(_, name)| *name == text) {
        write_header(0, 0, *sign, 0, out);
        return Some(());
    }
    let (sign, unsigned) = text.strip_prefix(b"-").map_or((0, text), |rest| (NEGATIVE, rest));
    let mut parts = unsigned.splitn(2, |byte| *byte == b'.');
    let (whole, fraction) = (parts.next()?, parts.next().unwrap_or_default());
    if fraction.len() > MOST_SCALE || !whole.iter().chain(fraction).all(u8::is_ascii_digit) {
        return None;
    }
    let (whole_groups, fraction_groups) = (whole.len().div_ceil(4), fraction.len().div_ceil(4));
    let weight = i16::try_from(whole_groups as i64 - 1).ok()?;
    write_header(whole_groups + fraction_groups, weight, sign, fraction.len() as u16, out);
    let value = |digits: &[u8]| digits.iter().fold(0u16, |value, digit| value * 10 + u16::from(digit - b'0'));
    out.extend(whole.rchunks(4).rev().flat_map(|digits| value(digits).to_be_bytes()));
    out.extend(
        fraction.chunks(4).flat_map(|digits| (value(digits) * 10u16.pow(4 - digits.len() as u32)).to_be_bytes()),
    );
    Some(())
}
