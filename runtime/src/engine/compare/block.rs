//! A block of table rows in memory, which holds all rows for each of its keys.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp;
use arrow::compute::{filter_record_batch, interleave};
use downdraft_compiler::ir::{Column, Unmatched};

use super::packing::unpacked;
use super::{Comparison, tripped};
use crate::batch::{arrow_type, batch};
use crate::engine::scalar::key;
use crate::error::Result;

/// The number of a key in a block. They count from 0, in the order in which the keys first appear.
pub type KeyNumber = u32;

/// A batch, and a row in it.
type Address = (u32, u32);

/// The address of the all-NULL row that stands for no match.
const NOWHERE: Address = (0, 0);

struct Key {
    latest: Address,
    has_several_rows: bool,
    is_matched: bool,
}

pub struct Block<'a> {
    spec: &'a Comparison,
    /// They may be packed.
    batches: Vec<RecordBatch>,
    /// For each batch, the key of each row.
    numbers: Vec<Vec<KeyNumber>>,
    keys: Vec<Key>,
}

fn nulls(columns: &[Column], rows: usize) -> impl Iterator<Item = ArrayRef> {
    columns.iter().map(move |column| new_null_array(&arrow_type(&column.ty), rows))
}

/// A column that is true where a row has that side, and NULL elsewhere.
fn marker(present: BooleanBuffer) -> ArrayRef {
    Arc::new(BooleanArray::new(present.clone(), Some(present.into())))
}

impl<'a> Block<'a> {
    pub fn new(spec: &'a Comparison, parts: Vec<(RecordBatch, Vec<KeyNumber>)>) -> Result<Self> {
        let (mut batches, mut numbers): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        spec.packing.align(&mut batches)?;
        let nowhere = match batches.first() {
            Some(first) => first.columns().iter().map(|column| new_null_array(column.data_type(), 1)).collect(),
            None => nulls(&spec.table.columns, 1).collect(),
        };
        batches.insert(0, batch(nowhere, 1)?);
        numbers.insert(0, Vec::new());
        let (mut keys, mut rivals) = (Vec::<Key>::new(), Vec::new());
        for (batch, numbers) in (0..).zip(&numbers) {
            for (row, number) in (0..).zip(numbers) {
                match keys.get_mut(*number as usize) {
                    None => keys.push(Key { latest: (batch, row), has_several_rows: false, is_matched: false }),
                    Some(key) => {
                        key.has_several_rows = true;
                        rivals.push((*number as usize, (batch, row)));
                    }
                }
            }
        }
        if let Some(encoder) = spec.latest_by.as_ref().filter(|_| !rivals.is_empty()) {
            let ranks =
                batches.iter().map(|batch| encoder.encode(&spec.packing.unpack(batch)?)).collect::<Result<Vec<_>>>()?;
            let rank = |(batch, row): Address| ranks[batch as usize].row(row as usize);
            for (number, rival) in rivals {
                let latest = &mut keys[number].latest;
                *latest = std::cmp::max_by_key(rival, *latest, |address| rank(*address));
            }
        }
        Ok(Self { spec, batches, numbers, keys })
    }

    /// Pairs input rows with the latest rows of the keys that were `found` for them.
    pub fn pair(&mut self, input: &RecordBatch, found: &[Option<KeyNumber>]) -> Result<RecordBatch> {
        let mut partners = Vec::with_capacity(found.len());
        for (row, number) in found.iter().enumerate() {
            let (batch, row) = number.map_or(Ok(NOWHERE), |number| self.claim(number, input, row))?;
            partners.push((batch as usize, row as usize));
        }
        let mut input = input.clone();
        if let Some(differing) = &self.spec.differing {
            let mut kept = BooleanBuffer::collect_bool(found.len(), |row| found[row].is_none());
            for (own, stored) in differing {
                let ty = &self.spec.table.columns[*stored].ty;
                let (own, stored) = (key::of(input.column(*own), ty), key::of(&self.column(*stored, &partners)?, ty));
                kept = &kept | cmp::distinct(&own, &stored)?.values();
            }
            partners = kept.set_indices().map(|row| partners[row]).collect();
            input = filter_record_batch(&input, &BooleanArray::new(kept, None))?;
        }
        let (mut columns, rows) = (input.columns().to_vec(), partners.len());
        for position in 0..self.spec.table.columns.len() {
            columns.push(self.column(position, &partners)?);
        }
        columns.push(marker(BooleanBuffer::new_set(rows)));
        columns.push(marker(BooleanBuffer::collect_bool(rows, |row| partners[row].0 != NOWHERE.0 as usize)));
        batch(columns, rows)
    }

    fn claim(&mut self, number: KeyNumber, input: &RecordBatch, row: usize) -> Result<Address> {
        let (spec, key) = (self.spec, &mut self.keys[number as usize]);
        if let Some(message) = spec.guards.repeated_key.as_ref().filter(|_| key.is_matched) {
            return Err(tripped(message, &spec.input.columns, input, row));
        }
        if let Some(message) = spec.guards.ambiguous.as_ref().filter(|_| key.has_several_rows) {
            let (batch, row) = key.latest;
            return Err(tripped(
                message,
                &spec.table.columns,
                &spec.packing.unpack(&self.batches[batch as usize])?,
                row as usize,
            ));
        }
        key.is_matched = true;
        Ok(key.latest)
    }

    fn column(&self, position: usize, rows: &[(usize, usize)]) -> Result<ArrayRef> {
        let parts: Vec<_> = self.batches.iter().map(|batch| batch.column(position).as_ref()).collect();
        Ok(unpacked(&interleave(&parts, rows)?, &self.spec.table.columns[position].ty))
    }

    /// The rows that are kept although no input row had their key.
    pub fn unmatched(&self) -> impl Iterator<Item = Result<RecordBatch>> + Send {
        let parts = (0..).zip(self.batches.iter().zip(&self.numbers)).skip(1);
        parts.filter(|_| self.spec.unmatched != Unmatched::None).map(|(position, (stored, numbers))| {
            let kept = BooleanBuffer::collect_bool(numbers.len(), |row| {
                let key = &self.keys[numbers[row] as usize];
                !key.is_matched && (self.spec.unmatched == Unmatched::All || key.latest == (position, row as u32))
            });
            let stored = self.spec.packing.unpack(&filter_record_batch(stored, &BooleanArray::new(kept, None))?)?;
            let rows = stored.num_rows();
            let markers = [BooleanBuffer::new_unset(rows), BooleanBuffer::new_set(rows)].map(marker);
            batch(nulls(&self.spec.input.columns, rows).chain(stored.columns().to_vec()).chain(markers).collect(), rows)
        })
    }
}
