//! The built-in transforms. Each is one function that reads its settings, checks them against its input, and adds
//! its steps to the plan.

mod assert_equal;
mod assign_timestamps;
mod binder;
pub mod call;
mod combine;
mod create;
pub mod errors;
mod expression;
mod extract_windowing_info;
mod filter;
pub mod flatten;
mod log_for_testing;
mod map_to_fields;
mod par_do;
mod partition;
mod strip_error_metadata;
pub mod window_into;

pub use binder::{Bind, Binder, Environment, ErrorOutput, Outputs};

pub const ALL: &[(&str, Bind)] = &[
    ("AssertEqual", assert_equal::bind),
    ("AssignTimestamps", assign_timestamps::bind),
    ("Combine", combine::bind),
    ("Create", create::bind),
    ("ExtractWindowingInfo", extract_windowing_info::bind),
    ("Filter", filter::bind),
    ("Flatten", flatten::bind),
    ("LogForTesting", log_for_testing::bind),
    ("MapToFields", map_to_fields::bind),
    ("ParDo", par_do::bind),
    ("Partition", partition::bind),
    ("StripErrorMetadata", strip_error_metadata::bind),
    ("WindowInto", window_into::bind),
];
