//! SQL's expressions, worked out on whole columns, where a row that fails costs only itself.
//!
//! DataFusion's kernels take a batch, and fail as a whole. So an expression is cut into a [tree](node). Each operation that
//! can fail is a [`kernel`] of its own, which looks for the rows at fault when it does. CASE, COALESCE, AND and OR are
//! worked out here, since they decide which rows their operands see, and so are the calls of sandboxed functions.
//!
//! Before that, DataFusion's own meaning is changed where it would give a wrong answer or take the job down: see
//! [`numbers`], [`floats`], [`common_types`], [`arithmetic`], [`intervals`], [`patterns`],
//! [`mended`], [`any`] and [`growth`].

mod analyzer;
mod any;
mod arithmetic;
mod common_types;
mod compile;
mod floats;
mod formula;
mod growth;
mod intervals;
mod kernel;
mod markers;
mod mended;
mod node;
mod numbers;
mod outcomes;
mod patterns;
mod step;

pub use analyzer::{analyzer, expr_planner, type_planner};
pub use any::converted;
pub use compile::Compiler;
pub use floats::{canonical, canonical_arguments};
pub use growth::{bytes, may_grow, scalar_functions};
pub use markers::Marker;
pub use outcomes::cannot_fail;
pub use step::add_step;
