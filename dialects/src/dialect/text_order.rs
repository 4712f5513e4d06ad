//! Bounds in an index's collation that enclose a range of text, where the range goes by code points.

/// How far a collation agrees with the order of code points.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TextOrder {
    CodePoints,
    /// In ASCII, except that trailing spaces may be ignored. Then `'a\t'` comes before `'a'`.
    Padded,
    /// As [`Self::Padded`] up to the digit 9, which all later characters follow. Letters are as in [`Self::Alphabet`].
    Folded,
    /// The digits come in order, and then the letters from a to z.
    Alphabet,
    /// The digits come in order. A language may sort letters in pairs, as Czech does `ch`.
    Digits,
}

impl TextOrder {
    /// An inclusive lower and an exclusive upper bound, for the texts from `low` to those that start with `high`.
    pub fn bounds(self, low: Option<&str>, high: Option<&str>) -> [Option<String>; 2] {
        let has_letters = |text: &str| text.chars().any(|character| character > '9');
        match (self, low.zip(high)) {
            (Self::CodePoints, _) => [
                low.filter(|low| !low.is_empty()).map(str::to_owned),
                high.and_then(|high| stepped(high, |last| (last..=char::MAX).nth(1))),
            ],
            (Self::Padded, _) => after_common_start(low, high),
            (Self::Folded, Some((low, high))) if has_letters(low) || has_letters(high) => self.shared(low, high),
            (Self::Folded, _) => padded(low, high, '9'),
            (_, Some((low, high))) => self.shared(low, high),
            (_, None) => [None, None],
        }
    }

    /// All texts in the range start as both ends do. Their next character is between those of the ends.
    fn shared(self, low: &str, high: &str) -> [Option<String>; 2] {
        let common = common_start(low, high).len();
        let class = |text: &str| match text[common..].chars().next() {
            Some('0'..='9') => Some('0'),
            Some('a'..='z') => Some('a'),
            Some('A'..='Z') => Some('A'),
            _ => None,
        };
        let end = common + usize::from(class(low).is_some() && class(low) == class(high));
        let knows_letters = self != Self::Digits;
        let before = |character| match character {
            '0' => Some(' '),
            '1'..='9' => Some(shifted(character, -1)),
            'a' | 'A' if knows_letters => Some('9'),
            'b'..='z' | 'B'..='Z' if knows_letters => Some(shifted(character, -1)),
            _ => None,
        };
        let after = |character| match character {
            '0'..='8' => Some(shifted(character, 1)),
            '9' if knows_letters => Some('A'),
            'a'..='y' | 'A'..='Y' if knows_letters => Some(shifted(character, 1)),
            _ => None,
        };
        [stepped(&low[..end], before), stepped(&high[..end], after)]
    }
}

fn common_start<'a>(low: &'a str, high: &str) -> &'a str {
    &low[..low.chars().zip(high.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()]
}

/// The order of a character outside ASCII does not matter where all texts in the range have it.
fn after_common_start(low: Option<&str>, high: Option<&str>) -> [Option<String>; 2] {
    const LAST: char = '}';
    let common = low.zip(high).map_or("", |(low, high)| common_start(low, high));
    let start = common.trim_end_matches(|character| (' '..=LAST).contains(&character));
    let [near_low, near_high] = padded(low.map(|low| &low[start.len()..]), high.map(|high| &high[start.len()..]), LAST);
    let [far_low, far_high] = padded(low, high, LAST);
    [(near_low, far_low), (near_high, far_high)].map(|(near, far)| near.map(|rest| format!("{start}{rest}")).or(far))
}

/// Goes by the start of each end, as far as its characters are from the space to `last`.
fn padded(low: Option<&str>, high: Option<&str>, last: char) -> [Option<String>; 2] {
    let bound = |text: &str, step: i8| {
        let start = text.split(|character: char| !(' '..=last).contains(&character)).next()?;
        stepped(start.trim_end_matches(' '), |character| Some(shifted(character, step)))
    };
    [low.and_then(|low| bound(low, -1)), high.and_then(|high| bound(high, 1))]
}

/// The text up to the last character that `step` has a neighbour for, with that neighbour in its place.
fn stepped(text: &str, step: impl Fn(char) -> Option<char>) -> Option<String> {
    text.char_indices()
        .rev()
        .find_map(|(position, character)| Some(format!("{}{}", &text[..position], step(character)?)))
}

fn shifted(ascii: char, step: i8) -> char {
    char::from((ascii as u8).wrapping_add_signed(step))
}

/// The text that all matches of a LIKE pattern start with.
pub(crate) fn like_prefix(pattern: &str) -> String {
    let (mut prefix, mut characters) = (String::new(), pattern.chars());
    while let Some(character) = characters.next().filter(|character| !matches!(character, '%' | '_')) {
        prefix.extend(if character == '\\' { characters.next() } else { Some(character) });
    }
    prefix
}
