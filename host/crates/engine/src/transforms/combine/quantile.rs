//! `median` and `quantile`, whose accumulator lists all the values that are not null. They are exact, since what a sketch
//! gives depends on the order of its rows.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{ArrayRef, Float64Array};
use cofferdam_data::base::Result;
use cofferdam_data::failure::Failures;
use cofferdam_data::row::{Type, Value, column};
use cofferdam_data::window::Window;

use super::aggregate::{Aggregate, Builtin};
use super::lists;
use crate::graph::Node;
use crate::state::Groups;

pub fn median(ty: &Type) -> Option<Builtin> {
    quantile(ty, 0.5)
}

pub fn quantile(ty: &Type, fraction: f64) -> Option<Builtin> {
    (ty.is_number() || *ty == Type::Any)
        .then(|| Builtin::new(Type::Float64, Type::Float64, Value::Null, Quantile { fraction }))
}

/// Reads `{type: quantile, config: {q: 0.9}}`.
pub fn read_fraction(function: &Node) -> Result<f64> {
    if function.get("config").is_none() {
        return Err(function.error("`quantile` needs a `q`").help("write `fn: {type: quantile, config: {q: 0.9}}`"));
    }
    let config = function.settings("`quantile`", &["type", "config"])?.require("config")?;
    let node = config.settings("`quantile`", &["q"])?.require("q")?;
    let fraction = node.number()?;
    if (0.0..=1.0).contains(&fraction) { Ok(fraction) } else { Err(node.expected("a number from 0 to 1")) }
}

#[derive(Clone)]
struct Quantile {
    fraction: f64,
}

impl Quantile {
    /// Interpolates between the two nearest values, as SQL's `percentile_cont` does.
    fn of(&self, mut values: Vec<f64>) -> Option<f64> {
        let position = self.fraction * values.len().checked_sub(1)? as f64;
        let compare = |a: &f64, b: &f64| Value::compare_floats(*a, *b);
        let (_, &mut below, later) = values.select_nth_unstable_by(position as usize, compare);
        let share = position.fract();
        match later.iter().copied().min_by(compare) {
            Some(above) if share > 0.0 && above != below => Some(below * (1.0 - share) + above * share),
            _ => Some(below),
        }
    }
}

impl Aggregate for Quantile {
    fn add(&mut self, values: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        Ok((lists::gather_present(values, groups)?, Failures::new()))
    }

    fn merge(&mut self, accumulators: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        Ok((lists::join(accumulators, groups)?, Failures::new()))
    }

    fn extract(&mut self, accumulators: &ArrayRef, windows: &[Window]) -> Result<(ArrayRef, Failures)> {
        let lists = accumulators.as_list::<i32>();
        let values = lists.values().as_primitive::<Float64Type>().values();
        let of_group = |group: usize| self.of(values[column::extent(lists.offsets(), group..group + 1)].to_vec());
        Ok((Arc::new((0..windows.len()).map(of_group).collect::<Float64Array>()), Failures::new()))
    }
}
