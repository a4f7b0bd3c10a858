//! The built-in transforms. Each is a [`TransformType`], whose bind function reads its settings, checks them against its
//! input, and adds its steps to the plan.

mod arrow;
mod assert_equal;
pub mod assign_timestamps;
pub mod audit;
mod binder;
pub mod call;
pub mod combine;
pub mod create;
pub mod errors;
pub mod event_times;
mod explode;
pub mod expression;
mod extract_windowing_info;
mod filter;
pub mod flatten;
pub mod group;
mod inferred_schemas;
pub mod join;
pub mod late;
mod log_for_testing;
mod map_to_fields;
pub mod order;
mod origins;
pub mod output_schema;
mod par_do;
mod partition;
mod reshuffle;
pub mod retiming;
pub mod side_inputs;
mod strip_error_metadata;
mod test_stream;
pub mod unsupported;
mod validate_with_schema;
pub mod window_into;

pub use arrow::{RowSet, SharedRowSet};
pub use binder::{Bind, Binder, Environment, ErrorOutput, Matcher, Outputs, Reads, Shards, Written};
pub use inferred_schemas::{Choice, Demand, InferredSchema, InferredSchemas, Preference};

use crate::registry::TransformType;

/// Those that only the Rust API adds.
pub const EMBEDDED: &[TransformType] = &[arrow::FROM_ARROW, arrow::TO_ARROW];

pub const ALL: &[TransformType] = &[
    assert_equal::ASSERT_EQUAL,
    assign_timestamps::ASSIGN_TIMESTAMPS,
    combine::COMBINE,
    combine::COMBINE_GLOBALLY,
    combine::COMBINE_PER_KEY,
    combine::COMBINE_VALUES,
    create::CREATE,
    create::IMPULSE,
    explode::EXPLODE,
    extract_windowing_info::EXTRACT_WINDOWING_INFO,
    filter::FILTER,
    flatten::FLATTEN,
    flatten::FLATTEN_WITH,
    group::CO_GROUP_BY_KEY,
    group::GROUP_BY,
    group::GROUP_BY_KEY,
    join::JOIN,
    log_for_testing::LOG_FOR_TESTING,
    map_to_fields::MAP_TO_FIELDS,
    map_to_fields::SELECT,
    order::DISTINCT,
    order::LIMIT,
    order::SORT,
    order::TOP,
    par_do::FLAT_MAP,
    par_do::FLAT_MAP_TUPLE,
    par_do::MAP,
    par_do::MAP_TUPLE,
    par_do::PAR_DO,
    partition::PARTITION,
    reshuffle::REPARTITION,
    reshuffle::RESHUFFLE,
    strip_error_metadata::STRIP_ERROR_METADATA,
    test_stream::TEST_STREAM,
    validate_with_schema::VALIDATE_WITH_SCHEMA,
    window_into::WINDOW_INTO,
];
