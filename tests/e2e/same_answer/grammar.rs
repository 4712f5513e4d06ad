//! Random typed expressions, each in our SQL and in PostgreSQL's with the same meaning.

use fastrand::Rng;

use super::data::{Column, Kind, WORDS, quoted};
use super::pick;

/// Text in both languages. They differ where the manual departs from PostgreSQL.
#[derive(Clone, Default)]
pub struct Sql {
    pub ours: String,
    pub reference: String,
}

impl From<&str> for Sql {
    fn from(text: &str) -> Self {
        Self { ours: text.into(), reference: text.into() }
    }
}

impl Sql {
    /// Fills each `{hole}` of a template. `«a¦b»` is `a` in our SQL and `b` in the reference's.
    pub fn fill(template: &str, mut hole: impl FnMut(&str) -> Sql) -> Self {
        let (mut filled, mut rest) = (Self::default(), template);
        while let Some((before, after)) = rest.split_once(['{', '«']) {
            let is_hole = rest[before.len()..].starts_with('{');
            let (inside, after) = after.split_once(if is_hole { '}' } else { '»' }).unwrap();
            let part = match inside.split_once('¦') {
                Some((ours, reference)) => Self { ours: ours.into(), reference: reference.into() },
                None => hole(inside),
            };
            filled.ours += &[before, &part.ours].concat();
            filled.reference += &[before, &part.reference].concat();
            rest = after;
        }
        Self { ours: filled.ours + rest, reference: filled.reference + rest }
    }
}

/// A hole is a kind's letter; `x` and `y` are any one kind, the same in a template. A capital is a leaf. Other holes
/// are in [`Grammar::hole`]. A template that begins with `!` can fail.
const FORMS: &[(Kind, &[&str])] = &[
    (
        Kind::Boolean,
        &[
            "({x} {compare} {x})",
            "({x} {compare} {x})",
            "({i} {compare} {m})",
            "({m} {compare} {f})",
            "({d} {compare} {s})",
            "({b} AND {b})",
            "({b} OR {b})",
            "(NOT {b})",
            "({x} IS {not}NULL)",
            "({x} IS {not}DISTINCT FROM {x})",
            "({b} IS {not}TRUE)",
            "({b} IS {not}FALSE)",
            "({x} {not}IN ({X}, {X}, {x}))",
            "({x} {not}BETWEEN {x} AND {x})",
            "({t} {not}IN ('a', 'b', 'c', 'd', 'é', 'f', 'g', 'h', 'i', 'j', 'k', 'ab', 'ss', {word}))",
            "({t} {not}LIKE {like})",
            "({t} ILIKE {like})",
            "({t} ~ {regex})",
            "({t} ~* {regex})",
            "starts_with({t}, {t})",
            "({t} SIMILAR TO '(a|b)%')",
            "!CAST({t} AS boolean)",
        ],
    ),
    (
        Kind::Integer,
        &[
            "!({i} + {i})",
            "!({i} - {i})",
            "!({i} * {i})",
            "!({i} / {i})",
            "!({i} % {i})",
            "!(- {i})",
            "!abs({i})",
            "({i} % 3)",
            "({i} / 2)",
            "sign({i}«¦::numeric»)",
            "length({t})",
            "position({t} IN {t})",
            "ascii({t})",
            "({d} - {d})",
            "CAST(extract({part} FROM {d}) AS int)",
            "CAST(extract({part} FROM {s}) AS int)",
            "CAST(extract(hour FROM {s}) AS int)",
            "CAST(extract(minute FROM {s}) AS int)",
            "!CAST({m} AS int)",
            "!CAST({f} AS bigint)",
            "!CAST({i} AS smallint)",
            "!CAST({t} AS int)",
            "!CAST(spelled AS bigint)",
            "CAST({b} AS int)",
            "!«try_cast(spelled AS int)¦attempt(spelled, NULL::int)»",
            "!«try_cast(large AS int)¦attempt(large::text, NULL::int)»",
        ],
    ),
    (
        Kind::Decimal,
        &[
            "({m} + {m})",
            "({m} - {m})",
            "({M} * {M})",
            "!({m} + {i})",
            "({M} * {count})",
            "(- {m})",
            "abs({m})",
            "sign({m})",
            "!«¦round(round»(CAST({m} AS decimal(12,3))«¦, 40)» / {M}«¦, 10»)",
            "!({m} % {M})",
            "round({m})",
            "round({m}, {places})",
            "trunc({m}, {places})",
            "floor({m})",
            "ceil({m})",
            "!CAST({m} AS decimal(5,1))",
            "!CAST({i} AS decimal(12,2))",
            "!CAST({f} AS decimal(12,2))",
            "!CAST(spelled AS decimal(7,2))",
            "extract(second FROM {s})",
            "!extract(epoch FROM {s})",
            "!«try_cast(spelled AS decimal(7,2))¦round(attempt(spelled, NULL::price), 2)»",
        ],
    ),
    (
        Kind::Double,
        &[
            "!({f} + {f})",
            "!({f} - {f})",
            "!({f} * {f})",
            "!({f} / {f})",
            "!({f} * {i})",
            "!({m} + {f})",
            "(- {f})",
            "abs({f})",
            "sign({f})",
            "round({f})",
            "trunc({f})",
            "floor({f})",
            "ceil({f})",
            "!sqrt({f})",
            "!ln({f})",
            "!log10({f})",
            "!exp({F})",
            "!power({F}, {F})",
            "CAST({i} AS double precision)",
            "CAST({m} AS double precision)",
            "!CAST(spelled AS double precision)",
        ],
    ),
    (
        Kind::Text,
        &[
            "({t} || {t})",
            "({t} || {i})",
            "concat({t}, {i}, {d})",
            "concat_ws({T}, {t}, {t})",
            "upper({t})",
            "lower({t})",
            "initcap({t})",
            "trim({t})",
            "ltrim({t})",
            "rtrim({t})",
            "btrim({t}, {t})",
            "substr({t}, {count})",
            "!substr({t}, {count}, {count})",
            "substr({t}, ({i} % 100)«¦::int», 2)",
            "left({t}, {count})",
            "right({t}, {count})",
            "left({t}, ({i} % 100)«¦::int»)",
            "lpad({t}, {count}, {t})",
            "rpad({t}, {count}, {t})",
            "replace({t}, {t}, {t})",
            "translate({t}, {t}, {t})",
            "!split_part({t}, {t}, {count})",
            "repeat({t}, {count})",
            "reverse({t})",
            "md5({t})",
            "!chr(({i} % 300)«¦::int»)",
            "regexp_replace({t}, {regex}, {replacement})",
            "regexp_replace({t}, {regex}, {replacement}, 'g')",
            "regexp_substr({t}, {regex})",
            "CAST({i} AS text)",
            "CAST({b} AS text)",
            "CAST({d} AS text)",
            "CAST({s} AS text)",
            "!CAST(CAST({m} AS decimal(14,3)) AS text)",
            "CAST({F} AS text)",
            "CAST({t} AS varchar(2))",
            "to_char({d}, {format})",
            "to_char({s}, {format})",
        ],
    ),
    (
        Kind::Date,
        &[
            "({d} + {count})",
            "({d} - {count})",
            "({d} + ({i} % 1000)«¦::int»)",
            "CAST({s} AS date)",
            "CAST({d} + INTERVAL '1' MONTH AS date)",
            "!make_date(2024, ({i} % 14)«¦::int», 30)",
            "!CAST(nullif(spelled, '31.12.1999') AS date)",
            "!to_date(to_char({d}, 'DD.MM.YYYY'), 'DD.MM.YYYY')",
            "!to_date(to_char({d}, 'YYYYDDMM'), 'YYYYMMDD')",
            "to_date(to_char({d}, 'Mon DD, YY'), 'Mon DD, YY')",
        ],
    ),
    (
        Kind::Timestamp,
        &[
            "({s} + {interval})",
            "({s} - {interval})",
            "({d} + {interval})",
            "date_trunc({unit}, {s})",
            "CAST({d} AS timestamp)",
            "CAST({s} AS timestamp(0))",
            "CAST({s} AS timestamp(3))",
            "!CAST(spelled AS timestamp)",
            "to_timestamp(to_char({s}, 'YYYYMMDD HH12:MI:SS.US PM'), 'YYYYMMDD HH12:MI:SS.US PM')«¦::timestamp»",
        ],
    ),
];

/// Of any kind, which is `y`.
const CHOICES: &[&str] = &[
    "CASE WHEN {b} THEN {y} ELSE {y} END",
    "CASE WHEN {b} THEN {y} WHEN {b} THEN {y} END",
    "CASE {x} WHEN {x} THEN {y} ELSE {y} END",
    "coalesce({y}, {y})",
    "nullif({y}, {y})",
    "greatest({y}, {y})",
    "least({y}, {y}, {y})",
];

/// What the reference needs for `try_cast`.
pub const REFERENCE_FUNCTIONS: &str = "
    CREATE DOMAIN price AS decimal(7,2);
    CREATE FUNCTION attempt(value text, INOUT result anyelement) LANGUAGE plpgsql AS $$
    BEGIN EXECUTE format('SELECT %L::%s', value, pg_typeof(result)) INTO result;
    EXCEPTION WHEN data_exception THEN END $$";

pub const KINDS: [(char, Kind); 7] = [
    ('b', Kind::Boolean),
    ('i', Kind::Integer),
    ('m', Kind::Decimal),
    ('f', Kind::Double),
    ('t', Kind::Text),
    ('d', Kind::Date),
    ('s', Kind::Timestamp),
];

pub struct Grammar<'a> {
    pub rng: &'a mut Rng,
    pub columns: &'a [Column],
    /// The names that the columns are read through.
    pub tables: &'a [&'a str],
    /// The parts that can fail, in the reference's SQL. With `None`, none are made.
    pub risks: Option<Vec<String>>,
}

impl Grammar<'_> {
    pub fn any_kind(&mut self) -> Kind {
        pick(self.rng, &KINDS).1
    }

    pub fn expression(&mut self, kind: Kind, depth: u8) -> Sql {
        if depth == 0 {
            return self.leaf(kind);
        }
        let forms = if self.rng.u8(..6) == 0 { CHOICES } else { forms_of(kind) };
        let allowed: Vec<_> = forms.iter().filter(|form| self.risks.is_some() || !form.starts_with('!')).collect();
        let form = pick(self.rng, &allowed);
        self.fill(form, kind, depth)
    }

    /// One operation that can fail, on leaves that are columns where there are any.
    pub fn risk(&mut self, kind: Kind) -> Sql {
        let risky: Vec<_> = forms_of(kind).iter().filter(|form| form.starts_with('!')).collect();
        let form = pick(self.rng, &risky);
        self.fill(form, kind, 1)
    }

    fn fill(&mut self, form: &str, kind: Kind, depth: u8) -> Sql {
        let shared = self.any_kind();
        let mut filled = Sql::fill(form.trim_start_matches('!'), |hole| {
            let kinds = KINDS.into_iter().chain([('x', shared), ('y', kind)]);
            match kinds.into_iter().find(|(letter, _)| hole.eq_ignore_ascii_case(&letter.to_string())) {
                Some((_, kind)) if hole.contains(char::is_uppercase) => self.leaf(kind),
                Some((_, kind)) => {
                    let depth = self.rng.u8(depth.saturating_sub(2)..depth);
                    self.expression(kind, depth)
                }
                None => self.hole(hole).as_str().into(),
            }
        });
        if kind == Kind::Integer {
            filled.reference = format!("({})::bigint", filled.reference);
        }
        if let Some(risks) = self.risks.as_mut().filter(|_| form.starts_with('!')) {
            risks.push(filled.reference.clone());
        }
        filled
    }

    fn leaf(&mut self, kind: Kind) -> Sql {
        let columns: Vec<_> = self.columns.iter().filter(|column| column.kind == kind).collect();
        if !columns.is_empty() && self.rng.u8(..4) > 0 {
            return format!("{}.{}", pick(self.rng, self.tables), pick(self.rng, &columns).name).as_str().into();
        }
        let word = self.hole("word") + "«¦::text»";
        let (ty, literals): (_, &[&str]) = match kind {
            Kind::Boolean => ("boolean", &["true", "false"]),
            Kind::Integer => ("bigint", &["0«¦::bigint»", "1«¦::bigint»", "(-2)«¦::bigint»", "10«¦::bigint»"]),
            Kind::Decimal => ("decimal(4,1)", &["0.0", "0.5", "(-1.25)", "3.000", "0.1"]),
            Kind::Double => ("double precision", &["CAST(0.5 AS double precision)", "CAST(-2 AS double precision)"]),
            Kind::Text => ("text", &[&word]),
            Kind::Date => ("date", &["DATE '2024-02-29'", "DATE '1999-12-31'"]),
            Kind::Timestamp => {
                ("timestamp", &["TIMESTAMP '2024-02-29 00:00:00'", "TIMESTAMP '2024-01-31 10:20:30.75'"])
            }
        };
        let null = format!("CAST(NULL AS {ty})");
        Sql::fill(if self.rng.u8(..12) == 0 { &null } else { pick(self.rng, literals) }, |_| unreachable!())
    }

    fn hole(&mut self, name: &str) -> String {
        let mut text = |choices: &[&str]| quoted(pick(self.rng, choices));
        let choices: &[&str] = match name {
            "word" => return text(WORDS),
            "like" => {
                return text(&[
                    "a%", "%a", "_", "%", "", "a_", "%b%", "a\\%b", "a\\_b", "a\\\\b", "_😀_", "É", "x_y", "*%", "%[a]",
                ]);
            }
            "regex" => {
                return text(&[
                    "a",
                    "^a",
                    "b$",
                    "a|ab",
                    "[a-c]+",
                    "a*",
                    "\\d+",
                    "\\s",
                    "(a)(b)?",
                    "^.$",
                    "[[:upper:]]",
                    "x.y",
                    "\\w+",
                    "[^a]",
                    "a+?",
                    "\\ya",
                ]);
            }
            "replacement" => return text(&["", "-", "<\\&>", "\\1\\1", "$1", "\\\\"]),
            "unit" => return text(&["year", "quarter", "month", "week", "day", "hour", "minute", "second"]),
            "format" => {
                return text(&[
                    "YYYYMMDD",
                    "YYYY-MM-DD HH24:MI:SS",
                    "DD.MM.YY",
                    "HH12:MI AM",
                    "SS.MS US",
                    "Mon DDD \"Q\"Q",
                    "IYYY-IW-ID",
                    "FMDay, FMDDth FMMonth",
                    "MONTH dy D W WW",
                    "J CC SSSS RM",
                    "100% YYYY",
                ]);
            }
            "interval" => {
                return format!(
                    "INTERVAL {}",
                    text(&[
                        "1 day",
                        "1 month",
                        "13 months",
                        "1 year",
                        "36 hours",
                        "90 minutes",
                        "0.5 seconds",
                        "1 month 2 days"
                    ])
                );
            }
            "compare" => &["=", "=", "<>", "<", "<=", ">", ">="],
            "not" => &["", "NOT "],
            "count" => &["0", "1", "2", "3", "5", "(-1)", "(-2)"],
            "places" => &["0", "1", "2", "6", "-1"],
            "part" => &["year", "quarter", "month", "week", "day", "dow", "isodow", "doy", "isoyear"],
            other => panic!("no hole is named {other}"),
        };
        pick(self.rng, choices).into()
    }
}

fn forms_of(kind: Kind) -> &'static [&'static str] {
    FORMS.iter().find(|(own, _)| *own == kind).unwrap().1
}
