//! A quick, seeded stand-in for the fuzzer of `fuzz/`: its seed flows, with pieces cut out, doubled and swapped.

#[path = "../../../fuzz/fuzz_targets/front_end.rs"]
mod front_end;

use std::fs;
use std::panic::catch_unwind;

use fastrand::Rng;

use crate::support::{entries, repository};

const ODD: [&str; 16] =
    ["\"", "'", "${", "é", "\0", "\t", "\r", "*a", "&a ", "<<: ", "~", "[", "}", "-1", "99999999999999999999", "\n"];

fn seeds() -> Vec<String> {
    entries(&repository().join("fuzz/seeds")).iter().map(|path| fs::read_to_string(path).unwrap()).collect()
}

/// Words and single marks.
fn pieces(text: &str) -> Vec<&str> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
    let runs = text.as_bytes().chunk_by(|a, b| (is_word(a) && is_word(b)) || (*a == b' ' && *b == b' '));
    runs.map(|run| str::from_utf8(run).unwrap()).collect()
}

#[test]
fn the_seeds_compile() {
    for seed in seeds() {
        assert!(front_end::compile(&seed) > 0, "{seed}");
    }
}

/// `MUTATIONS=100000` searches longer.
#[test]
fn no_mutation_panics() {
    let seeds = seeds();
    let is_word = |piece: &str| piece.starts_with(char::is_alphanumeric);
    let words: Vec<_> = seeds.iter().flat_map(|seed| pieces(seed)).filter(|piece| is_word(piece)).collect();
    let count = std::env::var("MUTATIONS").map_or(600, |count| count.parse().unwrap());
    let panics = (0..count).filter_map(|number| {
        let mut random = Rng::with_seed(number);
        let mut parts = pieces(&seeds[random.usize(..seeds.len())]);
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..parts.len());
            match random.u8(..8) {
                0 => _ = parts.drain(at..parts.len().min(at + random.usize(1..9))),
                1 => parts.insert(at, parts[at]),
                2 => parts.insert(at, ODD[random.usize(..ODD.len())]),
                _ => {
                    let word = (at..parts.len()).find(|at| is_word(parts[*at])).unwrap_or(at);
                    parts[word] = words[random.usize(..words.len())];
                }
            }
        }
        let text = parts.concat();
        catch_unwind(|| front_end::compile(&text)).is_err().then(|| format!("mutation {number}:\n{text}"))
    });
    let panics: Vec<_> = panics.take(5).collect();
    assert!(panics.is_empty(), "{}", panics.join("\n"));
}
