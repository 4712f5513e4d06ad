//! Reads a file source as batches. One thread cuts the files into blocks while others convert them.

use std::collections::BTreeMap;
use std::iter::repeat_n;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{ArrayRef, BooleanArray, Int64Array, RecordBatch, StringArray, new_null_array};
use arrow::compute::filter;
use downdraft_compiler::catalog::{FileFormat, FileSpec, OnError, TypeOrigin};
use downdraft_compiler::ir::{FileField, FilePart, FileScan};
use downdraft_dialects::values::Misfit;
use downdraft_dialects::values::file_pattern::DateFormat;
use futures::{StreamExt, TryStreamExt, future, stream};
use itertools::Itertools;
use tokio::sync::mpsc;
use tokio::task::{JoinError, spawn_blocking};

use super::block::{Block, CELL_BYTES};
use super::convert::Converter;
use super::formats::{self, parquet::Parquet};
use super::locate::Source;
use super::names::{arrange, missing_column};
use super::order::OrderCheck;
use super::storage::Storage;
use super::{advice, folders};
use crate::batch::{Batches, array_of, arrow_type, batch, rows_per_batch};
use crate::error::{Error, Result};

/// How many blocks are converted at once. Cutting is about as much work as converting, so more would only wait.
const CONVERTERS: usize = 2;

/// A row's position has its line in this many low bits, and its file's index above them.
const LINE_BITS: u32 = 40;

/// The rows of the scan's files, in order. It adds those that it rejects to `rejected`, whichever part the scan wants.
pub fn read(scan: &FileScan, storage: &Storage, rejected: Arc<AtomicU64>) -> Batches {
    let (scan, storage) = (scan.clone(), storage.clone());
    stream::once(async move { Reader::new(scan, storage, rejected).map(Reader::start) }).try_flatten().boxed()
}

struct Reader {
    scan: FileScan,
    storage: Storage,
    /// The source without the columns that its folders give.
    spec_of_files: FileSpec,
    date_format: Option<DateFormat>,
    /// The columns of `sorted_by`.
    keys: Vec<usize>,
    /// The columns that must be converted: to be passed on, to be checked for order, or to tell bad rows from good.
    wanted: Vec<usize>,
    rejected: Arc<AtomicU64>,
}

/// The rows of one block that belong to the scan's part.
struct Converted {
    file: usize,
    batch: RecordBatch,
    keys: Vec<ArrayRef>,
    lines: Vec<u64>,
}

impl Reader {
    fn new(scan: FileScan, storage: Storage, rejected: Arc<AtomicU64>) -> Result<Self> {
        let (spec, info) = (&scan.spec, &scan.info);
        let names: Vec<_> = info.columns.iter().map(|(name, _)| name.clone()).collect();
        let promised = spec.sorted_by.iter().filter(|_| scan.part == FilePart::Readable && !info.files.is_empty());
        let keys = promised.map(|key| {
            let missing = |_| Error::File(format!("{}: {}", spec.path, missing_column(&key.text, &names)));
            key.find(names.iter().map(String::as_str)).map_err(missing)
        });
        let keys: Vec<_> = keys.try_collect()?;
        let passed = scan.columns.iter().filter_map(|(_, field)| match field {
            FileField::Data(column) => Some(*column),
            _ => None,
        });
        let can_reject = |column: &usize| {
            spec.on_error == OnError::Reject && spec.columns.iter().any(|(name, _)| name.text == names[*column])
        };
        let wanted =
            passed.chain(keys.iter().copied()).chain((0..names.len()).filter(can_reject)).sorted().dedup().collect();
        let mut spec_of_files = FileSpec::clone(spec);
        spec_of_files.columns.retain(|(name, _)| !names[folders::first_column(info)..].contains(&name.text));
        Ok(Self {
            date_format: super::describe::date_format(spec)?,
            keys,
            wanted,
            rejected,
            scan,
            storage,
            spec_of_files,
        })
    }

    fn start(self) -> Batches {
        let mut order = OrderCheck::new(self.keys.iter().map(|key| self.scan.info.columns[*key].clone()).collect());
        let (sender, mut receiver) = mpsc::channel(1);
        let reader = Arc::new(self);
        let (cutter, checker) = (reader.clone(), reader.clone());
        let cutting = spawn_blocking(move || cutter.cut(&sender));
        // The cutter's error comes after the blocks that it did send.
        let outcome = stream::once(async { cutting.await.map_err(crashed)?.map(|()| None) });
        stream::poll_fn(move |context| receiver.poll_recv(context))
            .map(move |(file, block)| {
                let reader = reader.clone();
                spawn_blocking(move || reader.convert(file, &block))
            })
            .buffered(CONVERTERS)
            .map(move |converted| {
                let Converted { file, batch, keys, lines } = converted.map_err(crashed)??;
                match order.first_breach(&keys)? {
                    Some((row, message)) => Err(checker.source(file).error_at(lines[row], message)),
                    None => Ok(Some(batch).filter(|batch| batch.num_rows() > 0)),
                }
            })
            .chain(outcome)
            .try_filter_map(future::ok)
            .boxed()
    }

    fn source(&self, file: usize) -> Source<'_> {
        Source::new(&self.spec_of_files, &self.scan.info.files[file], &self.storage)
    }

    /// Stops early when the stream is dropped.
    fn cut(&self, sender: &mpsc::Sender<(usize, Block)>) -> Result<()> {
        for file in folders::needed_files(&self.scan)?.into_iter().take_while(|_| !sender.is_closed()) {
            if let Some(problem) = &self.scan.info.files[file].problem {
                return Err(Error::File(problem.clone()));
            }
            let source = self.source(file);
            let mut send = |block| match sender.blocking_send((file, block)) {
                Ok(()) => ControlFlow::Continue(()),
                Err(_) => ControlFlow::Break(()),
            };
            match source.format()? {
                FileFormat::Parquet => Parquet::open(source)?.scan(&self.scan, &self.wanted, &mut send)?,
                _ => {
                    let most_rows = rows_per_batch(self.wanted.len() * CELL_BYTES);
                    formats::scan(source, &mut |block| block.pieces(most_rows).into_iter().try_for_each(&mut send))?;
                }
            }
        }
        Ok(())
    }

    fn convert(&self, file: usize, block: &Block) -> Result<Converted> {
        let flawed = block.rows.iter().enumerate().filter_map(|(index, row)| Some((index, row.problem.clone()?)));
        let mut problems: BTreeMap<_, _> = flawed.collect();
        let positions = self.positions(file, block)?;
        let mut arrays = BTreeMap::new();
        for &column in &self.wanted {
            arrays.insert(column, self.array(file, block, column, positions[column], &mut problems)?);
        }
        if let (OnError::Fail, Some((row, problem))) = (self.scan.spec.on_error, problems.first_key_value()) {
            return Err(self.source(file).error_at(block.rows[*row].line, problem));
        }
        self.rejected.fetch_add(problems.len() as u64, Ordering::Relaxed);
        let mut lines: Vec<_> = block.lines().collect();
        let wants_rejected = self.scan.part == FilePart::Rejected;
        if wants_rejected || !problems.is_empty() {
            let kept: Vec<_> = (0..lines.len()).map(|row| problems.contains_key(&row) == wants_rejected).collect();
            lines = lines.into_iter().zip(&kept).filter_map(|(line, kept)| kept.then_some(line)).collect();
            let kept = BooleanArray::from(kept);
            for array in arrays.values_mut() {
                *array = filter(array, &kept)?;
            }
        }
        let numbers = |base: u64| Arc::new(Int64Array::from_iter_values(lines.iter().map(|line| (base + line) as i64)));
        let fields = self.scan.columns.iter().map(|(_, field)| -> ArrayRef {
            match field {
                FileField::Data(column) => arrays[column].clone(),
                FileField::Path => {
                    Arc::new(StringArray::from_iter_values(repeat_n(self.source(file).path, lines.len())))
                }
                FileField::Line => numbers(0),
                FileField::Position => numbers((file as u64) << LINE_BITS),
                // NUL is replaced, so that a database can store the rejected row.
                FileField::Raw => Arc::new(StringArray::from_iter_values(
                    problems.keys().map(|row| block.raw(&block.rows[*row]).replace('\0', "\u{fffd}")),
                )),
                FileField::Error => Arc::new(StringArray::from_iter_values(problems.values())),
            }
        });
        let batch = batch(fields.collect(), lines.len())?;
        Ok(Converted { file, batch, keys: self.keys.iter().map(|key| arrays[key].clone()).collect(), lines })
    }

    /// Where the block has each of the source's columns.
    fn positions(&self, file: usize, block: &Block) -> Result<Vec<Option<usize>>> {
        let source = self.source(file);
        let columns = &self.scan.info.columns;
        let positions = arrange(columns.iter().map(|(name, _)| name.as_str()), &block.names, source.spec);
        let named = block.names.iter().filter(|name| !name.is_empty()).count();
        if named > positions.iter().flatten().count() {
            return Err(self.contradiction(format!("{}: the file has more columns than were first seen", source.path)));
        }
        let in_files = folders::first_column(&self.scan.info);
        match self.wanted.iter().find(|column| **column < in_files && positions[**column].is_none()) {
            Some(column) if source.format()? != FileFormat::JsonLines => {
                Err(source.error(missing_column(&columns[*column].0, &block.names)))
            }
            _ => Ok(positions),
        }
    }

    fn array(
        &self,
        file: usize,
        block: &Block,
        column: usize,
        position: Option<usize>,
        problems: &mut BTreeMap<usize, String>,
    ) -> Result<ArrayRef> {
        let info = &self.scan.info;
        let ((name, ty), origin) = (&info.columns[column], info.origins[column]);
        if let Some(key) = column.checked_sub(folders::first_column(info)) {
            return Ok(array_of(repeat_n(&info.files[file].folder_values[key], block.lines().count()), ty));
        }
        let Some(position) = position else { return Ok(new_null_array(&arrow_type(ty), block.rows.len())) };
        if let Some(Some(array)) = block.arrays.get(position) {
            return Ok(array.clone());
        }
        let spelling = info.files[file].spellings[column];
        let converter = Converter { ty, origin, spelling, date_format: self.date_format.as_ref() };
        let (array, misfits) = converter.convert(block, position);
        for (index, misfit) in misfits {
            let row = &block.rows[index];
            let value = block.cell(row, position).map(|cell| cell.text).unwrap_or_default();
            let problem = advice::misfit(&value, name, ty, misfit, &self.scan.spec);
            if misfit != Misfit::Unreadable || origin != TypeOrigin::Declared {
                return Err(self.contradiction(self.source(file).at(row.line, problem)));
            }
            problems.entry(index).or_insert(problem);
        }
        Ok(array)
    }

    /// An error that inferring from whole files may resolve, if only a sample was read.
    fn contradiction(&self, message: String) -> Error {
        if self.scan.info.sampled { Error::SampleContradicted(message) } else { Error::File(message) }
    }
}

pub fn crashed(error: JoinError) -> Error {
    Error::File(format!("a file could not be processed: {error}"))
}
