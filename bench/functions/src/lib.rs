//! The functions of the benchmarks. The same source is built as a component, and linked into `bench/native`.

#[path = "../../../examples/udfs/src/clicks.rs"]
mod clicks;
#[path = "../../../examples/udfs/src/distinct.rs"]
mod distinct;
mod nexmark;
mod trivial;
#[path = "../../../examples/udfs/src/words.rs"]
mod words;

macro_rules! export_both_ways {
    ($($function:ty),+) => {
        cofferdam_sdk::export!($($function),+);

        /// What the component exports.
        pub const COMPONENT: cofferdam_sdk::__private::Component = cofferdam_sdk::__component!($($function),+);
    };
}

export_both_ways!(
    clicks::parse_click,
    distinct::CountDistinct,
    words::split_words,
    trivial::next_click,
    trivial::Total,
    nexmark::in_euros,
    nexmark::of_chosen_auctions,
    nexmark::event_time,
    nexmark::Hottest,
    nexmark::HighestBids
);
