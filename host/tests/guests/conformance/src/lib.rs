//! The functions that the conformance suite runs in every language.

mod kinds;
mod stateful;
mod types;

cofferdam_sdk::export!(
    types::echo_types,
    types::pass_through,
    kinds::act,
    kinds::SplitWords,
    kinds::Mean,
    kinds::by_remainder,
    kinds::convert,
    stateful::RunningTotal,
);
