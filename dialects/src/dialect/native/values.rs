//! What a flow puts into the text of a `sql` step: the values of parameters, and the rows of other steps.

use super::lexer::{self, Kind, Token};
use crate::sql::{Expr, Precedence};
use crate::{Dialect, Type, Unsupported, Value};

/// The position in `names` of the parameter whose colon is the token at `position`.
pub(super) fn parameter_at(tokens: &[Token], position: usize, names: &[&str]) -> Option<usize> {
    let word = tokens.get(position + 1).filter(|word| tokens[position].text == ":" && word.kind == Kind::Word)?;
    // As in `day::date` and `list[1:last]`.
    let is_operator = tokens[..position].last().is_some_and(|before| before.text == ":" || before.kind == Kind::Word);
    names.iter().position(|name| !is_operator && name.to_lowercase() == word.text.to_lowercase())
}

impl Dialect {
    /// Replaces each `:name` in a text from [`Dialect::native_select`]. `value` is given the name's position.
    pub fn fill_parameters(
        &self,
        text: &str,
        names: &[&str],
        mut value: impl FnMut(usize) -> Result<Expr, Unsupported>,
    ) -> Result<String, Unsupported> {
        let tokens = lexer::tokenize(self.kind, text).map_err(|error| Unsupported(error.message.into()))?;
        let (mut filled, mut positions) = (String::new(), 0..tokens.len());
        while let Some(position) = positions.next() {
            let Some(parameter) = parameter_at(&tokens, position, names) else {
                filled.push_str(tokens[position].text);
                continue;
            };
            let value = value(parameter)?;
            let is_bare = value.precedence() == Precedence::Atom;
            filled.push_str(&self.expr_text(&if is_bare { value } else { Expr::list([value]) }));
            positions.next();
        }
        Ok(filled)
    }

    /// A computed value in the form that the user's own SQL expects, which is that of a column.
    pub fn native_value(&self, value: Expr, ty: &Type) -> Expr {
        if self.flexible_typing().is_some() { self.write_column(value, ty, None) } else { value }
    }

    pub fn native_literal(&self, value: &Value, ty: &Type) -> Result<Expr, Unsupported> {
        Ok(self.native_value(self.literal(value, ty)?, ty))
    }

    /// Gives a SELECT more WITH queries, before its own. Each has a name and a text.
    pub fn with_queries(&self, text: &str, queries: &[(&str, String)]) -> String {
        if queries.is_empty() {
            return text.to_owned();
        }
        // The text spells a plain name without quotes, in whatever case.
        let spelled = |name: &str| match name.to_lowercase() {
            lower if self.quote(&lower) == lower => name.to_owned(),
            _ => self.quote(name),
        };
        let defined = queries
            .iter()
            .map(|(name, query)| format!("{} AS ({query})", spelled(name)))
            .collect::<Vec<_>>()
            .join(",\n");
        let tokens = lexer::tokenize(self.kind, text).unwrap_or_default();
        let code = tokens.iter().filter(|token| !token.is_blank());
        let keywords = code.zip(["with", "recursive"]).take_while(|(token, keyword)| token.is_any(&[keyword]));
        match keywords.last() {
            Some((last, _)) => {
                let (head, rest) = text.split_at(last.bytes().end);
                format!("{head} {defined},{rest}")
            }
            None => format!("WITH {defined}\n{text}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{DialectKind, Type, Value};

    #[test]
    fn only_declared_names_outside_quotes_are_filled() {
        let dialect = DialectKind::Postgres.dialect();
        let text = "SELECT :N::text, ':n', a::n, b[1:n], 1-:n, :no /* :n */";
        let filled = dialect.fill_parameters(text, &["n"], |_| dialect.native_literal(&Value::Integer(-7), &Type::Int));
        assert_eq!(filled.unwrap(), "SELECT (-7)::text, ':n', a::n, b[1:n], 1-(-7), :no /* :n */");
    }

    #[test]
    fn inputs_come_before_the_texts_own_with_queries() {
        let with = |text| DialectKind::Postgres.dialect().with_queries(text, &[("a", "TABLE t".into())]);
        assert_eq!(with("TABLE a"), "WITH a AS (TABLE t)\nTABLE a");
        assert_eq!(
            with("-- with\nwith b AS (TABLE a) TABLE b"),
            "-- with\nwith a AS (TABLE t), b AS (TABLE a) TABLE b"
        );
        assert_eq!(
            with("WITH RECURSIVE b AS (TABLE a) TABLE b"),
            "WITH RECURSIVE a AS (TABLE t), b AS (TABLE a) TABLE b"
        );
    }
}
