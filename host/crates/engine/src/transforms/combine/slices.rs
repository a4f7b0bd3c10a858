//! Sharing the work of sliding windows.
//!
//! The rows of one period are a *slice*, which is in several windows. WindowInto gives the same batch once for each, a
//! period earlier each time. The partial aggregate folds those copies once, and gives each window the same accumulators.

use cofferdam_data::row::{Batch, PerRow};

/// Rows that stand for `copies` of themselves: in their own windows, and in those of each period before.
pub struct Slice {
    pub rows: Batch,
    pub copies: i64,
}

/// Puts the copies of a batch together again. Those that a step between has changed, or has taken late rows from, stay apart.
pub struct Slicer {
    pub period: i64,
    open: Option<Slice>,
}

impl Slicer {
    pub fn new(period: i64) -> Self {
        Self { period, open: None }
    }

    /// Returns the slice before, if `batch` is no copy of it.
    pub fn push(&mut self, batch: Batch) -> Option<Slice> {
        match &mut self.open {
            Some(slice) if is_copy(&batch, &slice.rows, slice.copies * self.period) => {
                slice.copies += 1;
                None
            }
            open => open.replace(Slice { rows: batch, copies: 1 }),
        }
    }

    pub fn finish(&mut self) -> Option<Slice> {
        self.open.take()
    }
}

/// The same rows, in windows that start `micros` sooner.
pub fn in_earlier_windows(batch: &Batch, micros: i64) -> Batch {
    if micros == 0 {
        return batch.clone();
    }
    Batch {
        window_starts: batch.window_starts.map(|start| start - micros),
        window_ends: batch.window_ends.map(|end| end - micros),
        ..batch.clone()
    }
}

/// Columns are compared by where they lie in memory, so a batch that is no copy costs next to nothing.
fn is_copy(batch: &Batch, original: &Batch, micros: i64) -> bool {
    batch.rows == original.rows
        && batch.columns.iter().zip(&original.columns).all(|(one, other)| one.to_data().ptr_eq(&other.to_data()))
        && is_earlier(&batch.times, &original.times, 0)
        && is_earlier(&batch.panes, &original.panes, 0)
        && is_earlier(&batch.window_ends, &original.window_ends, micros)
}

fn is_earlier(times: &PerRow, originals: &PerRow, micros: i64) -> bool {
    let follows = |time: i64, original: i64| original.wrapping_sub(time) == micros;
    match (times, originals) {
        (PerRow::Same(time), PerRow::Same(original)) => follows(*time, *original),
        (PerRow::Each(times), PerRow::Each(originals)) if times.ptr_eq(originals) => micros == 0,
        // With no early exit, it compares several at once.
        (PerRow::Each(times), PerRow::Each(originals)) => {
            times.iter().zip(originals).fold(true, |all, (time, original)| all & follows(*time, *original))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::Int64Array;
    use cofferdam_data::window::Windowing;

    use super::*;
    use crate::transforms::window_into;

    /// The number of copies in each slice of some rows in windows of 30 every 10, once `change` has had each batch.
    fn copies(times: &[i64], change: impl Fn(Batch) -> Batch) -> Vec<i64> {
        let column = Arc::new(Int64Array::from(times.to_vec()));
        let batch = Batch { times: times.iter().copied().collect(), ..Batch::new(vec![column], times.len()) };
        let mut slicer = Slicer::new(10);
        let mut slices = Vec::new();
        for _ in 0..2 {
            let windowing = Windowing::Sliding { size: 30, period: 10, offset: 0 };
            window_into::assign(&batch, windowing, &mut |copy| {
                slices.extend(slicer.push(change(copy)));
                Ok(())
            })
            .unwrap();
        }
        slices.into_iter().chain(slicer.finish()).map(|slice| slice.copies).collect()
    }

    #[test]
    fn the_copies_of_a_batch_are_one_slice() {
        assert_eq!(copies(&[1, 2, 3], |copy| copy), [3, 3]);
        assert_eq!(copies(&[1, 25, -3], |copy| copy.slice(0..3)), [3, 3]);
    }

    #[test]
    fn copies_that_a_step_has_changed_stay_apart() {
        let with_window_start = |copy: Batch| copy.with_columns(vec![copy.window_starts.to_timestamps(3)]);
        assert_eq!(copies(&[1, 25, -3], with_window_start), [1; 6]);
        assert_eq!(copies(&[1, 25, -3], |copy| Batch { times: copy.window_starts.clone(), ..copy }), [1; 6]);
    }
}
