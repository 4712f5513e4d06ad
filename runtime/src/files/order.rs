//! Verifies the order that `sorted_by` promises.

use arrow::array::ArrayRef;
use arrow::compute::{LexicographicalComparator, SortColumn, SortOptions, cast, concat};
use arrow::datatypes::DataType;
use downdraft_dialects::Type;
use itertools::Itertools;

use super::block::excerpt;
use crate::batch::value_at;
use crate::error::Result;

pub struct OrderCheck {
    columns: Vec<(String, Type)>,
    /// The keys of the last row so far.
    last: Vec<ArrayRef>,
}

impl OrderCheck {
    pub fn new(columns: Vec<(String, Type)>) -> Self {
        Self { columns, last: Vec::new() }
    }

    /// The first of these rows that sorts before the one above it, with a message.
    pub fn first_breach(&mut self, keys: &[ArrayRef]) -> Result<Option<(usize, String)>> {
        let Some(rows) = keys.first().map(|key| key.len()).filter(|rows| *rows > 0) else { return Ok(None) };
        if self.last.is_empty() {
            self.last = keys.iter().map(|key| key.slice(0, 1)).collect();
        }
        let joined: Vec<_> = self.last.iter().zip(keys).map(|(last, key)| concat(&[last, key])).try_collect()?;
        self.last = keys.iter().map(|key| key.slice(rows - 1, 1)).collect();
        let options = Some(SortOptions { descending: false, nulls_first: false });
        let sortable = joined.iter().zip(&self.columns).map(|(key, (_, ty))| {
            // `numeric` is held as text, which sorts otherwise.
            let values = if *ty == Type::Numeric { cast(key, &DataType::Float64) } else { Ok(key.clone()) };
            values.map(|values| SortColumn { values, options })
        });
        let comparator = LexicographicalComparator::try_new(&sortable.try_collect::<_, Vec<_>, _>()?)?;
        let shown = |row| excerpt(&joined.iter().map(|key| value_at(key, row)).join(", "));
        Ok((0..rows).find(|row| comparator.compare(*row, row + 1).is_gt()).map(|row| {
            let names = self.columns.iter().map(|(name, _)| name).join(", ");
            let message = format!(
                "{} follows {}, which breaks `sorted_by: [{names}]`; text sorts by code point (capitals first) and NULL \
                 last. Sort the file, or remove `sorted_by`",
                shown(row + 1),
                shown(row)
            );
            (row, message)
        }))
    }
}
