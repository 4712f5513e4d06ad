//! Values that only PostgreSQL stores, and so the searches leave out: the engine treats them as it does.

use super::answers::{Findings, Question};
use super::data::Kind;
use crate::support::{Database, Layout, Project, Server};

const TABLE: &str = r"
    CREATE TABLE rare (id int, n numeric, x double precision, r real, d date, z timestamptz, t time, u uuid, b bytea);
    INSERT INTO rare VALUES
      (1, 1.50, 0, 0.1, 'infinity', '2024-03-01 01:00+02', '24:00', '00000000-0000-0000-0000-0000000000aa', '\x00ff'),
      (2, 1.5, '-0', 1234567, '-infinity', 'infinity', '00:00:00.5', 'f0000000-0000-0000-0000-000000000000', ''),
      (3, 'NaN', 'NaN', 'NaN', '0044-03-15 BC', '1999-12-31 23:59:59.5+00', '12:30', NULL, '\x00'),
      (4, -1e45, '-Infinity', '-0', '12345-01-01', '0001-01-01 00:00+00', NULL, NULL, NULL),
      (5, 10, 'Infinity', 1e-5, '2024-02-29', NULL, '12:30', '00000000-0000-0000-0000-0000000000aa', '\x00ff'),
      (6, 9.999, 2.5, 3.5, NULL, '2024-02-29 23:00+00', '23:59:59.999999', NULL, '\x7f'),
      (7, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
      (8, 0.000, 1e-320, 1e30, '9999-12-31', '1969-12-31 23:59:59.999999+00', '01:02:03', NULL, '\x80')";

/// `@` is each column in turn.
const OF_EVERY_TYPE: &[&str] = &[
    "SELECT id, CAST(@ AS text) AS v FROM src.rare",
    "SELECT id, rank() OVER (ORDER BY @ DESC) AS v FROM src.rare",
    "SELECT min(id) AS id, count(*) AS v FROM src.rare GROUP BY @",
    "SELECT one.id, other.id AS v FROM src.rare one JOIN src.rare other ON one.@ = other.@",
    "SELECT one.id, count(*) AS v FROM src.rare one JOIN src.rare other ON one.@ < other.@ GROUP BY one.id",
];

const OTHERS: &[&str] = &[
    "SELECT 1 AS id, concat(min(n), max(n), ' ', min(x), max(x), ' ', max(r), min(d), max(z), max(t)) AS v FROM src.rare",
    "SELECT id, CAST(max(x) OVER (ORDER BY id ROWS 1 PRECEDING) AS text) AS v FROM src.rare WHERE id > 2",
    "SELECT id, CAST(sum(x) OVER (ORDER BY id ROWS 1 PRECEDING) AS text) AS v FROM src.rare",
    "SELECT id, count(*) OVER (ORDER BY x RANGE BETWEEN 3 PRECEDING AND 1 FOLLOWING) AS v FROM src.rare",
    "SELECT id, CAST(d + 1 AS text) AS v FROM src.rare",
    "SELECT id, CAST(CAST(z AS date) AS text) AS v FROM src.rare",
    "SELECT id, CAST(CAST(z AS timestamp(0)) AS text) AS v FROM src.rare",
    "SELECT id, CAST(date_trunc('week', z + INTERVAL '1 month') AS text) AS v FROM src.rare",
    "SELECT id, to_char(z, 'YYYY-MM-DD AD HH24 TZ TZH:TZM') AS v FROM src.rare",
    "SELECT id, CAST(CAST(r AS numeric) AS text) AS v FROM src.rare",
    "SELECT id, CAST(CAST(n AS double precision) AS text) AS v FROM src.rare",
    "SELECT id, CAST(CAST(CAST(z AS text) AS timestamptz) AS text) AS v FROM src.rare",
    "SELECT id, CAST(CAST(CAST(t AS text) AS time) AS text) AS v FROM src.rare",
    "SELECT id, CAST(extract(epoch FROM t) AS text) AS v FROM src.rare",
    "SELECT id, concat(extract(month FROM d), '/', extract(dow FROM d), '/', extract(hour FROM z)) AS v FROM src.rare",
    "SELECT id, CAST(CAST(CAST(d AS text) AS date) AS text) AS v FROM src.rare",
    "SELECT 1 AS id, CAST(CAST(spelled AS timestamptz) AS text) AS v FROM (VALUES ('1/2/24'), ('01-Feb-69'), ('Feb 1, 70'), \
     ('240229'), ('044-03-15'), ('1/2/024'), ('0044-03-15 12:00:00+00 BC'), ('2024-10-27 02:30 Europe/Berlin'), \
     ('2024-03-31 02:30 europe/berlin'), ('2024-07-01 12:00:00 America/Port-au-Prince')) s (spelled)",
    "SELECT 1 AS id, concat('ǅ' ~ '[[:upper:]]', 'ǅ' ~ '[[:lower:]]') AS v",
    "SELECT 1 AS id, CAST(CAST(TIMESTAMP '1999-12-31 00:00:00.5' AS timestamp(0)) AS text) AS v",
    "SELECT id, CAST(CAST(u AS text) ~* '[[:upper:]]' AS text) AS v FROM src.rare",
];

#[test]
fn agree_with_postgres() {
    let (project, reference) = (Project::new(Layout::One(Server::Postgres)), Database::reference());
    project.database("src").execute(TABLE);
    reference.execute(&format!("SET timezone = 'UTC'; CREATE SCHEMA src; SET search_path = src; {TABLE}"));
    let of_column = |column| OF_EVERY_TYPE.iter().map(move |query| query.replace('@', column));
    let queries = ["n", "x", "r", "d", "z", "t", "u", "b"].into_iter().flat_map(of_column);
    let questions = queries.chain(OTHERS.iter().map(|query| (*query).to_owned())).map(|query| Question {
        answer: reference.query(&query),
        columns: vec![("id", Kind::Integer), ("v", Kind::Text)],
        query,
    });
    let questions: Vec<_> = questions.collect();
    let mut findings = Findings::default();
    findings.ask(&project, &questions, "off");
    findings.ask(&project, &questions, "auto");
    findings.assert_sound(0);
}
