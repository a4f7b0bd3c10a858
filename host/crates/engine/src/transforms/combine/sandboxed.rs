//! A sandboxed CombineFn as an [`Aggregate`].

use arrow_array::{Array, ArrayRef};
use cofferdam_data::base::Result;
use cofferdam_data::failure::{Failure, Failures, merge_failures};
use cofferdam_data::row::{Type, column, convert_column};
use cofferdam_data::window::Window;
use cofferdam_sandbox::Combiner;

use super::aggregate::Aggregate;
use super::lists;
use crate::state::Groups;

type Results = Result<(ArrayRef, Failures)>;

/// Runs `work` on each set of groups that see the same side inputs, and puts the results in the groups' order.
/// `work` is given none when all do.
fn by_window(
    combiner: &mut Combiner,
    windows: &[Window],
    mut work: impl FnMut(&mut Combiner, Option<&[u32]>) -> Results,
) -> Results {
    if !combiner.function().depends_on_window() || windows.is_empty() {
        return work(combiner, None);
    }
    let mut order: Vec<u32> = (0..windows.len() as u32).collect();
    order.sort_by_key(|&group| windows[group as usize].by_end());
    let mut pieces = Vec::new();
    let mut failures = Failures::new();
    let mut rest = &order[..];
    while let Some(&first) = rest.first() {
        let (run, later) = rest
            .split_at(combiner.function().rows_that_share_a_call(rest.iter().map(|&group| windows[group as usize])));
        combiner.set_window(windows[first as usize]);
        let (piece, failed) = work(combiner, Some(run))?;
        pieces.push(piece);
        failures.extend(failed);
        rest = later;
    }
    let mut places = vec![0; order.len()];
    (0..).zip(&order).for_each(|(place, &group)| places[group as usize] = place);
    merge_failures(&mut failures, []);
    Ok((column::take(&column::concat(&Type::Any, &pieces)?, &places)?, failures))
}

/// Turns positions among `indexes` into the indexes there.
fn renumber((results, mut failures): (ArrayRef, Failures), indexes: Option<&[u32]>) -> (ArrayRef, Failures) {
    failures.iter_mut().for_each(|(at, _)| *at = indexes.map_or(*at, |indexes| indexes[*at as usize]));
    (results, failures)
}

impl Aggregate for Combiner {
    fn add(&mut self, values: &ArrayRef, groups: &Groups) -> Results {
        by_window(self, &groups.windows, |combiner, run| {
            let some = run.map(|run| groups.select(run));
            let groups = some.as_ref().unwrap_or(groups);
            Ok(renumber(combiner.add(&lists::gather(values, groups)?)?, Some(&groups.rows)))
        })
    }

    fn merge(&mut self, accumulators: &ArrayRef, groups: &Groups) -> Results {
        by_window(self, &groups.windows, |combiner, run| {
            let some = run.map(|run| groups.select(run));
            Ok(renumber(combiner.merge(&lists::join(accumulators, some.as_ref().unwrap_or(groups))?)?, run))
        })
    }

    fn extract(&mut self, accumulators: &ArrayRef, windows: &[Window]) -> Results {
        by_window(self, windows, |combiner, run| {
            let some = run.map(|run| column::take(accumulators, run)).transpose()?;
            Ok(renumber(combiner.extract(some.as_ref().unwrap_or(accumulators))?, run))
        })
    }

    fn create(&mut self, window: Window) -> Result<Option<ArrayRef>> {
        self.set_window(window);
        Combiner::create(self).map(Some)
    }

    fn close(&mut self) -> Result<()> {
        Combiner::close(self)
    }
}

/// See [`Aggregation::for_sql`](super::Aggregation::for_sql).
pub struct InSql {
    pub inner: Box<dyn Aggregate>,
    pub result: Type,
}

impl Aggregate for InSql {
    fn add(&mut self, values: &ArrayRef, groups: &Groups) -> Results {
        if values.null_count() == 0 {
            return self.inner.add(values, groups);
        }
        // A group may be left empty, which a sandboxed function can take though a built-in cannot.
        let mut present = Groups { rows: Vec::new(), offsets: vec![0], windows: groups.windows.clone() };
        for rows in groups.iter() {
            present.rows.extend(rows.iter().filter(|&&row| values.is_valid(row as usize)));
            present.offsets.push(present.rows.len() as u32);
        }
        self.inner.add(values, &present)
    }

    fn merge(&mut self, accumulators: &ArrayRef, groups: &Groups) -> Results {
        self.inner.merge(accumulators, groups)
    }

    fn extract(&mut self, accumulators: &ArrayRef, windows: &[Window]) -> Results {
        let (results, mut failures) = self.inner.extract(accumulators, windows)?;
        let (results, conversion_errors) = convert_column(&results, &self.result)?;
        merge_failures(&mut failures, Failure::of_conversion_errors(conversion_errors));
        Ok((results, failures))
    }

    fn close(&mut self) -> Result<()> {
        self.inner.close()
    }
}
