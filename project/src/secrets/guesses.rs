//! Masks likely passwords in excerpts of an invalid project file, whose real secrets are not yet known.

use std::ops::Range;

use downdraft_compiler::flow::is_secret_name;

/// Writes `*` over each byte of what may be a password, so that offsets into the text stay true.
pub fn cover_guesses(text: &str) -> String {
    let hide_line = |line: &str| {
        let mut hidden = line.to_owned();
        for bytes in in_url(line).into_iter().chain(after_secret_word(line)) {
            let only_a_variable = line[bytes.clone()].trim_end_matches([' ', '"', '\'', '}']).strip_prefix("${");
            if !only_a_variable.is_some_and(|name| name.chars().all(|part| part.is_alphanumeric() || part == '_')) {
                hidden.replace_range(bytes.clone(), &"*".repeat(bytes.len()));
            }
        }
        hidden
    };
    text.split_inclusive('\n').map(hide_line).collect()
}

/// From the colon after the user to the last `@`, since a password may contain any character.
fn in_url(line: &str) -> Option<Range<usize>> {
    let end = line.rfind('@')?;
    let is_separator = |at: &usize| !line[at + 1..].starts_with([' ', '"', '\'']);
    let from = line[..end].find("://").map_or(0, |scheme| scheme + 3);
    let colon = line[from..end].match_indices(':').map(|(at, _)| from + at).find(is_separator)?;
    Some(colon + 1..end)
}

/// The rest of the line after `password=`, `password: ` or `${PASSWORD:-`.
fn after_secret_word(line: &str) -> Option<Range<usize>> {
    let is_named = |at: &usize| {
        let name = line[..*at].trim_end_matches(['"', '\'', ' ']);
        is_secret_name(
            &name.rsplit(|part: char| !part.is_alphanumeric() && part != '_').next().unwrap_or(name).to_lowercase(),
        )
    };
    let mark = line.match_indices(['=', ':']).map(|(at, _)| at).find(is_named)?;
    let value = line[mark + 1..].trim_start_matches([' ', '"', '\'']);
    Some(line.len() - value.len()..line.trim_end().len()).filter(|bytes| !bytes.is_empty())
}

#[cfg(test)]
mod tests {
    use super::cover_guesses;

    #[test]
    fn hides_passwords_in_every_spelling() {
        for line in [
            "dwh: { url: postgres://etl:hunter2@db/dwh }",
            "url: \"mysql://etl:a@b/#,hunter2é@db/x\"\r\n",
            "url: postgres://db/dwh?user=etl&password=hunter2",
            "url: postgres:/etl:hunter2@db",
            "url: etl:hunter2@db",
            "url: \"postgres://etl:${PW:-hunter2}@db\"",
            "url: \"${URL:-postgres://etl:hunter2@db}\"",
            "  Password: hunter2",
        ] {
            assert!(!cover_guesses(line).contains("hunter2"), "{}", cover_guesses(line));
            assert_eq!(cover_guesses(line).len(), line.len());
        }
    }

    #[test]
    fn leaves_the_rest() {
        for line in ["url: postgres://etl@db:5432/dwh", "url: \"postgres://etl:${PASSWORD}@db\"", "url: sqlite:a.db"] {
            assert_eq!(cover_guesses(line), line);
        }
    }
}
