//! Finds the columns of a file source, their types and their spellings.

use std::ops::ControlFlow;

use downdraft_compiler::catalog::{
    DateOrder, DecimalMark, FileFormat, FileInfo, FileSpec, FoundFile, Spelling, TypeOrigin,
};
use downdraft_dialects::Type;
use downdraft_dialects::values::file_pattern::DateFormat;
use itertools::Itertools;

use super::block::Block;
use super::formats::{self, parquet::Parquet};
use super::infer::{Digits, Evidence, Family, Profile, Stated};
use super::locate::{Source, is_gzip, matching_paths};
use super::names::{arrange, arrange_declared, missing_column};
use crate::error::{Error, Result};

/// How many rows a sample has, over all files. Each file gives at least one block.
const SAMPLE_ROWS: u64 = 16_000;

/// How much larger text usually is than its compressed form.
const USUAL_COMPRESSION: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// The first rows of each file. Reading may then fail with [`Error::SampleContradicted`].
    Sample,
    Whole,
}

/// What was learned from reading one file.
#[derive(Default)]
struct Survey {
    names: Vec<String>,
    /// One for each name, unless the file states its types.
    profiles: Vec<Profile>,
    stated_types: Vec<Type>,
    uses_commas: bool,
    rows: u64,
    sampled: bool,
    /// The line of the first row that cannot be read, and why.
    first_problem: Option<(u64, String)>,
}

/// Blocks while it reads.
pub fn describe(spec: &FileSpec, extent: Extent) -> Result<FileInfo> {
    let paths = matching_paths(spec)?;
    let date_format = date_format(spec)?;
    let stated = Stated { mark: stated_mark(spec)?, date_format: date_format.as_ref() };
    let most_rows = if extent == Extent::Sample { SAMPLE_ROWS / paths.len().max(1) as u64 } else { u64::MAX };
    let mut info = FileInfo::default();
    let mut surveys = Vec::new();
    for path in &paths {
        let source = Source { spec, path };
        let survey = survey(source, stated, most_rows)?;
        info.bytes += source.size()?;
        info.rows += survey.rows;
        info.sampled |= survey.sampled;
        surveys.push(survey);
    }
    let names = column_names(spec, &surveys);
    if names.is_empty() && !paths.is_empty() {
        let source = Source { spec, path: &paths[0] };
        return Err(match &surveys[0].first_problem {
            Some((line, problem)) => source.error_at(*line, problem),
            None => source.error("the file is empty, so its columns are unknown; declare them in `columns`"),
        });
    }
    let positions: Vec<_> =
        surveys.iter().map(|survey| arrange(names.iter().map(String::as_str), &survey.names, spec)).collect();
    let overall = surveys.iter().map(Survey::evidence).fold((Evidence::None, Evidence::None), both);
    for ((path, survey), positions) in paths.into_iter().zip(&surveys).zip(&positions) {
        info.files.push(FoundFile { path, spellings: survey.spellings(positions, stated, overall) });
    }
    for (column, name) in names.into_iter().enumerate() {
        let appearances = surveys.iter().zip(&positions).zip(&info.files);
        let appearances =
            appearances.filter_map(|((survey, at), file)| Some((survey, at[column]?, file.spellings[column])));
        let (ty, origin) = match spec.columns.iter().find(|(declared, _)| declared.text == name) {
            Some((_, ty)) => (ty.clone(), TypeOrigin::Declared),
            None => common_type(appearances),
        };
        info.columns.push((name, ty));
        info.origins.push(origin);
    }
    Ok(info)
}

pub fn date_format(spec: &FileSpec) -> Result<Option<DateFormat>> {
    let invalid = |text| {
        Error::File(format!(
            "{}: `date_format: {text}` needs a year (YYYY or YY), a month (MM or MON) and a day (DD), and may have \
             HH24, HH12, MI, SS and AM",
            spec.path
        ))
    };
    spec.date_format.as_ref().map(|text| DateFormat::parse(text).ok_or_else(|| invalid(text))).transpose()
}

fn stated_mark(spec: &FileSpec) -> Result<Option<DecimalMark>> {
    match spec.decimal {
        None => Ok(None),
        Some('.') => Ok(Some(DecimalMark::Point)),
        Some(',') => Ok(Some(DecimalMark::Comma)),
        Some(other) => Err(Source { spec, path: &spec.path }.error(format!("`decimal` is `.` or `,`, not `{other}`"))),
    }
}

fn survey(source: Source, stated: Stated, most_rows: u64) -> Result<Survey> {
    let format = source.format()?;
    let mut survey = Survey::default();
    if format == FileFormat::Parquet {
        let file = Parquet::open(source)?;
        survey = Survey {
            names: file.names.to_vec(),
            rows: file.rows(),
            stated_types: file.types,
            uses_commas: true,
            ..survey
        };
    } else {
        let mut bytes_seen = 0;
        formats::scan(source, &mut |block| {
            // Stopping only at the block after the last one needed tells a sample from a whole file.
            survey.sampled = survey.rows > most_rows;
            if survey.sampled {
                return ControlFlow::Break(());
            }
            bytes_seen += block.rows.iter().map(|row| row.raw.len() as u64 + 1).sum::<u64>();
            survey.observe(&block, source.spec, stated);
            ControlFlow::Continue(())
        })?;
        if survey.sampled {
            let factor = if is_gzip(source.path) || format == FileFormat::Xlsx { USUAL_COMPRESSION } else { 1 };
            survey.rows = survey.rows.max(source.size()? * factor / (bytes_seen / survey.rows).max(1));
        }
    }
    // JSON objects may omit keys, and an empty file has no header to check.
    let missing = arrange_declared(&survey.names, source.spec).iter().position(Option::is_none);
    match missing.filter(|_| format != FileFormat::JsonLines && !survey.names.is_empty()) {
        Some(missing) => Err(source.error(missing_column(&source.spec.columns[missing].0.text, &survey.names))),
        None => Ok(survey),
    }
}

type FileEvidence = (Evidence<DecimalMark>, Evidence<DateOrder>);

fn both(one: FileEvidence, other: FileEvidence) -> FileEvidence {
    (one.0.and(other.0), one.1.and(other.1))
}

impl Survey {
    fn observe(&mut self, block: &Block, spec: &FileSpec, stated: Stated) {
        self.names = block.names.to_vec();
        self.profiles.resize(self.names.len(), Profile::default());
        self.uses_commas = block.uses_commas;
        self.rows += block.rows.len() as u64;
        let first_problem = || block.rows.iter().find_map(|row| Some((row.line, row.problem.clone()?)));
        self.first_problem = self.first_problem.take().or_else(first_problem);
        let declared = arrange_declared(&self.names, spec);
        for (position, profile) in self.profiles.iter_mut().enumerate() {
            let ty = declared.iter().position(|at| *at == Some(position)).map(|column| &spec.columns[column].1);
            let shows_spelling = ty.is_some_and(|ty| ty.is_number() || ty.is_timestamp() || *ty == Type::Date);
            for cell in block.column(position).flatten() {
                if !shows_spelling && (ty.is_some() || profile.family == Family::Text) {
                    // Numbers and dates among other text say nothing about the other columns.
                    (profile.mark, profile.order) = (Evidence::None, Evidence::None);
                    break;
                }
                profile.observe(&cell, stated);
            }
        }
    }

    fn evidence(&self) -> FileEvidence {
        let telling = self.profiles.iter().filter(|profile| profile.family != Family::Text);
        telling.map(|profile| (profile.mark, profile.order)).fold((Evidence::None, Evidence::None), both)
    }

    /// A column's own values count first, then those of its file, then those of all files.
    fn spellings(&self, positions: &[Option<usize>], stated: Stated, overall: FileEvidence) -> Vec<Spelling> {
        let (mark, order) = self.evidence();
        let presumed = if self.uses_commas { Evidence::For(DecimalMark::Point) } else { Evidence::None };
        let (mark, order) = (mark.or(presumed).or(overall.0), order.or(overall.1));
        let spelling = |position: &Option<usize>| {
            let own = position.and_then(|position| self.profiles.get(position)).cloned().unwrap_or_default();
            Spelling { decimal: stated.mark.or(own.mark.or(mark).choice()), order: own.order.or(order).choice() }
        };
        positions.iter().map(spelling).collect()
    }
}

/// The columns of all files in the order in which they first appear, then the declared ones that none has.
fn column_names(spec: &FileSpec, surveys: &[Survey]) -> Vec<String> {
    let mut known: Vec<_> = spec.columns.iter().map(|(name, _)| name.text.clone()).collect();
    let mut ordered = Vec::new();
    for survey in surveys {
        let positions = arrange(known.iter().map(String::as_str), &survey.names, spec);
        for (position, name) in survey.names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            let column = positions.iter().position(|at| *at == Some(position)).unwrap_or_else(|| {
                known.push(name.clone());
                known.len() - 1
            });
            ordered.push(column);
        }
    }
    ordered.into_iter().chain(0..known.len()).unique().map(|column| known[column].clone()).collect()
}

/// The type that holds a column's values in each file that has it.
fn common_type<'a>(appearances: impl Iterator<Item = (&'a Survey, usize, Spelling)>) -> (Type, TypeOrigin) {
    let (mut family, mut digits, mut stated) = (Family::Empty, Digits::default(), None);
    for (survey, position, spelling) in appearances {
        match survey.profiles.get(position) {
            Some(profile) => {
                family = family.and(if profile.is_conflicting() { Family::Text } else { profile.family });
                digits = digits.and(profile.digits(spelling));
            }
            None => {
                let ty = &survey.stated_types[position];
                stated = Some(stated.map_or_else(|| ty.clone(), |earlier| widened(&earlier, ty)));
            }
        }
    }
    let ty = match family {
        Family::Empty => return stated.map_or((Type::Text, TypeOrigin::Assumed), |ty| (ty, TypeOrigin::Declared)),
        Family::Boolean => Type::Boolean,
        Family::Number => digits.ty(),
        Family::Date => Type::Date,
        Family::Timestamp => Type::Timestamp(6),
        Family::TimestampTz => Type::TimestampTz(6),
        Family::Time => Type::Time,
        Family::Json => Type::Json,
        Family::Text => Type::Text,
    };
    (ty, TypeOrigin::Inferred)
}

fn widened(one: &Type, other: &Type) -> Type {
    match (one.digits(), other.digits()) {
        _ if one == other => one.clone(),
        _ if one.is_integer() && other.is_integer() => Type::BigInt,
        (Some((precision, scale)), Some((other_precision, other_scale))) => {
            let places = scale.max(other_scale);
            Type::decimal((precision - scale).max(other_precision - other_scale) + places, places)
        }
        _ if one.is_float() && other.is_float() => Type::Double,
        _ => Type::Text,
    }
}
