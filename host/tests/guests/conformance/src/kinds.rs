//! Each kind of function, and each way to fail.

use std::collections::HashMap;
use std::hint::{black_box, spin_loop};

use cofferdam_sdk::{CombineFn, DoFn, Error, Output, Partitions, Result, Row, count, ensure};
use serde::Deserialize;

#[derive(Row)]
pub struct Id {
    id: i64,
}

#[derive(Row)]
pub struct Order<'a> {
    id: i64,
    act: &'a str,
}

/// Returns, fails, crashes, spins or leaks, as its row says.
#[cofferdam_sdk::map]
pub fn act(Order { id, act }: Order<'_>) -> Result<Id> {
    match act {
        "error" => Err(Error::new(format!("bad row {id}")).with_class("BadRow")),
        "crash" => panic!("row {id} crashed"),
        "spin" => loop {
            spin_loop();
        },
        "leak" => loop {
            black_box(vec![0_u8; 1 << 20].leak());
        },
        _ => Ok(Id { id }),
    }
}

#[derive(Row)]
pub struct Line<'a> {
    text: &'a str,
}

#[derive(Row)]
pub struct Word<'a> {
    word: &'a str,
}

#[derive(Deserialize)]
pub struct Args {
    min_length: usize,
}

pub struct SplitWords(Args);

/// Splits text at spaces, and sets the short words apart.
#[cofferdam_sdk::do_fn]
impl DoFn for SplitWords {
    fn setup(args: Args) -> Result<Self> {
        Ok(Self(args))
    }

    fn process(&mut self, line: Line<'_>, out: &mut Output<Word<'_>>, short: &mut Output<Word<'_>>) {
        for word in line.text.split(' ').filter(|word| !word.is_empty()) {
            count("words", 1);
            if word.len() < self.0.min_length { short.emit(Word { word }) } else { out.emit(Word { word }) }
        }
    }
}

#[derive(Default)]
pub struct Mean;

/// The mean of numbers that are not negative.
#[cofferdam_sdk::combine_fn]
impl CombineFn for Mean {
    type Input<'a> = f64;
    type Accumulator = (f64, u64);
    type Output = f64;

    fn create(&self) -> (f64, u64) {
        (0.0, 0)
    }

    fn add_input(&self, total: &mut (f64, u64), value: f64) -> Result<()> {
        ensure!(value >= 0.0 || value.is_nan(), "negative");
        self.merge(total, (value, 1))
    }

    fn merge(&self, total: &mut (f64, u64), (sum, count): (f64, u64)) -> Result<()> {
        *total = (total.0 + sum, total.1 + count);
        Ok(())
    }

    fn extract(&self, (sum, count): (f64, u64)) -> Result<f64> {
        Ok(sum / count as f64)
    }
}

/// Picks an output by the remainder of `id`.
#[cofferdam_sdk::partition]
pub fn by_remainder(row: Id, partitions: Partitions) -> i64 {
    row.id.rem_euclid(partitions.0 as i64)
}

#[derive(Row)]
pub struct Payment<'a> {
    currency: &'a str,
    amount: f64,
}

#[derive(Row)]
pub struct Euros {
    euros: Option<f64>,
}

/// Converts an amount, if its currency has a rate.
#[cofferdam_sdk::map]
pub fn convert(payment: Payment<'_>, #[side_input(dict)] rates: &HashMap<String, f64>) -> Euros {
    Euros { euros: rates.get(payment.currency).map(|rate| payment.amount * rate) }
}
