//! A target's `events`: a change feed, whose rows may be late, repeated and unordered.
//!
//! For the keys in its input, a run works out what the table should hold from all events that have ever arrived, and
//! writes the difference. So neither their order nor their cut into runs can matter.
//!
//! ```text
//! input ──┬─> arrivals ──> timeline ──> upsert or versions ──> changes of the target
//! events ─┘                 ^    └────> writes to the events table
//! target ──> stored ────────┘
//! ```

mod arrivals;
mod feed;
mod input;
mod layout;
mod memory;
mod repeated_hour;
mod rows;
mod stored;
mod timeline;
mod upsert;
mod versions;

use std::rc::Rc;

use self::feed::Feed;
use self::input::Input;
use self::memory::Memory;
use crate::bind::stream::{Heading, Stream};
use crate::bind::{Binder, Bound};
use crate::flow::{Events, HistoryPreserving, TableComparison};

pub fn changes(
    binder: &mut Binder,
    events: &Events,
    spec: &TableComparison,
    history: Option<&HistoryPreserving>,
) -> Bound<Stream> {
    let input = Input::new(binder, events, spec, history)?;
    let mut feed = Feed::new(binder, events, spec, history, &input)?;
    let memory = Memory::open(binder, &mut feed, &input)?;
    let (new, order) = input.into_events(binder, &feed, &memory)?;
    let (remembered, keys) = memory.recall(binder, &feed, &new)?;
    let stored = stored::read(binder, &feed, &keys, &remembered)?;
    let arrivals = arrivals::merge(binder, &feed, &new, &remembered);
    let timeline = timeline::arrange(binder, &feed, &order, &arrivals, &stored);
    memory.write(binder, &feed, &arrivals, &timeline)?;
    let parts = match &feed.versioning {
        Some(versioning) => versions::changes(binder, &feed, versioning, &timeline, &stored),
        None => upsert::changes(binder, &feed, &timeline, &stored),
    };
    let names = feed.table().columns.iter().map(|column| column.name.clone()).collect();
    let comparison = Some(Rc::new(feed.comparison));
    Ok(Stream { heading: Heading { names, comparison, order_is_total: true, ..Heading::default() }, parts })
}
