//! What operators keep by key and window, under the job's memory budget.
//!
//! [`KeyedState`] is a log, for windows that are read once. [`Slots`] is an index, for those that triggers and timers come
//! back to, and stands on the [`Store`]. Both spill to disk, and write their changes to a checkpoint as [`Record`]s.

mod backlog;
mod budget;
pub mod bytes;
pub mod cells;
pub mod encoding;
mod groups;
mod keyed;
mod large;
mod mapped;
mod numbering;
mod record;
mod slots;
mod sorted;
mod space;
mod spill;
pub mod store;
mod user;

pub use backlog::Backlog;
pub use budget::{MemoryBudget, Reservation};
pub use cofferdam_data::timer::{ElementContext, SlotId, TimeDomain, Timer, TimerName};
pub use groups::Groups;
pub use keyed::{Grouped, KeyedState};
pub use mapped::MappedColumn;
pub use numbering::{Numbering, sort_by_id};
pub use record::{Log, Record, Records, Saver, Share};
pub use slots::{KeyId, Schedule, SlotValue, Slots, Upgraded};
pub use sorted::Sorted;
pub use spill::Stored;
pub use store::{Key, Store};
pub use user::{Holdings, Transaction};
