//! A file in UTF-16, whose bytes sort otherwise than its characters.

use itertools::iproduct;

use super::{WAYS, lines, project_with, run};

/// In the order of their code points.
const WORDS: &str = "CREATE TABLE words (id int, word text); CREATE TABLE result (id int, word text);
    INSERT INTO words VALUES (1, ''), (2, 'a'), (3, 'a' || char(1)), (4, 'a '), (5, 'Ā'), (6, 'Ａ'), (7, '😀')";

fn flow(query: &str) -> String {
    format!("steps:\n  q:\n    query: {query}\n  load: {{ target: {{ from: q, table: dwh.result, mode: replace }} }}")
}

#[test]
fn text_is_ordered_by_code_point() {
    let queries = [
        ("SELECT 1 AS id, min(word) AS word FROM dwh.words WHERE id IN (2, 5, 6)", "1 | a"),
        ("SELECT 1 AS id, max(word) AS word FROM dwh.words", "1 | 😀"),
        ("SELECT id, word FROM dwh.words ORDER BY word LIMIT 1 OFFSET 4", "5 | Ā"),
        ("SELECT id, word FROM dwh.words WHERE word > 'a ' AND word < 'Ａ'", "5 | Ā"),
        ("SELECT id, greatest(word, 'b', NULL) || least(word, 'b') AS word FROM dwh.words WHERE id = 5", "5 | Āb"),
        (
            "SELECT count(*) AS id, 'in place' AS word FROM \
             (SELECT id, word, rank() OVER (ORDER BY word) AS place, max(word) OVER (ORDER BY id) AS most FROM dwh.words) w \
             WHERE place = id AND most = word",
            "7 | in place",
        ),
    ];
    for (encoding, (query, row)) in iproduct!(["UTF-16le", "UTF-16be"], queries) {
        let project = project_with(&format!("PRAGMA encoding = '{encoding}'; {WORDS}"), &flow(query));
        for way in WAYS {
            run(&project, way).success();
            assert_eq!(lines(&project, "SELECT * FROM result"), [row], "{encoding}, {way}: {query}");
        }
    }
}

#[test]
fn a_literal_of_many_lines_keeps_its_letters() {
    let text = "é\n".repeat(3000);
    let flow = format!(
        "params: {{ lines: {{ type: text, default: {text:?} }} }}\n{}",
        flow("SELECT id, :lines AS word FROM dwh.words WHERE id = 1")
    );
    let project = project_with(&format!("PRAGMA encoding = 'UTF-16le'; {WORDS}"), &flow);
    for way in WAYS {
        run(&project, way).success();
        assert_eq!(project.database("dwh").query("SELECT word FROM result"), [[Some(text.clone())]], "{way}");
    }
}

#[test]
fn a_script_for_utf8_does_not_sort_there() {
    let flow = flow("SELECT 1 AS id, min(word) AS word FROM dwh.words");
    let script = project_with(WORDS, &flow).output(&["sql", "flow.yaml"]);
    let project = project_with(&format!("PRAGMA encoding = 'UTF-16le'; {WORDS}"), &flow);
    project.database("dwh").run_script(&script).failure(1, &["the file is in UTF-16"]);
    project.output(&["catalog", "flow.yaml"]);
    project.database("dwh").run_script(&project.output(&["sql", "flow.yaml", "--offline"])).success();
}
