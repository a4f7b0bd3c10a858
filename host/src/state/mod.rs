//! Rows kept by key and window until the watermark passes, under the job's memory budget.

mod budget;
mod groups;
mod keyed;

pub use budget::{MemoryBudget, Reservation};
pub use groups::{Groups, sort_by_id};
pub use keyed::{Grouped, KeyedState};
