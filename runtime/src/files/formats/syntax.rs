//! How delimited text marks its fields. The reader and the writer share it.

use downdraft_compiler::catalog::Quote;

use crate::files::infer::is_value;

/// The delimiters that a file may have without saying so.
pub const USUAL_DELIMITERS: [char; 4] = ['\t', ',', ';', '|'];

/// The letters that MySQL or PostgreSQL write after an escape, and what each stands for.
const ESCAPED: [(char, char); 8] =
    [('n', '\n'), ('r', '\r'), ('t', '\t'), ('0', '\0'), ('b', '\x08'), ('f', '\x0c'), ('v', '\x0b'), ('Z', '\x1a')];

#[derive(Clone)]
pub struct Syntax {
    pub delimiter: String,
    pub quote: Option<char>,
    /// The flow does not say whether the file has quoting.
    pub is_quote_presumed: bool,
    pub escape: Option<char>,
    /// A carriage return ends a line even without a line feed.
    pub lone_return_ends_line: bool,
    pub spacing: Spacing,
    pub empty_rows: Option<EmptyRows>,
    pub seen: Seen,
}

/// Which spaces are no part of a field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spacing {
    None,
    AfterDelimiter,
    /// Columns are padded to line up, as in SAP's lists.
    Around,
}

/// The rows of empty fields that are data.
#[derive(Clone, Copy)]
pub struct EmptyRows {
    pub after_line: u64,
    pub width: usize,
}

/// What the fields that begin with a quote have shown so far.
#[derive(Clone, Copy, Default)]
pub struct Seen {
    pub quoted: bool,
    pub stray: bool,
}

impl Syntax {
    pub fn new(delimiter: &str, quote: Option<Quote>, escape: Option<char>) -> Self {
        // Neither MySQL nor PostgreSQL quotes its tab-separated text.
        let usual = if escape.is_some() && delimiter == "\t" { Quote::Never } else { Quote::USUAL };
        Self {
            delimiter: delimiter.to_owned(),
            quote: quote.unwrap_or(usual).mark(),
            is_quote_presumed: quote.is_none(),
            escape,
            lone_return_ends_line: escape.is_none(),
            spacing: Spacing::None,
            empty_rows: None,
            seen: Seen::default(),
        }
    }

    /// With an escape and no quotes, as in a database's dump, an empty field is empty text.
    pub fn is_dump(&self) -> bool {
        self.escape.is_some() && self.quote.is_none()
    }

    /// Whether a row with one quoted field of several lines could as well be several rows with two stray quotes.
    pub fn may_be_several_rows(&self, raw: &str, width: usize) -> bool {
        let lines = || raw.split(['\n', '\r']).filter(|line| !line.is_empty());
        let has_one_pair = self.quote.is_some_and(|quote| raw.matches(quote).count() == 2);
        let fits = |line: &str| line.split(self.delimiter.as_str()).count() == width;
        if !(self.is_quote_presumed && has_one_pair && width > 1 && lines().count() > 1 && lines().all(fits)) {
            return false;
        }
        // An address may well have a comma in each line, so there a column of numbers or dates must line up too.
        let mut lines_up = vec![true; width];
        for line in lines() {
            lines_up
                .iter_mut()
                .zip(line.split(self.delimiter.as_str()))
                .for_each(|(all, field)| *all &= is_value(field));
        }
        self.delimiter != "," || lines_up.contains(&true)
    }

    /// Resolves a field's escapes, and in a quoted field its doubled quotes.
    pub fn unescaped(&self, text: &str, is_quoted: bool) -> Result<String, String> {
        let (mut letters, mut out) = (text.chars(), String::with_capacity(text.len()));
        while let Some(letter) = letters.next() {
            if Some(letter) != self.escape {
                out.push(letter);
                if is_quoted && Some(letter) == self.quote {
                    letters.next();
                }
                continue;
            }
            let next = letters.next();
            let known = ESCAPED.iter().find(|(name, _)| Some(*name) == next).map(|(_, meant)| *meant);
            out.push(known.or(next.filter(|next| !next.is_ascii_alphanumeric())).ok_or_else(|| {
                let written: String = [letter].into_iter().chain(next).collect();
                format!("`{written}` is no escape that is known; if `{letter}` is ordinary text here, remove `escape`")
            })?);
        }
        Ok(out)
    }
}
