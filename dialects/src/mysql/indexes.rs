//! What the indexes of MySQL and MariaDB can find. They compare text in their column's character set and collation.

use super::Flavor;
use super::storage::Declared;
use crate::dialect::rules::Rules;
use crate::dialect::seeks::{IndexedColumn, Indexes, Key, Search, Sought};
use crate::dialect::text_order::TextOrder;
use crate::sql::{Expr, Node, sql};
use crate::{Arg, Dialect, Type};

/// The most characters or bytes in the key of an index that the server builds on a subquery.
pub(super) const SUBQUERY_KEY_LENGTH: usize = 512;

/// The character sets that have one code for each character. Others, such as `cp932`, have several for some, and text
/// that is converted to them finds only one.
const ONE_TO_ONE: &str = "ascii cp1250 cp1251 cp1256 cp1257 cp850 cp852 cp866 euckr gb18030 gb2312 gbk greek hebrew koi8r \
    koi8u latin1 latin2 latin5 latin7 ucs2 utf16 utf16le utf32 utf8 utf8mb3 utf8mb4";

/// A pattern for the characters that the usual sets lack. `latin1` is Windows-1252.
fn missing_characters(charset: &str) -> Option<&'static str> {
    match charset {
        "ascii" => Some(r"[^\x00-\x7F]"),
        "latin1" => Some(r"[^\x00-\x7F\x81\x8D\x8F\x90\x9D\xA0-\xFF€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]"),
        "utf8" | "utf8mb3" | "ucs2" => Some(r"[^\x00-\x{FFFF}]"),
        _ => None,
    }
}

#[derive(Clone, Copy)]
struct Collation<'a> {
    name: &'a str,
    charset: &'a str,
    /// The name after the character set.
    kind: &'a str,
    /// A conversion fails if the set lacks a character.
    is_strict: bool,
}

impl<'a> Collation<'a> {
    /// A column with no native type is in a table that the run creates.
    fn of(flavor: Flavor, column: IndexedColumn<'a>) -> Option<Self> {
        let name = column.collation().or(column.native.name.is_none().then(|| flavor.exact_collation()))?;
        let (charset, kind) = name.split_once('_')?;
        name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_').then_some(Self {
            name,
            charset,
            kind,
            is_strict: flavor == Flavor::Mariadb && !column.indexing.only_reads,
        })
    }

    /// The value in this collation. A character that the set lacks becomes a question mark.
    fn applied_to(self, value: &Arg) -> Option<Expr> {
        let text = value.bare().without_collation();
        let is_one_to_one = ONE_TO_ONE.split_whitespace().any(|name| name == self.charset);
        match value.text() {
            Some(literal) if literal.chars().all(|letter| letter.is_ascii_alphanumeric()) => Some(text),
            Some(literal) if literal.is_ascii() && is_one_to_one => Some(text),
            _ if self.charset == "utf8mb4" => Some(text.collate(self.name)),
            _ if is_one_to_one => {
                let text = if self.is_strict && value.literal.is_none() { self.convertible(text)? } else { text };
                Some(sql!("CONVERT($1 USING $2)", text, Expr::word(self.charset)).collate(self.name))
            }
            _ => None,
        }
    }

    fn convertible(self, text: Expr) -> Option<Expr> {
        if matches!(self.charset, "utf16" | "utf16le" | "utf32") {
            return Some(text);
        }
        let pattern = Flavor::Mariadb.exact(Flavor::Mariadb.text(missing_characters(self.charset)?));
        Some(sql!("regexp_replace($1, $2, '?')", text, pattern))
    }
}

impl Indexes for Flavor {
    fn sought(&self, dialect: &Dialect, column: IndexedColumn<'_>, value: &Key, search: Search) -> Option<Sought> {
        let (declared, value) = (Declared::of(column.native), &value.arg);
        let equal = |value: Expr| (search != Search::Order).then_some(Sought::Wider(value));
        match (column.ty, declared.name.as_str()) {
            // It is compared with text as a value of its own type, which has another order.
            (Type::Uuid, _) => equal(value.bare().without_collation()),
            (_, "inet4" | "inet6") if column.indexing.only_reads || value.literal.is_none() => {
                equal(value.bare().without_collation())
            }
            (Type::Other(_), _) | (_, "json") => None,
            (ty, _) if ty.is_textual() => sought_text(*self, column, &declared, value, search),
            _ if dialect.rules.read_column(column.sql.clone(), column.ty, column.native) == *column.sql => {
                Some(Sought::Unchanged)
            }
            (ty, _) if ty.is_integer() && value.ty.is_integer() && search == Search::Join => Some(Sought::Unchanged),
            // The constant 5 would be read as 2005.
            (_, "year") if !matches!(value.integer(), Some(1901..=2155)) => equal(value.bare()),
            (ty, _) if ty.is_integer() => Some(Sought::Exact(value.bare())),
            (Type::Numeric, _) => Some(Sought::Wider(value.bare())),
            // Beside `=` with a constant, MariaDB would put that number for the column in the exact comparison.
            (Type::Binary, "bit") if search != Search::Order => {
                let number = sql!("CAST(conv(hex(left($1, 8)), 16, 10) AS unsigned)", value);
                let is_constant =
                    search == Search::Equal || !value.sql.contains(&|node| matches!(node, Node::Column { .. }));
                Some(if is_constant { Sought::Between(number.clone(), number) } else { Sought::Wider(number) })
            }
            _ => None,
        }
    }

    fn text_order(&self, column: IndexedColumn<'_>) -> Option<TextOrder> {
        let Collation { name, charset, kind, .. } = Collation::of(*self, column)?;
        let is_usual = matches!(charset, "utf8" | "utf8mb3" | "utf8mb4" | "latin1" | "ascii");
        let is_for_no_language = ["unicode_", "0900_ai_", "0900_as_", "uca1400_ai_", "uca1400_as_", "uca1400_nopad_"];
        Some(match kind {
            _ if !is_usual || Declared::of(column.native).has_members() => return None,
            _ if name == self.exact_collation() && !matches!(column.ty, Type::Char(_)) => TextOrder::CodePoints,
            "bin" | "nopad_bin" | "0900_bin" => TextOrder::Padded,
            "general_ci" if charset != "latin1" => TextOrder::Folded,
            "swedish_ci" if charset == "latin1" => TextOrder::Folded,
            _ if is_for_no_language.iter().any(|start| kind.starts_with(start)) => TextOrder::Alphabet,
            _ => TextOrder::Digits,
        })
    }

    fn text_bound(&self, column: IndexedColumn<'_>, literal: Arg) -> Expr {
        match Collation::of(*self, column) {
            // A catalog that was written by hand may leave out the column's real collation.
            Some(collation) if collation.name == self.exact_collation() => self.exact(literal.sql),
            collation => collation.and_then(|collation| collation.applied_to(&literal)).unwrap_or(literal.sql),
        }
    }

    fn null_safe_equality(&self) -> Option<&'static str> {
        Some("<=>")
    }

    fn compares_with_wider(&self, _: &Type) -> bool {
        true
    }

    /// MySQL hashes such a key itself.
    fn digest(&self, key: &Arg, keys: usize) -> Option<Expr> {
        let fits = key.ty.max_length().is_some_and(|length| length as usize * keys <= SUBQUERY_KEY_LENGTH);
        let is_long = (key.ty.is_textual() || key.ty == Type::Binary) && !fits;
        (*self == Self::Mariadb && is_long).then(|| sql!("unhex(sha2($1, 256))", key.bare().without_collation()))
    }
}

/// An index on `utf8mb4` serves `=` in a binary collation, though on MySQL only with a constant.
fn sought_text(
    flavor: Flavor,
    column: IndexedColumn<'_>,
    declared: &Declared,
    value: &Arg,
    search: Search,
) -> Option<Sought> {
    let collation = Collation::of(flavor, column);
    let is_uncast =
        column.ty.is_text() && !declared.has_members() && collation.is_none_or(|own| own.charset == "utf8mb4");
    let is_exact = is_uncast && collation.is_some_and(|own| own.name == flavor.exact_collation());
    Some(match (search, collation) {
        (Search::Order, _) => return is_exact.then_some(Sought::Unchanged),
        (Search::Equal, _) if is_exact || (is_uncast && column.native.collation.is_none()) => Sought::Unchanged,
        (Search::Equal, _) if is_uncast => Sought::Exact(flavor.exact(value.bare())),
        (Search::Join, _) if is_exact || (is_uncast && flavor == Flavor::Mariadb) => Sought::Unchanged,
        (_, Some(collation)) => Sought::Wider(collation.applied_to(value)?),
        (_, None) => Sought::Wider(flavor.exact(value.bare())),
    })
}
