//! Finds the columns of a file source, their types and their spellings.

use std::ops::ControlFlow;
use std::panic::resume_unwind;

use downdraft_compiler::catalog::{
    DateOrder, DecimalMark, FileFormat, FileInfo, FileSpec, FoundFile, Spelling, TypeOrigin,
};
use downdraft_dialects::Type;
use downdraft_dialects::values::file_pattern::DateFormat;
use itertools::Itertools;

use super::block::{Block, MAX_COLUMNS};
use super::folders::Folders;
use super::formats::{self, parquet::Parquet};
use super::infer::{Digits, Evidence, Family, Profile, Stated};
use super::locate::{Source, is_gzip};
use super::names::{arrange, arrange_declared, columns_at, missing_column};
use super::stated::{self, StatedType};
use super::storage::Storage;
use crate::error::{Error, Result};

/// How many rows a sample has, over all files. Each file gives at least one block.
const SAMPLE_ROWS: u64 = 16_000;

/// A sample of very long rows ends sooner.
const SAMPLE_BYTES: u64 = 32 << 20;

const OBJECTS_AT_ONCE: usize = 8;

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
    stated_types: Vec<StatedType>,
    uses_commas: bool,
    rows: u64,
    sampled: bool,
    /// The line of the first row that cannot be read, and why.
    first_problem: Option<(u64, String)>,
}

/// Blocks while it reads.
pub fn describe(spec: &FileSpec, extent: Extent, storage: &Storage) -> Result<FileInfo> {
    let files = storage.list(spec)?;
    let mut folders = Folders::of(spec, &files);
    loop {
        let mut info =
            describe_files(&folders.spec_of_files(spec), files.clone(), !folders.is_empty(), extent, storage)?;
        if !folders.give_way_to(&info, spec) {
            return folders.add_to(&mut info, spec).map(|()| info);
        }
    }
}

/// `may_skip` says that a run may not need every file.
fn describe_files(
    spec: &FileSpec,
    mut files: Vec<FoundFile>,
    may_skip: bool,
    extent: Extent,
    storage: &Storage,
) -> Result<FileInfo> {
    let date_format = date_format(spec)?;
    let stated = Stated { mark: stated_mark(spec)?, date_format: date_format.as_ref() };
    let most_rows = if extent == Extent::Sample { SAMPLE_ROWS / files.len().max(1) as u64 } else { u64::MAX };
    let outcomes = each_file(&files, |file| {
        let source = Source::new(spec, file, storage);
        Ok((survey(source, stated, most_rows)?, source.size()?))
    });
    let may_skip = may_skip && outcomes.iter().any(Result::is_ok);
    let (mut info, mut surveys) = (FileInfo::default(), Vec::new());
    for (file, outcome) in files.iter_mut().zip(outcomes) {
        let (survey, bytes) = match outcome {
            Err(error) if may_skip => {
                file.problem = Some(error.to_string());
                Default::default()
            }
            outcome => outcome?,
        };
        info.bytes += bytes;
        info.rows += survey.rows;
        info.sampled |= survey.sampled;
        surveys.push(survey);
    }
    let names = column_names(spec, &surveys);
    if names.len() > MAX_COLUMNS {
        let problem = format!("there are {} columns, which is more than the limit of {MAX_COLUMNS}", names.len());
        return Err(Error::File(format!("{}: {problem}", spec.path)));
    } else if names.is_empty() && !files.is_empty() {
        let source = Source::new(spec, &files[0], storage);
        return Err(match &surveys[0].first_problem {
            Some((line, problem)) => source.error_at(*line, problem),
            None => source.error("the file is empty, so its columns are unknown; declare them in `columns`"),
        });
    }
    let positions: Vec<_> =
        surveys.iter().map(|survey| arrange(names.iter().map(String::as_str), &survey.names, spec)).collect();
    let overall = surveys.iter().map(Survey::evidence).fold((Evidence::None, Evidence::None), both);
    for ((file, survey), positions) in files.into_iter().zip(&surveys).zip(&positions) {
        info.files.push(FoundFile { spellings: survey.spellings(positions, stated, overall), ..file });
    }
    for (column, name) in names.into_iter().enumerate() {
        let appearances = surveys.iter().zip(&positions).zip(&info.files);
        let stated_types = appearances
            .clone()
            .filter_map(|((survey, at), file)| Some((file.path.as_str(), survey.stated_types.get(at[column]?)?)));
        let appearances =
            appearances.filter_map(|((survey, at), file)| Some((survey, at[column]?, file.spellings[column])));
        let (ty, origin) = match spec.columns.iter().find(|(declared, _)| declared.text == name) {
            Some((_, ty)) => (ty.clone(), TypeOrigin::Declared),
            None => match (common_type(appearances), stated::common(&name, &stated_types.collect_vec())?) {
                ((_, TypeOrigin::Assumed), Some(ty)) => (ty, TypeOrigin::Declared),
                (inferred, _) => inferred,
            },
        };
        info.columns.push((name, ty));
        info.origins.push(origin);
    }
    Ok(info)
}

/// Does the work for each file. Objects are asked for side by side, since each takes a round trip.
fn each_file<T: Send>(files: &[FoundFile], work: impl Fn(&FoundFile) -> Result<T> + Sync) -> Vec<Result<T>> {
    let of_some = |files: &[FoundFile]| files.iter().map(&work).collect_vec();
    if files.len() < 2 || files[0].object.is_none() {
        return of_some(files);
    }
    std::thread::scope(|scope| {
        let shares = files.chunks(files.len().div_ceil(OBJECTS_AT_ONCE));
        let threads = shares.map(|share| scope.spawn(move || of_some(share))).collect_vec();
        threads.into_iter().flat_map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic))).collect()
    })
}

pub fn date_format(spec: &FileSpec) -> Result<Option<DateFormat>> {
    let invalid = |text: &str| Error::File(format!("{}: {}", spec.path, super::advice::bad_date_format(text)));
    spec.date_format.as_deref().map(|text| DateFormat::parse(text).ok_or_else(|| invalid(text))).transpose()
}

fn stated_mark(spec: &FileSpec) -> Result<Option<DecimalMark>> {
    match spec.decimal {
        None => Ok(None),
        Some('.') => Ok(Some(DecimalMark::Point)),
        Some(',') => Ok(Some(DecimalMark::Comma)),
        Some(other) => Err(Error::File(format!("{}: `decimal` is `.` or `,`, not `{other}`", spec.path))),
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
            stated_types: file.stated_types(),
            uses_commas: true,
            ..survey
        };
    } else {
        let mut bytes_seen = 0;
        formats::scan(source, &mut |block| {
            // Stopping only at the block after the last one needed tells a sample from a whole file.
            survey.sampled = survey.rows > most_rows || (bytes_seen > SAMPLE_BYTES && most_rows < u64::MAX);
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
        let declared = columns_at(&declared, self.names.len());
        for (position, profile) in self.profiles.iter_mut().enumerate() {
            let ty = declared[position].map(|column| &spec.columns[column].1);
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
        let columns = columns_at(&arrange(known.iter().map(String::as_str), &survey.names, spec), survey.names.len());
        for (position, name) in survey.names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            let column = columns[position].unwrap_or_else(|| {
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
    let (mut family, mut digits) = (Family::Empty, Digits::default());
    for (survey, position, spelling) in appearances {
        if let Some(profile) = survey.profiles.get(position) {
            family = family.and(if profile.is_conflicting() { Family::Text } else { profile.family });
            digits = digits.and(profile.digits(spelling));
        }
    }
    let ty = match family {
        Family::Empty => return (Type::Text, TypeOrigin::Assumed),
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
