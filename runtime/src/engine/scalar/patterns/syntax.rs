//! PostgreSQL's regular expressions in the syntax of the Rust crates.

use std::str::Chars;

/// PostgreSQL's classes follow Unicode, but for digits. The crates' follow ASCII.
const CLASSES: [(&str, &str); 5] = [
    ("[:alpha:]", r"\p{Alphabetic}"),
    ("[:alnum:]", r"\p{Alphabetic}0-9"),
    ("[:upper:]", r"\p{Uppercase}\p{Lt}"),
    ("[:lower:]", r"\p{Lowercase}ǅǈǋǲ"),
    ("[:space:]", r"\s"),
];

const LOOK_AROUNDS: [&str; 4] = ["?=", "?!", "?<=", "?<!"];

/// A whole pattern has that of its first quantifier, and alternatives prefer the longest match.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Preference {
    #[default]
    Longest,
    Shortest,
}

#[derive(Default)]
pub struct Translation {
    pub text: String,
    pub preference: Preference,
    /// It has a look-around or a back reference.
    pub backtracks: bool,
    /// The places in `text` of each `?` that makes a quantifier lazy.
    pub lazy_marks: Vec<usize>,
}

impl Translation {
    pub fn new(source: &str, ignores_case: bool) -> Self {
        let out = Self { text: format!("(?s{})", if ignores_case { "i" } else { "" }), ..Self::default() };
        let mut reader = Reader { rest: source.chars(), ignores_case, out, group: Group::default(), outer: Vec::new() };
        while let Some(character) = reader.rest.next() {
            reader.token(character);
        }
        Self { preference: reader.group.preference().unwrap_or_default(), ..reader.out }
    }

    pub fn all_greedy(&self) -> String {
        let kept = self.text.char_indices().filter(|(place, _)| !self.lazy_marks.contains(place));
        kept.map(|(_, character)| character).collect()
    }
}

/// What has been read of the pattern, or of one pair of parentheses.
#[derive(Default)]
struct Group {
    is_in_look_around: bool,
    /// No later atom changes this.
    settled: Option<Preference>,
    /// A quantifier may still change this.
    last_atom: Option<Preference>,
}

impl Group {
    fn preference(&self) -> Option<Preference> {
        self.settled.or(self.last_atom).filter(|_| !self.is_in_look_around)
    }
}

struct Reader<'a> {
    rest: Chars<'a>,
    ignores_case: bool,
    out: Translation,
    group: Group,
    outer: Vec<Group>,
}

impl Reader<'_> {
    /// Passes `prefix` on, if it comes next.
    fn copy(&mut self, prefix: &str) -> bool {
        let Some(after) = self.rest.as_str().strip_prefix(prefix) else { return false };
        self.rest = after.chars();
        self.out.text.push_str(prefix);
        true
    }

    fn token(&mut self, character: char) {
        let is_bound = character == '{' && self.rest.as_str().starts_with(|next: char| next.is_ascii_digit());
        if is_bound || matches!(character, '*' | '+' | '?') {
            return self.quantifier(character);
        }
        self.group.settled = self.group.settled.or(self.group.last_atom.take());
        match character {
            '\\' if self.rest.as_str().starts_with(|next| matches!(next, '1'..='9')) => {
                self.out.backtracks = true;
                self.out.text.push('\\');
            }
            '\\' => self.escape(),
            '[' => self.brackets(),
            '(' => self.open(),
            ')' => self.close(),
            '|' => {
                self.group.settled = Some(Preference::Longest);
                self.out.text.push('|');
            }
            '{' => self.out.text.push_str(r"\{"),
            _ => self.out.text.push(character),
        }
    }

    fn quantifier(&mut self, first: char) {
        self.out.text.push(first);
        let rest = self.rest.as_str();
        let bounds = rest.split_inclusive('}').next().filter(|_| first == '{').unwrap_or_default();
        self.copy(bounds);
        let is_lazy = self.copy("?");
        self.out.lazy_marks.extend(is_lazy.then_some(self.out.text.len() - 1));
        self.group.last_atom = match bounds {
            "0}" | "0,0}" => None,
            _ if first == '{' && !bounds.contains(',') => self.group.last_atom,
            _ => Some(if is_lazy { Preference::Shortest } else { Preference::Longest }),
        };
    }

    fn open(&mut self) {
        self.out.text.push('(');
        let looks_around = LOOK_AROUNDS.iter().any(|kind| self.copy(kind));
        self.out.backtracks |= looks_around;
        // Parentheses in a look-around capture nothing, and so have no number.
        if !looks_around && !self.copy("?") && self.group.is_in_look_around {
            self.out.text.push_str("?:");
        }
        let inner = Group { is_in_look_around: looks_around || self.group.is_in_look_around, ..Group::default() };
        self.outer.push(std::mem::replace(&mut self.group, inner));
    }

    fn close(&mut self) {
        self.out.text.push(')');
        if let Some(outer) = self.outer.pop() {
            self.group = Group { last_atom: self.group.preference(), ..outer };
        }
    }

    fn escape(&mut self) {
        let out = &mut self.out.text;
        match self.rest.next() {
            Some('d') => out.push_str("[0-9]"),
            Some('D') => out.push_str("[^0-9]"),
            Some('y') => out.push_str(r"\b"),
            Some('Y') => out.push_str(r"\B"),
            Some('m') => out.push_str(r"\b{start}"),
            Some('M') => out.push_str(r"\b{end}"),
            Some('Z') => out.push_str(r"\z"),
            Some('b') => out.push_str(r"\x08"),
            Some('B') => out.push_str(r"\\"),
            Some(other) if !other.is_ascii_alphanumeric() => out.push_str(&regex::escape(&other.to_string())),
            other => out.extend(['\\'].into_iter().chain(other)),
        }
    }

    fn brackets(&mut self) {
        self.out.text.push('[');
        self.copy("^");
        let members = self.out.text.len();
        while let Some(character) = self.rest.next() {
            let class = self.rest.as_str().strip_prefix(':').and_then(|class| class.split_once(":]"));
            match (character, class) {
                ('\\', _) => self.escape(),
                ('[', Some((name, after))) => {
                    let name = if self.ignores_case && matches!(name, "upper" | "lower") { "alpha" } else { name };
                    let class = format!("[:{name}:]");
                    let known = CLASSES.iter().find(|(own, _)| *own == class);
                    self.out.text.push_str(known.map_or(&class, |(_, spelled)| spelled));
                    self.rest = after.chars();
                }
                (']', _) if self.out.text.len() > members => return self.out.text.push(']'),
                ('[' | ']' | '&' | '~', _) => self.out.text.extend(['\\', character]),
                _ => self.out.text.push(character),
            }
        }
    }
}
