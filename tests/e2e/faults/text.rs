//! Text stays text: whatever names, values, literals and parameters hold, through `run` and through the stock clients.

use fastrand::Rng;
use serde_json::json;

use crate::support::{Cases, Databases, Layout, Project, Server, in_each_layout};

const PIECES: &[&str] = &[
    "'",
    "''",
    "\"",
    "`",
    "\\",
    "\\'",
    "--",
    "# ",
    "/*",
    "*/",
    "/*!",
    ";",
    "\n",
    "\t",
    "$$",
    "$1",
    "?",
    ":p",
    ":'p'",
    "%",
    "é",
    "]",
    "\n\\q\n",
    "\n\\.\n",
    "\n.quit\n",
    "\ndelimiter //\n",
    "\ngo\n",
    "\n/\n",
    " ",
];
/// No database takes these in every name.
const IN_VALUES_ONLY: &[&str] = &["\r\n", "\x1a", "😀", "\0"];

fn awkward(rng: &mut Rng, pieces: &[&str]) -> String {
    (0..4).map(|_| *rng.choice(pieces).unwrap()).collect()
}

fn quoted(text: &str, mark: &str) -> String {
    format!("{mark}{}{mark}", text.replace(mark, &mark.repeat(2)))
}

fn hex(text: &str) -> String {
    text.bytes().map(|byte| format!("{byte:02X}")).collect()
}

/// SQL that makes a text from `hex`, and SQL that gives the hex of `column`.
fn codecs(server: Server, hex: &str, column: &str) -> (String, String) {
    match server {
        Server::Postgres => {
            (format!("convert_from('\\x{hex}', 'UTF8')"), format!("upper(encode(convert_to({column}, 'UTF8'), 'hex'))"))
        }
        Server::Sqlite => (format!("CAST(x'{hex}' AS text)"), format!("hex({column})")),
        Server::Duckdb => (format!("decode(from_hex('{hex}'))"), format!("hex({column})")),
        _ => (format!("convert(x'{hex}' USING utf8mb4)"), format!("hex({column})")),
    }
}

fn check(databases: &Databases, layout: Layout, rng: &mut Rng) {
    let project = Project::over(databases);
    let (src, dwh) = (project.database("src"), project.database("dwh"));
    let mut pieces = [PIECES, IN_VALUES_ONLY].concat();
    pieces.retain(|piece| *piece != "\0" || !layout.servers().contains(&Server::Postgres));
    let [from, into, column] = ["s", "t", "c"].map(|start| quoted(&format!("{start}{}x", awkward(rng, PIECES)), "\""));
    let [value, parameter, literal] = [(); 3].map(|()| awkward(rng, &pieces));

    let stored = codecs(src.server, &hex(&value), "").0;
    src.execute(&format!(
        "CREATE TABLE {from} (id int PRIMARY KEY, {column} text); INSERT INTO {from} VALUES (1, {stored})"
    ));
    dwh.execute(&format!("CREATE TABLE {into} (id int PRIMARY KEY, {column} text, given text, written text)"));
    let query = format!("SELECT id, {column}, :p AS given, {} AS written FROM src.{from}", quoted(&literal, "'"));
    let flow = json!({
        "params": { "p": { "type": "text", "default": parameter } },
        "steps": {
            "rows": { "query": query },
            "load": { "target": { "from": "rows", "table": format!("dwh.{into}"), "mode": "sync", "keys": ["id"] } },
        },
    });
    project.write("text.yaml", flow.to_string());

    let loaded = [column.as_str(), "given", "written"].map(|column| codecs(dwh.server, "", column).1).join(", ");
    let assert_loaded = |way: &str| {
        let wanted = [&value, &parameter, &literal].map(|text| hex(text)).join(" | ");
        assert_eq!(dwh.lines(&format!("SELECT {loaded} FROM {into}")), [wanted], "{way}: {flow}");
        dwh.execute(&format!("UPDATE {into} SET {column} = NULL, given = NULL"));
    };
    for pushdown in ["auto", "off"] {
        project.output(&["run", "text.yaml", "--pushdown", pushdown]);
        assert_loaded(pushdown);
    }
    if !databases.is_split() {
        dwh.run_script(&project.output(&["sql", "text.yaml"])).success();
        assert_loaded("script");
    }
    src.execute(&format!("DROP TABLE {from}"));
    dwh.execute(&format!("DROP TABLE {into}"));
}

// `TIMES=50` tries more.
in_each_layout!(stays_text, |layout| {
    let (databases, mut cases) = (Databases::new(layout), Cases::default());
    for seed in 0..4 * std::env::var("TIMES").map_or(1, |times| times.parse().unwrap()) {
        cases.check(&format!("seed {seed}"), || check(&databases, layout, &mut Rng::with_seed(seed)));
    }
}, and duckdb);
