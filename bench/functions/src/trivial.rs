//! Functions that do next to nothing, so that their time is the sandbox's.

use cofferdam_sdk::{CombineFn, Error, Result, Row};

#[derive(Row)]
pub struct Click<'a> {
    ts: i64,
    user: &'a str,
    bytes: i64,
}

/// Gives the same click, a second later.
#[cofferdam_sdk::map]
pub fn next_click(click: Click<'_>) -> Click<'_> {
    Click { ts: click.ts + 1, ..click }
}

#[derive(Default)]
pub struct Total;

/// The sum of some integers.
#[cofferdam_sdk::combine_fn]
impl CombineFn for Total {
    type Input<'a> = i64;
    type Accumulator = i64;
    type Output = i64;

    fn create(&self) -> i64 {
        0
    }

    fn add_input(&self, total: &mut i64, value: i64) -> Result<()> {
        self.merge(total, value)
    }

    fn merge(&self, total: &mut i64, other: i64) -> Result<()> {
        *total = total.checked_add(other).ok_or_else(|| Error::new("the sum overflows"))?;
        Ok(())
    }

    fn extract(&self, total: i64) -> Result<i64> {
        Ok(total)
    }
}
