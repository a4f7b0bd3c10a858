//! The functions of the example pipelines.

mod buggy;
mod calendar;
mod clicks;
mod distinct;
mod orders;
mod payments;
mod quantile;
mod range;
mod ticks;
mod traffic;
mod words;

cofferdam_sdk::export!(
    clicks::parse_click,
    distinct::CountDistinct,
    words::split_words,
    buggy::parse_click_buggy,
    traffic::is_human,
    traffic::FlagLarge,
    quantile::Quantile,
    orders::to_euros,
    orders::by_size,
    payments::Deduplicate,
    range::GenerateRange,
    ticks::Ticks,
    calendar::calendar_month,
);
