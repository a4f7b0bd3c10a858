//! The functions of the example pipelines.

mod buggy;
mod clicks;
mod distinct;
mod orders;
mod quantile;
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
);
