//! Beam's `Sql` transform and `language: sql`. DataFusion parses, types and optimises a query, and supplies its functions.
//! The engine's own steps run it, so a query has blame, windows, spilling, checkpoints and clusters as any transform has.
//!
//! # The life of a query
//!
//! 1. `syntax` parses the text, refuses what is too large or is no query, and rewrites Beam's spellings.
//! 2. The `session` makes a logical plan of it. It knows the transform's inputs and functions, and nothing else.
//! 3. `optimize` turns subqueries into joins, pushes filters down, and orders the joins by the inputs' sizes.
//! 4. `streams` follows the windows up the plan, and refuses what a stream could give only by taking rows back.
//! 5. `lower` adds a step or two to the job for each node of the plan. A node that has no step, such as OVER, is left to
//!    DataFusion in the `fallback`, a window at a time.
//!
//! A mistake at any stage goes through `text`, which finds its line and column in the pipeline's file.

mod aggregates;
mod clock;
mod expr;
mod fallback;
mod functions;
mod language;
mod lower;
mod optimize;
mod session;
mod streams;
mod syntax;
mod text;
mod transform;
mod types;

use cofferdam_engine::registry::Registry;

/// Adds the `Sql` transform, and `language: sql`.
pub fn register(registry: &mut Registry) {
    registry.add(transform::SQL);
    registry.sql = Some(language::SQL_LANGUAGE);
}
