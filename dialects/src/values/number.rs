//! Numbers as people write them in files, such as `1.234,50-`.

use super::{Decimal, Misfit, Numeric};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
}

/// A number with up to this many digits is unchanged by a conversion to a double and back.
pub const DOUBLE_DIGITS: u8 = 15;

const GROUP_SEPARATORS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '\u{2019}'];

/// A number in the standard spelling, such as `-1234.50` or `1.5e-7`.
pub struct Number {
    pub plain: String,
    /// The decimal mark that the text implies. `None` if the mark does not matter.
    pub mark: Option<DecimalMark>,
}

/// The fast path. It rejects numbers with a leading zero, which may be codes.
#[inline]
pub fn simple(text: &str, mark: Option<DecimalMark>) -> Option<Decimal> {
    match text.as_bytes() {
        [b'0', b'0'..=b'9', ..] | [b'-', b'0', b'0'..=b'9', ..] => None,
        bytes => Decimal::parse_short(bytes, mark.map(|mark| symbol(mark) as u8)),
    }
}

impl Number {
    pub fn read(text: &str, mark: Option<DecimalMark>) -> Result<Self, Misfit> {
        let by = |mark| standard_spelling(text, mark).map(|plain| Self { plain, mark: Some(mark) });
        if let Some(mark) = mark {
            return by(mark).ok_or(Misfit::Unreadable);
        }
        match (by(DecimalMark::Point), by(DecimalMark::Comma)) {
            (Some(point), Some(comma)) if point.plain == comma.plain => Ok(Self { mark: None, ..point }),
            (Some(_), Some(_)) => Err(Misfit::DoubtfulMark),
            (point, comma) => point.or(comma).ok_or(Misfit::Unreadable),
        }
    }

    pub fn has_exponent(&self) -> bool {
        self.plain.contains('e')
    }

    pub fn exact(&self) -> Option<Decimal> {
        Decimal::parse(&self.plain)
    }

    pub fn rounded(&self, scale: u8) -> Option<Decimal> {
        Some(Decimal { units: Numeric::parse(&self.plain)?.units(scale)?, scale })
    }

    /// Whether the number is unchanged by a round trip through a double.
    pub fn survives_as_double(&self) -> bool {
        let digits = |text: &str| {
            let mantissa = text.split('e').next().unwrap_or(text);
            mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
        };
        self.plain.parse::<f64>().is_ok_and(|double| digits(&format!("{double:e}")) == digits(&self.plain))
    }
}

/// Whether text that reads as a number is more likely a code, which would lose something as a number: `01067`,
/// `+4930123`, `12E3`, `10.200.100.101`.
pub fn looks_like_code(text: &str) -> bool {
    let unsigned = text.trim_start_matches(['-', '\u{2212}', '(']);
    let is_address = || text.split('.').count() == 4 && text.split('.').all(|part| part.parse::<u8>().is_ok());
    let has_bare_exponent = || text.contains(['e', 'E']) && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
    matches!(unsigned.as_bytes(), [b'0', b'0'..=b'9', ..] | [b'+', ..]) || is_address() || has_bare_exponent()
}

fn symbol(mark: DecimalMark) -> char {
    match mark {
        DecimalMark::Point => '.',
        DecimalMark::Comma => ',',
    }
}

fn standard_spelling(text: &str, mark: DecimalMark) -> Option<String> {
    let negative = (text.strip_prefix(['-', '\u{2212}']))
        .or_else(|| text.strip_suffix('-'))
        .or_else(|| text.strip_prefix('(')?.strip_suffix(')'));
    let unsigned = negative.or_else(|| text.strip_prefix('+')).unwrap_or(text);
    let (mantissa, exponent) = match unsigned.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, Some(exponent.parse::<i16>().ok()?)),
        None => (unsigned, None),
    };
    let (whole, fraction) = mantissa.split_once(symbol(mark)).unwrap_or((mantissa, ""));
    if !all_digits(fraction) || (whole.is_empty() && fraction.is_empty()) {
        return None;
    }
    let mut plain = String::from(if negative.is_some() { "-" } else { "" });
    match whole.chars().find(|letter| !letter.is_ascii_digit()) {
        None => plain.push_str(if whole.is_empty() { "0" } else { whole }),
        Some(separator) if is_grouped(whole, separator) => plain.extend(whole.split(separator)),
        Some(_) => return None,
    }
    if !fraction.is_empty() {
        plain.extend([".", fraction]);
    }
    plain.extend(exponent.map(|exponent| format!("e{exponent}")));
    Some(plain)
}

fn is_grouped(whole: &str, separator: char) -> bool {
    let mut groups = whole.split(separator);
    (matches!(separator, '.' | ',') || GROUP_SEPARATORS.contains(&separator))
        && groups
            .next()
            .is_some_and(|first| matches!(first.len(), 1..=3) && !first.starts_with('0') && all_digits(first))
        && groups.all(|group| group.len() == 3 && all_digits(group))
}

fn all_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String, Misfit> {
        Number::read(text, None).map(|number| number.plain)
    }

    #[test]
    fn reads_what_leaves_no_doubt() {
        for text in ["-1234.5", "-1,234.5", "1.234,5-", "(1 234,5)", "\u{2212}1'234.5"] {
            assert_eq!(read(text).as_deref(), Ok("-1234.5"), "{text}");
        }
        assert_eq!(read("0,123").as_deref(), Ok("0.123"));
        assert_eq!(read("1,5E+03").as_deref(), Ok("1.5e3"));
    }

    #[test]
    fn guesses_nothing() {
        assert_eq!(read("1.234"), Err(Misfit::DoubtfulMark));
        for text in ["", "-", ".", "1,23,4", "12 34", "1.2.3", "--1", "1e", "12 EUR"] {
            assert_eq!(read(text), Err(Misfit::Unreadable), "{text}");
        }
    }

    #[test]
    fn the_fast_way_agrees_with_the_general_one() {
        for text in ["0", "-7", "12.50", "-0.05", ".5", "999999999999999999"] {
            let mark = Some(DecimalMark::Point);
            assert_eq!(simple(text, mark), Number::read(text, mark).unwrap().exact(), "{text}");
        }
    }
}
