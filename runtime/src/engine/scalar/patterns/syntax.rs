//! Reads a regular expression in PostgreSQL's syntax.

use std::str::Chars;

use downdraft_dialects::values::text::{lower, upper};

use super::matcher::MatchResult;
use super::tree::{Atom, Branches, Piece, Preference};

// Character classes of glibc's `C.utf8`, without their brackets. They exclude non-breaking spaces.
const SPACE: &str = r"\t-\r\x20\x{1680}\x{2000}-\x{2006}\x{2008}-\x{200a}\x{2028}\x{2029}\x{205f}\x{3000}";
const ALPHANUMERIC: &str = r"\p{Alphabetic}\p{Nd}";
pub const WORD: &str = r"\p{Alphabetic}\p{Nd}_";

const DEEPEST: usize = 100;
const LARGEST_BOUND: u32 = 255;

/// How the ends of words are found.
#[derive(Clone, Copy, PartialEq)]
pub enum Words {
    /// By the crates' own test, which also takes accents and joiners for parts of a word.
    Quickly,
    Exactly,
}

pub struct Syntax {
    pub branches: Branches,
    pub groups: usize,
    pub ignores_case: bool,
    pub finds_words: bool,
}

impl Syntax {
    pub fn read(source: &str, ignores_case: bool, words: Words) -> MatchResult<Self> {
        let options = Options { ignores_case, ..Options::default() };
        let (open, finds_words) = (Vec::new(), false);
        let mut reader = Reader { rest: source.chars(), options, words, groups: 0, open, finds_words };
        reader.options()?;
        let branches = reader.branches()?;
        if reader.eat(")") {
            return Err("parentheses () not balanced".into());
        }
        let Reader { groups, options, finds_words, .. } = reader;
        Ok(Self { branches, groups, ignores_case: options.ignores_case, finds_words })
    }
}

#[derive(Default)]
struct Options {
    ignores_case: bool,
    is_literal: bool,
    /// White space and comments are passed over.
    is_expanded: bool,
    /// `.` and `[^a]` match no line break.
    stays_in_line: bool,
    anchors_lines: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Parentheses {
    Capturing(usize),
    Plain,
    LookAround,
}

enum Member {
    Character(char),
    /// As the inside of brackets.
    Class(String),
}

struct Reader<'a> {
    rest: Chars<'a>,
    options: Options,
    words: Words,
    groups: usize,
    open: Vec<Parentheses>,
    finds_words: bool,
}

fn spelled(character: char) -> String {
    if character.is_ascii_alphanumeric() { character.into() } else { format!(r"\x{{{:x}}}", u32::from(character)) }
}

impl<'a> Reader<'a> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.as_str().strip_prefix(prefix).map(|after| self.rest = after.chars()).is_some()
    }

    fn is_next(&self, test: impl Fn(char) -> bool) -> bool {
        self.rest.as_str().starts_with(test)
    }

    /// Takes the text before `end`, and `end` too.
    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (before, after) = self.rest.as_str().split_once(end)?;
        self.rest = after.chars();
        Some(before)
    }

    fn number(&mut self, radix: u32, most_digits: usize) -> Option<u32> {
        let length = self.rest.clone().take(most_digits).take_while(|digit| digit.is_digit(radix)).count();
        let (digits, after) = self.rest.as_str().split_at(length);
        self.rest = after.chars();
        u32::from_str_radix(digits, radix).ok()
    }

    fn options(&mut self) -> MatchResult<()> {
        self.options.is_literal = self.eat("***=");
        if self.options.is_literal {
            return Ok(());
        }
        self.eat("***:");
        if !self.rest.as_str().strip_prefix("(?").is_some_and(|after| after.starts_with(char::is_alphabetic)) {
            return Ok(());
        }
        for letter in self.until(")").ok_or("invalid embedded option")?[2..].chars() {
            let options = &mut self.options;
            match letter {
                'i' | 'c' => options.ignores_case = letter == 'i',
                'x' | 't' => options.is_expanded = letter == 'x',
                'q' => options.is_literal = true,
                'n' | 'm' | 'p' | 'w' | 's' => {
                    (options.stays_in_line, options.anchors_lines) = ("nmp".contains(letter), "nmw".contains(letter));
                }
                _ => return Err(format!("the engine has no embedded option `{letter}`")),
            }
        }
        Ok(())
    }

    fn skip_comments(&mut self) {
        loop {
            let is_expanded = self.options.is_expanded;
            let end = match () {
                () if self.eat("(?#") => ")",
                () if is_expanded && self.eat("#") => "\n",
                () if is_expanded && self.is_next(char::is_whitespace) => {
                    self.rest.next();
                    continue;
                }
                () => return,
            };
            if self.until(end).is_none() {
                self.rest = "".chars();
            }
        }
    }

    /// Up to the end, or to a closing parenthesis.
    fn branches(&mut self) -> MatchResult<Branches> {
        if self.options.is_literal {
            let text = std::mem::replace(&mut self.rest, "".chars());
            return Ok(vec![text.map(|character| Piece::once(self.character(character))).collect()]);
        }
        let (mut branches, mut pieces) = (Vec::new(), Vec::new());
        loop {
            self.skip_comments();
            if self.eat("|") {
                branches.push(std::mem::take(&mut pieces));
            } else if self.is_next(|next| next != ')') {
                let atom = self.atom()?;
                pieces.push(if let Atom::Constraint { .. } = atom {
                    Piece::once(atom)
                } else {
                    self.quantified(atom)?
                });
            } else {
                branches.push(pieces);
                return Ok(branches);
            }
        }
    }

    fn is_bound_next(&self) -> bool {
        self.rest.as_str().strip_prefix('{').is_some_and(|after| after.starts_with(|next: char| next.is_ascii_digit()))
    }

    fn quantified(&mut self, atom: Atom) -> MatchResult<Piece> {
        self.skip_comments();
        let (least, most, has_choice) = match () {
            () if self.eat("*") => (0, None, true),
            () if self.eat("+") => (1, None, true),
            () if self.eat("?") => (0, Some(1), true),
            () if self.is_bound_next() && self.eat("{") => {
                let least = self.number(10, 9).unwrap_or_default();
                let has_choice = self.eat(",");
                let most = if has_choice { self.number(10, 9) } else { Some(least) };
                if !self.eat("}") || !(least..=LARGEST_BOUND).contains(&most.unwrap_or(least)) {
                    return Err("invalid repetition count(s)".into());
                }
                (least, most, has_choice)
            }
            () => return Ok(Piece::once(atom)),
        };
        let preference = if self.eat("?") { Preference::Shortest } else { Preference::Longest };
        Ok(Piece { atom, least, most, preference: has_choice.then_some(preference) })
    }

    fn atom(&mut self) -> MatchResult<Atom> {
        if self.is_bound_next() || self.is_next(|next| "*+?".contains(next)) {
            return Err("quantifier operand invalid".into());
        }
        let constraint = |text: &str| Atom::Constraint { text: text.into(), looks_around: false };
        Ok(match () {
            () if self.eat("(") => self.parenthesized()?,
            () if self.eat("^") => constraint(if self.options.anchors_lines { "(?m:^)" } else { r"\A" }),
            () if self.eat("$") => constraint(if self.options.anchors_lines { "(?m:$)" } else { r"\z" }),
            () if self.eat(r"\A") => constraint(r"\A"),
            () if self.eat(r"\Z") => constraint(r"\z"),
            () if self.eat(r"\m") || self.eat("[[:<:]]") => self.word_end(r"\b{start}", "(?<!W)(?=W)"),
            () if self.eat(r"\M") || self.eat("[[:>:]]") => self.word_end(r"\b{end}", "(?<=W)(?!W)"),
            () if self.eat(r"\y") => self.word_end(r"\b", "(?:(?<!W)(?=W)|(?<=W)(?!W))"),
            () if self.eat(r"\Y") => self.word_end(r"\B", "(?:(?<=W)(?=W)|(?<!W)(?!W))"),
            () if self.eat(".") => Atom::Character(if self.options.stays_in_line { r"[^\n]" } else { "(?s:.)" }.into()),
            () if self.eat("[") => self.brackets()?,
            () => match self.back_reference()? {
                Some(number) => Atom::BackReference { number, ignores_case: self.options.ignores_case },
                None => match self.member()? {
                    Member::Character(character) => self.character(character),
                    Member::Class(class) => Atom::Character(format!("[{class}]")),
                },
            },
        })
    }

    fn character(&self, character: char) -> Atom {
        let (small, capital) = (lower(character), upper(character));
        Atom::Character(if self.options.ignores_case && small != capital {
            format!("[{}{}]", spelled(small), spelled(capital))
        } else {
            spelled(character)
        })
    }

    fn word_end(&mut self, quick: &str, exact: &str) -> Atom {
        self.finds_words = true;
        let looks_around = self.words == Words::Exactly;
        let text = if looks_around { exact.replace('W', &format!("[{WORD}]")) } else { quick.into() };
        Atom::Constraint { text, looks_around }
    }

    fn parenthesized(&mut self) -> MatchResult<Atom> {
        let look = ["?=", "?!", "?<=", "?<!"].into_iter().find(|kind| self.eat(kind));
        let kind = match look {
            Some(_) => Parentheses::LookAround,
            // Parentheses in a look-around capture nothing, and so have no number.
            None if self.eat("?:") || self.open.contains(&Parentheses::LookAround) => Parentheses::Plain,
            None => {
                self.groups += 1;
                Parentheses::Capturing(self.groups)
            }
        };
        if self.open.len() == DEEPEST {
            return Err(format!("parentheses nest more than {DEEPEST} deep"));
        }
        self.open.push(kind);
        let branches = self.branches()?;
        self.open.pop();
        if !self.eat(")") {
            return Err("parentheses () not balanced".into());
        }
        Ok(match (look, kind) {
            (Some(look), _) => Atom::looking_around(look, &branches),
            (_, Parentheses::Capturing(number)) => Atom::Group { number: Some(number), branches },
            _ => Atom::Group { number: None, branches },
        })
    }

    /// Several digits that number no group are a character in octal.
    fn back_reference(&mut self) -> MatchResult<Option<usize>> {
        let start = self.rest.clone();
        let number = (self.eat(r"\") && !self.is_next(|next| next == '0')).then(|| self.number(10, 9)).flatten();
        let Some(number) = number.map(|number| number as usize).filter(|number| *number <= self.groups.max(9)) else {
            self.rest = start;
            return Ok(None);
        };
        let forbids = |open: &Parentheses| [Parentheses::Capturing(number), Parentheses::LookAround].contains(open);
        if number > self.groups || self.open.iter().any(forbids) {
            return Err("invalid backreference number".into());
        }
        Ok(Some(number))
    }

    /// A character or an escape.
    fn member(&mut self) -> MatchResult<Member> {
        const INVALID: &str = r"invalid escape \ sequence";
        let first = self.rest.next().ok_or("brackets [] not balanced")?;
        if first != '\\' {
            return Ok(Member::Character(first));
        }
        let code = if self.is_next(|next| next.is_digit(8)) {
            self.number(8, 3)
        } else {
            match self.rest.next().ok_or(INVALID)? {
                letter @ ('d' | 's' | 'w' | 'D' | 'S' | 'W') => {
                    let class = match letter.to_ascii_lowercase() {
                        'd' => "0-9",
                        's' => SPACE,
                        _ => WORD,
                    };
                    return Ok(Member::Class(if letter.is_lowercase() { class.into() } else { format!("[^{class}]") }));
                }
                'x' => self.number(16, 255),
                'u' => self.number(16, 4),
                'U' => self.number(16, 8),
                'c' => self.rest.next().map(|letter| u32::from(letter) & 0x1f),
                letter if letter.is_ascii_alphanumeric() => {
                    let mut named = "abBefnrtv".chars().zip("\x07\x08\\\x1b\x0c\n\r\t\x0b".chars());
                    named.find(|(own, _)| *own == letter).map(|(_, character)| character.into())
                }
                other => Some(other.into()),
            }
        };
        Ok(Member::Character(code.and_then(char::from_u32).ok_or(INVALID)?))
    }

    fn brackets(&mut self) -> MatchResult<Atom> {
        let (is_negated, mut members) = (self.eat("^"), String::new());
        while members.is_empty() || !self.eat("]") {
            let first = self.bracketed()?;
            let is_range = !self.rest.as_str().starts_with("-]") && self.eat("-");
            let last = is_range.then(|| self.bracketed()).transpose()?;
            let range = match (first, last) {
                (Member::Class(class), None) => {
                    members.push_str(&class);
                    continue;
                }
                (Member::Character(only), None) => only..=only,
                (Member::Character(first), Some(Member::Character(last))) if first <= last => first..=last,
                _ => return Err("invalid character range".into()),
            };
            members.push_str(&format!("{}-{}", spelled(*range.start()), spelled(*range.end())));
            if self.options.ignores_case {
                let cases = range.clone().flat_map(|character| [lower(character), upper(character)]);
                members.extend(cases.filter(|other| !range.contains(other)).map(spelled));
            }
        }
        let negation = match is_negated {
            true if self.options.stays_in_line => r"^\n",
            true => "^",
            false => "",
        };
        Ok(Atom::Character(format!("[{negation}{members}]")))
    }

    fn bracketed(&mut self) -> MatchResult<Member> {
        if let Some(mark) = [".", "="].into_iter().find(|mark| self.eat(&format!("[{mark}"))) {
            let character = self.until(&format!("{mark}]")).and_then(|name| name.parse().ok());
            return character.map(Member::Character).ok_or_else(|| "the engine has no such collating element".into());
        }
        if !self.eat("[:") {
            return self.member();
        }
        Ok(Member::Class(match self.until(":]").ok_or("brackets [] not balanced")? {
            "upper" if !self.options.ignores_case => r"\p{Uppercase}\p{Lt}".into(),
            "lower" if !self.options.ignores_case => r"\p{Lowercase}ǅǈǋǲ".into(),
            "alpha" | "upper" | "lower" => r"\p{Alphabetic}[^\P{Nd}0-9]".into(),
            "alnum" => ALPHANUMERIC.into(),
            "word" => WORD.into(),
            "space" => SPACE.into(),
            "blank" => r"\t\x20".into(),
            "digit" => "0-9".into(),
            "xdigit" => "0-9A-Fa-f".into(),
            "ascii" => r"\x00-\x7f".into(),
            "cntrl" => r"\p{Cc}".into(),
            "print" => r"[^\p{Cc}\p{Cn}\x{2028}\x{2029}]".into(),
            "graph" => format!(r"[^\p{{Cc}}\p{{Cn}}{SPACE}]"),
            "punct" => format!(r"[^\p{{Cc}}\p{{Cn}}{SPACE}{ALPHANUMERIC}]"),
            _ => return Err("invalid character class".into()),
        }))
    }
}
