//! `* EXCEPT (a, b)`, which the parser does not know for PostgreSQL.

use std::collections::BTreeMap;

use sqlparser::ast::Ident;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan};

/// The columns that each star leaves out, by where the star is.
pub type Exceptions = BTreeMap<Location, Vec<Ident>>;

/// Takes the lists out of the tokens.
pub fn take_exceptions(tokens: Vec<TokenWithSpan>) -> (Vec<TokenWithSpan>, Exceptions) {
    let (mut kept, mut exceptions, mut next) = (Vec::new(), Exceptions::new(), 0);
    while let Some(token) = tokens.get(next) {
        kept.push(token.clone());
        next += 1;
        if token.token == Token::Mul
            && let Some((names, length)) = list(&tokens[next..])
        {
            exceptions.insert(token.span.start, names);
            next += length;
        }
    }
    (kept, exceptions)
}

/// The names, and the number of tokens that the list takes. EXCLUDE is its name in DuckDB and Snowflake.
fn list(tokens: &[TokenWithSpan]) -> Option<(Vec<Ident>, usize)> {
    let mut rest = (1..).zip(tokens).filter(|(_, token)| !matches!(token.token, Token::Whitespace(_)));
    let Token::Word(keyword) = &rest.next()?.1.token else { return None };
    if !matches!(keyword.keyword, Keyword::EXCEPT | Keyword::EXCLUDE) || rest.next()?.1.token != Token::LParen {
        return None;
    }
    let mut names = Vec::new();
    loop {
        let (_, TokenWithSpan { token: Token::Word(word), span }) = rest.next()? else { return None };
        names.push(Ident { value: word.value.clone(), quote_style: word.quote_style, span: *span });
        match rest.next()? {
            (_, mark) if mark.token == Token::Comma => {}
            // In `count(* EXCEPT (a))` it is no item of a select list.
            (length, mark) if mark.token == Token::RParen => {
                return rest.next().is_none_or(|(_, after)| after.token != Token::RParen).then_some((names, length));
            }
            _ => return None,
        }
    }
}
