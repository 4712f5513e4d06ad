use super::UTF8;
use crate::Function;
use crate::dialect::call::Call;
use crate::dialect::operand::{Spelled, refuse};
use crate::dialect::rules::Rules;
use crate::dialect::standard;
use crate::sql::{Expr, sql};

pub(super) fn call(c: &Call<'_>) -> Spelled {
    use Function::*;
    let length = || sql!("length($1)", c.args[0]);
    // Copies of the fill, cut to the room that the text leaves.
    const PADDING: &str = "substr(replace(hex(zeroblob($2)), '00', $3), 1, max($2 - length($1), 0))";
    match c.function {
        Length | Trim(_) => c.named(c.function.name()),
        Upper | Lower | Initcap | ILike => refuse("SQLite knows the case of ASCII letters only"),
        Substr => standard::substr(c, "max", "min"),
        Left => Ok(sql!("substr($1, 1, $2)", c.args[0], standard::text_left(c, length()))),
        Right => Ok(match c.args[1].integer() {
            Some(count @ 1..) => sql!("substr($1, $2)", c.args[0], -count),
            _ => sql!("substr($1, $2)", c.args[0], standard::text_right(c, length())),
        }),
        Lpad => c.spell(&format!("{PADDING} || substr($1, 1, max($2, 0))")),
        Rpad => c.spell(&format!("substr($1, 1, max($2, 0)) || {PADDING}")),
        Replace if c.args[2].may_be_null() => c.spell("CASE WHEN $3 IS NOT NULL THEN replace($1, $2, $3) END"),
        Position => c.named("instr"),
        Repeat => c.spell("CASE WHEN $2 IS NOT NULL THEN replace(hex(zeroblob($2)), '00', $1) END"),
        Ascii => c.spell("CASE $1 WHEN '' THEN 0 ELSE unicode($1) END"),
        Chr => c.spell(
            "CASE WHEN $1 NOT BETWEEN 1 AND 1114111 OR $1 BETWEEN 55296 AND 57343 THEN fail('chr has no such character') \
             WHEN $1 IS NOT NULL THEN char($1) END",
        ),
        Hex => Ok(c.unless_null(c.spell("lower(hex($1))")?)),
        Like => like(c),
        RegexMatch | RegexReplace | RegexSubstr => c.missing("regular expressions"),
        _ => standard::call(c),
    }
}

/// LIKE ignores case, and GLOB does not.
fn like(c: &Call<'_>) -> Spelled {
    let pattern = match c.args[1].text() {
        Some(pattern) => {
            UTF8.text(&glob(pattern).map_or_else(|| refuse("the pattern ends with its escape character"), Ok)?)
        }
        None => computed_glob(c.args[1].sql.clone()),
    };
    Ok(sql!("$1 GLOB $2", c.args[0], pattern))
}

fn glob(pattern: &str) -> Option<String> {
    let mut glob = String::new();
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match character {
            '%' => glob.push('*'),
            '_' => glob.push('?'),
            _ => match if character == '\\' { characters.next()? } else { character } {
                special @ ('*' | '?' | '[') => glob.extend(['[', special, ']']),
                plain => glob.push(plain),
            },
        }
    }
    Some(glob)
}

/// Once every `[` is escaped, letters in brackets can stand in for the escaped characters.
fn computed_glob(pattern: Expr) -> Expr {
    const STEPS: [(&str, &str); 12] = [
        ("[", "[[]"),
        ("*", "[*]"),
        ("?", "[?]"),
        ("\\\\", "[b]"),
        ("\\%", "[p]"),
        ("\\_", "[u]"),
        ("\\", ""),
        ("%", "*"),
        ("_", "?"),
        ("[b]", "\\"),
        ("[p]", "%"),
        ("[u]", "_"),
    ];
    STEPS.iter().fold(pattern, |text, (old, new)| sql!("replace($1, $2, $3)", text, UTF8.text(old), UTF8.text(new)))
}
