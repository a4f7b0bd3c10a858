//! Joins. An [`EquiJoin`] joins two collections, and both the `Join` transform and SQL are made of those.
//!
//! Where it can, it is a *hash join*. One step [builds](build) a [table](table) of the smaller side, which all threads
//! share, and the larger side [probes](probe) that as it streams past, with no shuffle. Where rows must meet by key first, as
//! those of two streams must, it is a [grouping](grouped). Either way, [`pairs`] makes the output from the rows whose
//! keys are equal.

mod build;
mod equi_join;
mod grouped;
mod hashed;
mod index;
mod interval;
mod keys;
mod kind;
mod pairs;
mod partitions;
mod probe;
mod spec;
mod table;
mod transform;

pub use equi_join::{EquiJoin, Joined};
pub use interval::Interval;
pub use kind::JoinKind;
pub use pairs::{JoinColumn, Residual};
pub use transform::JOIN;
