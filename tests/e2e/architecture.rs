//! The shape of the code base.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use crate::support::{entries, repository};

const CRATES: [&str; 6] = [".", "cli", "compiler", "dialects", "project", "runtime"];

/// For each top-level module, the others that it names.
type Imports = BTreeMap<String, BTreeSet<String>>;

/// The code of a file, or of all files in a folder, without its comments.
fn code(path: &Path) -> String {
    if path.is_dir() {
        return entries(path).iter().map(|entry| code(entry)).collect();
    }
    let text =
        if path.extension().is_some_and(|own| own == "rs") { fs::read_to_string(path).unwrap() } else { String::new() };
    text.lines().filter(|line| !line.trim_start().starts_with("//")).flat_map(|line| [line, "\n"]).collect()
}

fn first_word(text: &str) -> &str {
    text.trim_start().split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap()
}

/// The first part of each path after `prefix`: `a` and `c` in `crate::{a::b, c}`.
fn names_after<'a>(prefix: &str, code: &'a str) -> Vec<&'a str> {
    let in_group = |rest: &'a str| {
        let (mut depth, mut names) = (0, Vec::new());
        for (at, mark) in rest.match_indices(['{', '}', ',']) {
            depth += i32::from(mark == "{") - i32::from(mark == "}");
            match depth {
                0 => break,
                1 if mark != "}" => names.push(first_word(&rest[at + 1..])),
                _ => {}
            }
        }
        names
    };
    let names = |rest: &'a str| if rest.starts_with('{') { in_group(rest) } else { vec![first_word(rest)] };
    code.split(prefix).skip(1).flat_map(names).collect()
}

fn imports(source: &Path) -> Imports {
    let name = |path: &Path| path.file_stem().unwrap().to_str().unwrap().to_owned();
    let modules: Vec<_> = entries(source).into_iter().filter(|path| !["lib", "main"].contains(&&*name(path))).collect();
    // A name that the crate's root exports stands for the module that has it.
    let mut homes: BTreeMap<_, _> = modules.iter().map(|path| (name(path), name(path))).collect();
    for export in code(&source.join("lib.rs")).split("pub use ").skip(1) {
        let (export, _) = export.split_once(';').unwrap();
        let home = first_word(export.trim_start_matches("self::").trim_start_matches("crate::"));
        let names = names_after(&format!("{home}::"), export);
        homes.extend(names.into_iter().map(|own| (own.to_owned(), home.to_owned())));
    }
    let named = |path: &Path| {
        let code = code(path);
        let found = names_after("crate::", &code).into_iter().filter_map(|own| homes.get(own));
        found.filter(|home| **home != name(path)).cloned().collect()
    };
    modules.iter().map(|path| (name(path), named(path))).collect()
}

/// The modules that are in a cycle, or between two.
fn cycles(mut imports: Imports) -> Imports {
    loop {
        let left = imports.clone();
        imports.values_mut().for_each(|others| others.retain(|other| left.contains_key(other)));
        imports.retain(|module, others| !others.is_empty() && left.values().any(|own| own.contains(module)));
        if imports == left {
            return imports;
        }
    }
}

#[test]
fn no_top_level_modules_import_each_other() {
    for folder in CRATES {
        assert_eq!(cycles(imports(&repository().join(folder).join("src"))), Imports::new(), "in {folder}");
    }
}

#[test]
fn a_cycle_is_found_through_groups_and_exports() {
    let source = tempfile::tempdir().unwrap();
    let files = [
        ("lib.rs", "pub use first::{One, Uno};"),
        ("first.rs", "use crate::{leaf::{a, b}, second::Two};"),
        ("second.rs", "fn two() -> crate::Uno {}"),
        ("leaf.rs", "// crate::first"),
    ];
    files.iter().for_each(|(name, text)| fs::write(source.path().join(name), text).unwrap());
    assert_eq!(cycles(imports(source.path())).into_keys().collect::<Vec<_>>(), ["first", "second"]);
}
