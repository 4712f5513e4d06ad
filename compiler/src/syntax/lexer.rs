//! Tokenizes portable SQL as PostgreSQL does. sqlparser's tokenizer differs on adjacent operators, strings continued on
//! the next line, and escapes.

use std::ops::Range;

use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer, Whitespace};

const SPACES: [char; 6] = [' ', '\t', '\n', '\r', '\x0b', '\x0c'];
const OPERATOR_CHARACTERS: &str = "+-*/<>=~!@#%^&|`?";

pub(super) struct LexError {
    pub message: String,
    pub bytes: Range<usize>,
}

/// The error is a message about the token that is being read.
type Lexed<T> = Result<T, String>;

pub(super) fn tokenize(text: &str) -> Result<Vec<TokenWithSpan>, LexError> {
    let (mut lexer, mut tokens, mut location) = (Lexer { rest: text }, Vec::new(), Location::new(1, 1));
    while let Some(first) = lexer.rest.chars().next() {
        let start = text.len() - lexer.rest.len();
        let token =
            lexer.token(first).map_err(|message| LexError { message, bytes: start..start + first.len_utf8() })?;
        let end = text[start..text.len() - lexer.rest.len()].chars().fold(location, |at, character| match character {
            '\n' => Location::new(at.line + 1, 1),
            _ => Location::new(at.line, at.column + 1),
        });
        tokens.push(TokenWithSpan::new(token, Span::new(location, end)));
        location = end;
    }
    Ok(tokens)
}

fn begins_name(character: char) -> bool {
    character.is_ascii_alphabetic() || character == '_' || !character.is_ascii()
}

fn continues_name(character: char) -> bool {
    begins_name(character) || character.is_ascii_digit() || character == '$'
}

#[derive(Clone, Copy)]
struct Lexer<'t> {
    rest: &'t str,
}

impl<'t> Lexer<'t> {
    fn take(&mut self, length: usize) -> &'t str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn take_while(&mut self, test: impl Fn(char) -> bool) -> &'t str {
        self.take(self.rest.find(|character| !test(character)).unwrap_or(self.rest.len()))
    }

    /// Consumes `prefix` if it comes next, ignoring case.
    fn eat(&mut self, prefix: &str) -> bool {
        let is_next = self.rest.get(..prefix.len()).is_some_and(|next| next.eq_ignore_ascii_case(prefix));
        self.take(if is_next { prefix.len() } else { 0 });
        is_next
    }

    fn next(&mut self) -> Option<char> {
        self.rest.chars().next().inspect(|character| _ = self.take(character.len_utf8()))
    }

    fn token(&mut self, first: char) -> Lexed<Token> {
        Ok(match first {
            _ if self.blank()? => Token::Whitespace(Whitespace::Space),
            _ if self.eat("'") => Token::SingleQuotedString(self.string()?),
            _ if self.eat("e'") => Token::SingleQuotedString(self.escape_string()?),
            // `N'...'` is a `char` literal, so trailing spaces do not count.
            _ if self.eat("n'") => Token::SingleQuotedString(self.string()?.trim_end_matches(' ').into()),
            _ if self.eat("b'") => Token::SingleQuotedByteStringLiteral(self.string()?),
            _ if self.eat("x'") => Token::HexStringLiteral(self.string()?),
            _ if self.eat("u&'") => {
                let written = self.string()?;
                Token::SingleQuotedString(self.with_code_points(&written)?)
            }
            _ if self.eat("u&\"") => {
                let written = self.quoted_name()?;
                Token::make_word(&self.with_code_points(&written)?, Some('"'))
            }
            _ if self.eat("\"") => Token::make_word(&self.quoted_name()?, Some('"')),
            _ if self.eat("::") => Token::DoubleColon,
            _ if begins_name(first) => Token::make_word(self.take_while(continues_name), None),
            _ if OPERATOR_CHARACTERS.contains(first) => symbol(self.operator()),
            '0'..='9' => self.number()?,
            '.' if self.rest[1..].starts_with(|next: char| next.is_ascii_digit()) => self.number()?,
            '$' => self.dollar()?,
            _ => symbol(self.take(1)),
        })
    }

    /// Passes over white space and comments, and tells whether there were any.
    fn blank(&mut self) -> Lexed<bool> {
        let before = self.rest.len();
        self.spaces_and_line_comments();
        while self.eat("/*") {
            let mut depth = 1;
            while depth > 0 {
                match () {
                    () if self.eat("/*") => depth += 1,
                    () if self.eat("*/") => depth -= 1,
                    () => _ = self.next().ok_or("unterminated comment")?,
                }
            }
            self.spaces_and_line_comments();
        }
        Ok(self.rest.len() < before)
    }

    fn spaces_and_line_comments(&mut self) -> &'t str {
        let start = self.rest;
        self.take_while(|character| SPACES.contains(&character));
        while self.eat("--") {
            self.take_while(|character| !matches!(character, '\n' | '\r'));
            self.take_while(|character| SPACES.contains(&character));
        }
        &start[..start.len() - self.rest.len()]
    }

    /// Reads an operator. A comment ends it, and a trailing `+` or `-` belongs to the operand.
    fn operator(&mut self) -> &'t str {
        let is_part = |(at, character): &(usize, char)| {
            OPERATOR_CHARACTERS.contains(*character)
                && !["--", "/*"].iter().any(|mark| self.rest[*at..].starts_with(mark))
        };
        if self.rest.starts_with(['+', '-']) && !self.rest.starts_with("->") {
            return self.take(1);
        }
        let length = self.rest.char_indices().take_while(is_part).count();
        self.take(self.rest[..length].trim_end_matches(['+', '-']).len())
    }

    fn number(&mut self) -> Lexed<Token> {
        let start = self.rest;
        let radix = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find(|(prefix, _)| self.eat(prefix));
        let digits = match radix {
            Some((_, radix)) => {
                let digits = self.digits(radix).replace('_', "");
                u128::from_str_radix(&digits, radix).ok().map(|number| number.to_string())
            }
            None => {
                self.digits(10);
                if self.eat(".") && !self.rest.starts_with('_') {
                    self.digits(10);
                }
                let mut ahead = *self;
                if ["e+", "e-", "e"].iter().any(|mark| ahead.eat(mark)) && !ahead.digits(10).is_empty() {
                    *self = ahead;
                }
                Some(start[..start.len() - self.rest.len()].to_owned())
            }
        };
        // Only a keyword may follow at once. Any other letters would silently become an alias.
        let mut ahead = *self;
        let letters = ahead.take_while(continues_name);
        let is_keyword =
            matches!(Token::make_word(letters, None), Token::Word(word) if word.keyword != Keyword::NoKeyword);
        match digits {
            Some(digits) if letters.is_empty() || is_keyword => Ok(Token::Number(digits, false)),
            _ => Err(format!("`{}` is not a number", &start[..start.len() - ahead.rest.len()])),
        }
    }

    /// Reads digits, each optionally preceded by one underscore.
    fn digits(&mut self, radix: u32) -> &'t str {
        let is_digit = |character: char| character.is_digit(radix);
        let is_part = |(at, character): &(usize, char)| {
            is_digit(*character) || (*character == '_' && self.rest[at + 1..].starts_with(is_digit))
        };
        self.take(self.rest.char_indices().take_while(is_part).count())
    }

    fn dollar(&mut self) -> Lexed<Token> {
        let start = self.rest;
        self.take(1);
        let tag = self.take_while(|character| continues_name(character) && character != '$');
        if tag.starts_with(|first: char| first.is_ascii_digit()) || !self.eat("$") {
            return Ok(Token::Placeholder(format!("${tag}")));
        }
        let quote = &start[..tag.len() + 2];
        let text = self.take(self.rest.find(quote).ok_or("unterminated dollar-quoted string")?);
        self.take(quote.len());
        Ok(Token::SingleQuotedString(text.into()))
    }

    fn quoted_name(&mut self) -> Lexed<String> {
        let mut name = String::new();
        loop {
            match self.next().ok_or("unterminated quoted name")? {
                '"' if !self.eat("\"") => break,
                character => name.push(character),
            }
        }
        if name.is_empty() { Err("a quoted name cannot be empty".into()) } else { Ok(name) }
    }

    /// The next character of a string. Two strings separated by a line break are one string.
    fn in_string(&mut self) -> Lexed<Option<char>> {
        loop {
            let character = self.next().ok_or("unterminated string literal")?;
            if character != '\'' || self.eat("'") {
                return Ok(Some(character));
            }
            let mut ahead = *self;
            if !(ahead.spaces_and_line_comments().contains(['\n', '\r']) && ahead.eat("'")) {
                return Ok(None);
            }
            *self = ahead;
        }
    }

    fn string(&mut self) -> Lexed<String> {
        std::iter::from_fn(|| self.in_string().transpose()).collect()
    }

    /// Octal and hexadecimal escapes are bytes of UTF-8.
    fn escape_string(&mut self) -> Lexed<String> {
        let mut bytes = Vec::new();
        while let Some(character) = self.in_string()? {
            let is_hex = |rest: &str| rest.starts_with(|digit: char| digit.is_ascii_hexdigit());
            let character = match self.rest.chars().next().filter(|_| character == '\\') {
                None => character,
                Some('0'..='7') => {
                    bytes.push(self.byte(8, 3));
                    continue;
                }
                Some('x') if is_hex(&self.rest[1..]) => {
                    self.take(1);
                    bytes.push(self.byte(16, 2));
                    continue;
                }
                Some('u' | 'U') => self.code_point('\\', [("u", 4), ("U", 8)])?,
                Some(escaped) => {
                    self.next();
                    let controls = [('b', '\x08'), ('f', '\x0c'), ('n', '\n'), ('r', '\r'), ('t', '\t')];
                    controls.iter().find(|(letter, _)| *letter == escaped).map_or(escaped, |(_, control)| *control)
                }
            };
            bytes.extend(character.encode_utf8(&mut [0; 4]).bytes());
        }
        String::from_utf8(bytes).map_err(|_| "the escapes in this string are not valid UTF-8".into())
    }

    fn byte(&mut self, radix: u32, most_digits: usize) -> u8 {
        let length = self.rest.chars().take(most_digits).take_while(|digit| digit.is_digit(radix)).count();
        u32::from_str_radix(self.take(length), radix).unwrap_or_default() as u8
    }

    /// Reads a Unicode escape. Each of `forms` is a prefix and a number of hex digits. A high surrogate also consumes
    /// the next escape.
    fn code_point(&mut self, escape: char, forms: [(&str, usize); 2]) -> Lexed<char> {
        let unit = |lexer: &mut Self| {
            let (prefix, length) = forms.iter().find(|(prefix, _)| lexer.rest.starts_with(prefix))?;
            let digits = lexer.rest[prefix.len()..].get(..*length)?;
            lexer.take(prefix.len() + length);
            u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
        };
        let character = match unit(self) {
            Some(high @ 0xD800..0xDC00) if self.next() == Some(escape) => {
                unit(self).and_then(|low| char::decode_utf16([high as u16, u16::try_from(low).ok()?]).next()?.ok())
            }
            code => code.and_then(char::from_u32),
        };
        character.ok_or_else(|| "a Unicode escape here names no character".into())
    }

    /// The value of a `U&` string or name, which a UESCAPE may follow.
    fn with_code_points(&mut self, written: &str) -> Lexed<String> {
        let (mut ahead, mut escape) = (*self, '\\');
        ahead.blank()?;
        if ahead.take_while(continues_name).eq_ignore_ascii_case("uescape") {
            ahead.blank()?;
            let chosen = if ahead.eat("'") { ahead.string()?.parse::<char>().ok() } else { None };
            let is_fit = |own: &char| own.is_ascii_graphic() && !own.is_ascii_hexdigit() && !"+'\"".contains(*own);
            escape = chosen.filter(is_fit).ok_or("UESCAPE takes one character in quotes, such as '!'")?;
            *self = ahead;
        }
        let (mut inside, mut text) = (Lexer { rest: written }, String::new());
        while let Some(character) = inside.next() {
            text.push(match character {
                _ if character != escape => character,
                _ if inside.rest.starts_with(escape) => inside.next().unwrap_or(escape),
                _ => inside.code_point(escape, [("+", 6), ("", 4)])?,
            });
        }
        Ok(text)
    }
}

/// An operator or a mark of punctuation, as the parser knows it.
fn symbol(text: &str) -> Token {
    match Tokenizer::new(&PostgreSqlDialect {}, text).tokenize().as_deref() {
        Ok([token]) => token.clone(),
        _ => Token::CustomBinaryOperator(text.into()),
    }
}
