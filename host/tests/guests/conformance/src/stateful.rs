//! State and timers.

use std::time::Duration;

use cofferdam_sdk::{BagState, DoFn, EventTimer, Key, Output, Result, Row, ValueState, ensure};

#[derive(Row)]
struct Number {
    n: i64,
}

#[derive(Row)]
struct Total {
    key: String,
    total: i64,
    count: i64,
}

#[derive(Default)]
pub struct RunningTotal;

/// Gives a key's total once it has had no row for ten seconds.
#[cofferdam_sdk::do_fn]
impl DoFn for RunningTotal {
    fn process(
        &mut self,
        row: Number,
        total: &mut ValueState<i64>,
        seen: &mut BagState<i64>,
        flush: &mut EventTimer,
    ) -> Result<()> {
        total.set(total.get().unwrap_or(0) + row.n);
        seen.push(row.n);
        flush.set_after(Duration::from_secs(10))?;
        // Last, so that there is something to take back.
        ensure!(row.n >= 0, "negative");
        Ok(())
    }

    #[on_timer(flush)]
    fn give_total(
        &mut self,
        Key(key): Key<String>,
        total: &mut ValueState<i64>,
        seen: &mut BagState<i64>,
        out: &mut Output<Total>,
    ) {
        out.emit(Total { key, total: total.get().unwrap_or(0), count: seen.iter().count() as i64 });
        total.clear();
        seen.clear();
    }
}
