//! `Sort`, `Limit`, `Top` and `Distinct`: the rows of each window in order, or only the first of them.
//!
//! Each is a [`Ranking`]. One that keeps few rows is a Combine, whose accumulator is the [`best`] rows so far, so it has a
//! Combine's triggers and sends little across the shuffle. One that keeps many is an external [`sort`]. Rows that tie are
//! ordered by their other fields, so no result depends on the order in which they came.
//!
//! A ranking with no key gives its rows on one thread. The [`sequence`] module knows which later steps keep them so.

mod best;
mod cut;
mod distinct;
mod input_order;
mod keys;
mod ranking;
mod runs;
mod sequence;
mod settings;
mod sort;

pub use distinct::DISTINCT;
pub use input_order::{OrderOffer, keep_input_order, offer_to_keep_order, sort_by_keys};
pub use keys::SortKey;
pub use ranking::Ranking;
pub use sequence::{NUMBER, is_ordered, keep_order_through, number_stream, restore_stream};
pub use settings::{LIMIT, SORT, TOP, rows_wanted};
