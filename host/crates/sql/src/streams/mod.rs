//! What a query needs to run on a stream: windows of its own, joins by time, and the refusal of all else.
//!
//! A row that a stream has given cannot be taken back. So whatever needs all of some rows, such as a GROUP BY, must be in a
//! window, whose end the watermark tells. Either the input is in windows, and the query applies to each, or the query makes
//! them, with TUMBLE, HOP or SESSION:
//!
//! 1. [`spellings`] turns those into calls such as `tumble_start`, which DataFusion can parse and type.
//! 2. [`calls`] replaces the calls with [nodes](node) that put rows in windows, and that make columns of their bounds.
//! 3. After the optimiser, [`flow`] follows the windows up the plan. A query's own windows mean only what their bounds do as
//!    columns, so rows leave them before whatever mixes several. On a stream that is refused, but for an [`interval`] join.

mod calls;
mod flow;
mod interval;
mod need;
mod node;
mod spellings;

pub use calls::{functions, own_windows, plan_windows};
pub use flow::follow_windows;
pub use interval::TimeBounds;
pub use node::{Action, WindowNode};
pub use spellings::respell;
