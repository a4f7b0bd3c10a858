//! A CombineFn with an argument, which rejects some of its values.

use cofferdam_sdk::{CombineFn, Result, ensure};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Args {
    q: f64,
}

pub struct Quantile {
    q: f64,
}

/// The exact quantile `q` of some numbers, interpolated between the two nearest.
#[cofferdam_sdk::combine_fn]
impl CombineFn for Quantile {
    type Input<'a> = f64;
    type Accumulator = Vec<f64>;
    type Output = Option<f64>;

    fn setup(Args { q }: Args) -> Result<Self> {
        ensure!((0.0..=1.0).contains(&q), "the argument `q` must be from 0 to 1, not {q}");
        Ok(Self { q })
    }

    fn create(&self) -> Vec<f64> {
        Vec::new()
    }

    fn add_input(&self, values: &mut Vec<f64>, value: f64) -> Result<()> {
        ensure!(value.is_finite(), "{value} is not a finite number");
        values.push(value);
        Ok(())
    }

    fn merge(&self, values: &mut Vec<f64>, other: Vec<f64>) -> Result<()> {
        values.extend(other);
        Ok(())
    }

    fn extract(&self, mut values: Vec<f64>) -> Result<Option<f64>> {
        let Some(last) = values.len().checked_sub(1) else { return Ok(None) };
        let rank = self.q * last as f64;
        let (_, &mut below, larger) = values.select_nth_unstable_by(rank as usize, f64::total_cmp);
        let above = larger.iter().copied().min_by(f64::total_cmp).unwrap_or(below);
        Ok(Some(below + (above - below) * rank.fract()))
    }
}

#[cfg(test)]
mod tests {
    use cofferdam_sdk::testing::{Outcome, Test};

    use super::*;

    fn quantile(q: f64, values: &[f64]) -> Result<Outcome> {
        Test::of::<Quantile>().arg("q", q).combine(values.iter().copied())
    }

    #[test]
    fn interpolates_between_ranks() {
        for (q, expected) in [(0.0, 10.0), (0.5, 25.0), (0.75, 32.5), (1.0, 40.0)] {
            assert_eq!(quantile(q, &[40.0, 10.0, 30.0, 20.0]).unwrap().output::<Option<f64>>(), [Some(expected)]);
        }
        assert_eq!(quantile(0.5, &[]).unwrap().output::<Option<f64>>(), [None]);
    }

    #[test]
    fn a_rejected_value_is_left_out() {
        let outcome = quantile(1.0, &[1.0, f64::NAN, 2.0]).unwrap();
        assert_eq!(outcome.output::<Option<f64>>(), [Some(2.0)]);
        assert_eq!((outcome.errors()[0].index, &*outcome.errors()[0].message), (1, "NaN is not a finite number"));
    }

    #[test]
    fn q_is_a_fraction() {
        assert_eq!(quantile(99.0, &[]).unwrap_err().message(), "the argument `q` must be from 0 to 1, not 99");
    }
}
