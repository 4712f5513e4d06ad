//! Text has one meaning, whatever its type and collation, and whether a table or a `sql` step gives it.

use fastrand::Rng;

use super::answers::{Findings, Question};
use super::data::{Column, Kind, quoted};
use super::grammar::Grammar;
use super::{pick, rounds};
use crate::support::{Database, Layout, Project, Server, in_each_layout};

/// Latin-1 has them all. Types that pad, or that list their values, get them without the last.
const WORDS: [&str; 9] = ["b", "a", "A", "", "á", "Z", "ss", "ß", "a "];
const LISTED: &str = "'b', 'a', 'A', '', 'á', 'Z', 'ss', 'ß'";
const EXPRESSIONS_PER_TYPE: usize = 2;

/// Over `x` and `y`, in which `@` and `#` are two columns.
const QUERIES: &[&str] = &[
    "SELECT min(id) AS id, @ AS v FROM {x} x GROUP BY @",
    "SELECT dense_rank() OVER (ORDER BY @) + 100 * count(*) OVER (PARTITION BY @) AS id, @ AS v FROM {x} x",
    "SELECT count(DISTINCT @) AS id, min(@) || max(@) AS v FROM {x} x WHERE @ <> ''",
    "SELECT count(*) AS id, string_agg(DISTINCT @, '+') || string_agg(@, '+' ORDER BY @ DESC) AS v FROM {x} x",
    "SELECT id, @ || '|' || length(@) AS v FROM {x} x WHERE @ = 'a' OR @ IN ('ss', 'z') OR @ > 'b' OR @ LIKE 'A'",
    "SELECT 100 * x.id + y.id AS id, coalesce(x.@, y.#) AS v FROM {x} x JOIN {y} y ON x.@ = y.#",
    "SELECT 1 AS id, v FROM (SELECT @ AS v FROM {x} x UNION SELECT # FROM {y} y) both_sides",
    "SELECT id, @ AS v FROM {x} x WHERE @ IN (SELECT # FROM {y} y WHERE id IN (1, 6))",
];

/// What the types need first, and the types.
fn text_types(server: Server) -> (String, Vec<String>) {
    let (setup, types) = match server {
        Server::Postgres => (
            "CREATE EXTENSION citext; CREATE TYPE listed AS ENUM (LISTED); CREATE DOMAIN label AS varchar(5); \
             CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)",
            "text; varchar(5); char(3); name; citext; listed; label; text COLLATE loose; text COLLATE \"de-x-icu\"",
        ),
        Server::Mariadb | Server::Mysql => (
            "SELECT 1",
            "varchar(5); char(3); tinytext; longtext; varchar(5) CHARACTER SET latin1; varchar(5) CHARACTER SET utf16; \
             varchar(5) COLLATE utf8mb4_bin; text COLLATE utf8mb4_unicode_ci; enum(LISTED) COLLATE utf8mb4_bin",
        ),
        Server::Sqlite => ("SELECT 1", "text; varchar(5); char(3); clob; text COLLATE NOCASE; text COLLATE RTRIM"),
        Server::Duckdb | Server::Trino => ("SELECT 1", "varchar; varchar COLLATE NOCASE; enum(LISTED)"),
    };
    (setup.replace("LISTED", LISTED), types.replace("LISTED", LISTED).split("; ").map(String::from).collect())
}

/// Makes `things`, with a column of each type, and gives the columns' names.
fn create(database: &Database, reference: &Database) -> Vec<&'static str> {
    let (setup, types) = text_types(database.server);
    let names = &["t0", "t1", "t2", "t3", "t4", "t5", "t6", "t7", "t8"][..types.len()];
    let row = |(id, word): (usize, Option<&str>)| {
        let keeps_spaces = |ty: &str| !["char", "enum", "listed"].iter().any(|other| ty.starts_with(other));
        let cell =
            |ty: &String| word.map_or("NULL".into(), |word| quoted(if keeps_spaces(ty) { word } else { word.trim() }));
        format!("({id}, {})", types.iter().map(cell).collect::<Vec<_>>().join(", "))
    };
    let rows: Vec<_> = WORDS.map(Some).into_iter().chain([None, Some("a")]).enumerate().map(row).collect();
    let table = |ty: &dyn Fn(usize) -> String| {
        let columns: String = names.iter().enumerate().map(|(place, name)| format!(", {name} {}", ty(place))).collect();
        format!("CREATE TABLE things (id int{columns}); INSERT INTO things VALUES {}", rows.join(", "))
    };
    database.execute(&format!("{setup}; {}", table(&|place| types[place].clone())));
    reference.execute(&format!("CREATE SCHEMA src; SET search_path = src; {}", table(&|_| "text".into())));
    names.into()
}

fn questions(reference: &Database, names: &[&'static str], rng: &mut Rng) -> Vec<Question> {
    // Some types can only be copied until they are cast.
    let texts: String = names.iter().map(|name| format!(", CAST({name} AS text) AS {name}")).collect();
    let mut questions = Vec::new();
    for name in names {
        let columns = [Column { name, kind: Kind::Text, ty: "text", values: &[] }];
        let listed = QUERIES.iter().map(|query| query.replace('@', name).replace('#', pick(rng, names)));
        let mut queries: Vec<_> = listed.map(|query| [query.clone(), query]).collect();
        for _ in 0..EXPRESSIONS_PER_TYPE {
            let value = Grammar { rng, columns: &columns, tables: &["x"], risks: None }.expression(Kind::Text, 2);
            queries.push([value.ours, value.reference].map(|value| format!("SELECT id, {value} AS v FROM {{x}} x")));
        }
        for [ours, theirs] in queries {
            let [x, y] =
                [(); 2].map(|()| format!("(SELECT id{texts} FROM {})", pick(rng, &["src.things", "word_rows"])));
            questions.push(Question {
                query: ours.replace("{x}", &x).replace("{y}", &y),
                columns: vec![("id", Kind::Integer), ("v", Kind::Text)],
                answer: reference.query(&theirs.replace("{x}", "src.things").replace("{y}", "src.things")),
            });
        }
    }
    questions
}

in_each_layout!(agree_with_postgres, ask, and duckdb);

fn ask(layout: Layout) {
    // Only one table is read, so the split layout would repeat another. It tries the engine instead.
    let pushdown = if matches!(layout, Layout::Split(_)) { "off" } else { "auto" };
    let (project, reference) = (Project::new(layout), Database::reference());
    let names = create(project.database("src"), &reference);
    let mut findings = Findings::default();
    for (name, mut rng) in rounds(layout, 1) {
        findings.round = name;
        findings.ask(&project, &questions(&reference, &names, &mut rng), pushdown);
    }
    findings.assert_sound(0);
}
