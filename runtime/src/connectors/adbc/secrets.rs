//! Keeps a URL's passwords out of what a driver says, whatever form the URL has.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

/// `user:password@host`, and options such as `password=...` or `PWD={...}`.
static PLACES: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    let option = r#"(?i)(?:pass|pwd|token|secret|key)\w*\s*=\s*(?:\{([^}]*)\}|'([^']*)'|"([^"]*)"|([^&;\s]+))"#;
    [r"^(?:[\w+.-]+://)?[^:]*:(.+)@", option].map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
});

/// The longest first.
#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn of(url: &str) -> Self {
        let captures = PLACES.iter().flat_map(|place| place.captures_iter(url));
        let written = captures.filter_map(|found| found.iter().skip(1).flatten().next()).map(|secret| secret.as_str());
        // A driver that misreads an unescaped password quotes its pieces, as a port or a host.
        let pieces = written.flat_map(|secret| secret.split(['@', '/', ':', '?', '#']).chain([secret]));
        let decoded = |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        let all = pieces.flat_map(|secret| [secret.to_owned(), decoded(secret)]).filter(|secret| !secret.is_empty());
        Self(all.unique().sorted_by_key(|secret| std::cmp::Reverse(secret.len())).collect())
    }

    pub fn hide(&self, message: &str) -> String {
        self.0.iter().fold(message.to_owned(), |message, secret| message.replace(secret, "***"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hides_passwords_in_each_form_of_url() {
        let shown = |url: &str| Secrets::of(url).hide(url);
        assert_eq!(shown("postgresql://ann:s%40crt@db:5432/dwh"), "postgresql://ann:***@db:5432/dwh");
        assert_eq!(shown("ann:s3/cr3t@account/dwh?token=t0k&role=load"), "ann:***@account/dwh?token=***&role=load");
        assert_eq!(shown("Server=db;PWD={a;b};User=ann"), "Server=db;PWD={***};User=ann");
        assert_eq!(Secrets::of("postgresql://ann:s%40crt@db").hide("not s@crt"), "not ***");
    }
}
