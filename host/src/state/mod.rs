//! What operators keep by key and window, under the job's memory budget.
//!
//! [`KeyedState`] is a log, for windows that are read once. [`Slots`] is an index, for those that triggers and timers
//! come back to.

mod budget;
mod groups;
mod keyed;
mod rows;
mod slots;
mod timers;
mod user;

pub use budget::{MemoryBudget, Reservation};
pub use groups::{Groups, sort_by_id};
pub use keyed::{Grouped, KeyedState};
pub use rows::{RowId, RowStore};
pub use slots::{Key, Schedule, SlotId, Slots};
pub use timers::{TimeDomain, Timer, TimerName, Turn};
pub use user::UserState;
