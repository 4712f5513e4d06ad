//! Each sorted row's position in its partition, and its window frame.

use std::cmp::Ordering;
use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
use downdraft_compiler::ir::SortKey;
use downdraft_dialects::{Frame, FrameBound, FrameUnit};

/// The rows that begin a partition, and those that begin a group of peers.
pub struct Layout {
    pub partitions: BooleanBuffer,
    pub peers: BooleanBuffer,
}

#[derive(Clone, Default)]
pub struct RowPosition {
    pub row: usize,
    pub partition: Range<usize>,
    pub peers: Range<usize>,
    /// How many groups of peers come before these in the partition.
    pub group: usize,
}

impl Layout {
    pub fn places(&self) -> impl Iterator<Item = RowPosition> + Send {
        let run = |starts: &BooleanBuffer, row| {
            row..(row + 1..starts.len()).find(|next| starts.value(*next)).unwrap_or(starts.len())
        };
        (0..self.partitions.len()).scan(RowPosition::default(), move |position, row| {
            position.row = row;
            if row == position.peers.end {
                (position.peers, position.group) = (run(&self.peers, row), position.group + 1);
            }
            if row == position.partition.end {
                (position.partition, position.group) = (run(&self.partitions, row), 0);
            }
            Some(position.clone())
        })
    }
}

/// Finds the frames of one row after another. Neither end of a frame ever moves back.
pub struct Frames<'a> {
    layout: &'a Layout,
    frame: Frame,
    /// For a RANGE with a distance.
    key: Option<(&'a SortKey, ArrayRef)>,
    /// The start and the end.
    edges: [Edge; 2],
}

#[derive(Clone, Copy, Default)]
struct Edge {
    row: usize,
    group: usize,
}

pub fn is_by_value(frame: Frame) -> bool {
    let has_distance = |bound| matches!(bound, FrameBound::Preceding(_) | FrameBound::Following(_));
    frame.unit == FrameUnit::Range && (has_distance(frame.start) || has_distance(frame.end))
}

impl<'a> Frames<'a> {
    pub fn new(layout: &'a Layout, frame: Frame, key: Option<(&'a SortKey, ArrayRef)>) -> Self {
        Self { layout, frame, key, edges: Default::default() }
    }

    pub fn of(&mut self, position: &RowPosition) -> Range<usize> {
        if position.row == position.partition.start {
            self.edges = [Edge { row: position.row, group: 0 }; 2];
        }
        let (start, end) = (self.edge(position, self.frame.start, false), self.edge(position, self.frame.end, true));
        start..end.max(start)
    }

    fn edge(&mut self, position: &RowPosition, bound: FrameBound, is_end: bool) -> usize {
        let side = |rows: &Range<usize>| if is_end { rows.end } else { rows.start };
        let distance = match bound {
            FrameBound::Unbounded => return side(&position.partition),
            FrameBound::CurrentRow if self.frame.unit != FrameUnit::Rows => return side(&position.peers),
            FrameBound::CurrentRow => 0,
            FrameBound::Preceding(distance) => -i128::from(distance),
            FrameBound::Following(distance) => i128::from(distance),
        };
        if self.frame.unit == FrameUnit::Rows {
            let row = position.row as i128 + distance + i128::from(is_end);
            return row.clamp(position.partition.start as i128, position.partition.end as i128) as usize;
        }
        let edge = &mut self.edges[usize::from(is_end)];
        while edge.row < position.partition.end {
            let order = match &self.key {
                Some((key, values)) => against_bound(key, values, edge.row, position.row, distance),
                None => (edge.group as i128).cmp(&(position.group as i128 + distance)),
            };
            if order.is_gt() || (order.is_eq() && !is_end) {
                break;
            }
            edge.row += 1;
            edge.group += usize::from(edge.row < position.partition.end && self.layout.peers.value(edge.row));
        }
        edge.row
    }
}

/// Whether a row comes before or after the value that lies a distance past the current row's, in the key's order.
fn against_bound(key: &SortKey, values: &ArrayRef, row: usize, current: usize, distance: i128) -> Ordering {
    let directed = |order: Ordering, reversed| if reversed { order.reverse() } else { order };
    if values.is_null(row) || values.is_null(current) {
        return directed(values.is_null(row).cmp(&values.is_null(current)), key.nulls_first);
    }
    let distance = if key.descending { -distance } else { distance };
    let order = match values.data_type() {
        DataType::Float64 => {
            let values = values.as_primitive::<Float64Type>();
            let bound = crate::engine::scalar::key::canonical(values.value(current) + distance as f64);
            values.value(row).total_cmp(&bound)
        }
        DataType::Decimal128(_, scale) => {
            let values = values.as_primitive::<Decimal128Type>();
            let units = distance.saturating_mul(10i128.pow(scale.unsigned_abs().into()));
            values.value(row).saturating_sub(values.value(current)).cmp(&units)
        }
        _ => {
            let values = values.as_primitive::<Int64Type>();
            (i128::from(values.value(row)) - i128::from(values.value(current))).cmp(&distance)
        }
    };
    directed(order, key.descending)
}
