//! A batch is the unit in which rows travel: Arrow columns, with each row's event time, window and pane.
//!
//! Those are often the same for a whole batch, as in a bounded job with no windows. So each is a [`PerRow`], which takes
//! no memory for each row until the rows differ.

use std::ops::Range;

use arrow_array::{Array, ArrayRef, BooleanArray, UInt32Array};
use arrow_buffer::{BooleanBufferBuilder, NullBuffer, ScalarBuffer};

use super::column;
use crate::base::Result;
use crate::window::{NO_TIME, Pane, Window};

/// A number for each row of a batch, which costs nothing when it is the same for all.
#[derive(Clone, Debug)]
pub enum PerRow {
    Same(i64),
    Each(ScalarBuffer<i64>),
}

impl PerRow {
    #[inline]
    pub fn at(&self, row: usize) -> i64 {
        match self {
            PerRow::Same(value) => *value,
            PerRow::Each(values) => values[row],
        }
    }

    pub fn map(&self, change: impl Fn(i64) -> i64) -> PerRow {
        match self {
            PerRow::Same(value) => PerRow::Same(change(*value)),
            PerRow::Each(values) => values.iter().map(|&value| change(value)).collect(),
        }
    }

    pub fn all(&self, test: impl Fn(i64) -> bool) -> bool {
        match self {
            PerRow::Same(value) => test(*value),
            PerRow::Each(values) => values.iter().fold(true, |all, &value| all & test(value)),
        }
    }

    /// A timestamp column, with null for the times that only stand for "none" or "without end".
    pub fn to_timestamps(&self, rows: usize) -> ArrayRef {
        let micros = match self {
            PerRow::Same(value) => vec![*value; rows].into(),
            PerRow::Each(values) => values.clone(),
        };
        let real = || NullBuffer::from_iter(micros.iter().map(|&time| Window::is_real_time(time)));
        let nulls = (!self.all(Window::is_real_time)).then(real);
        column::timestamps(micros, nulls)
    }

    fn select(&self, select: impl FnOnce(&ScalarBuffer<i64>) -> ScalarBuffer<i64>) -> PerRow {
        match self {
            PerRow::Same(_) => self.clone(),
            PerRow::Each(values) => PerRow::Each(select(values)),
        }
    }

    fn concat(batches: &[Batch], of: impl Fn(&Batch) -> &PerRow) -> PerRow {
        let first = of(&batches[0]);
        if batches.iter().all(|batch| matches!((first, of(batch)), (PerRow::Same(a), PerRow::Same(b)) if a == b)) {
            return first.clone();
        }
        let mut all = Vec::with_capacity(batches.iter().map(|batch| batch.rows).sum());
        for batch in batches {
            match of(batch) {
                PerRow::Same(value) => all.resize(all.len() + batch.rows, *value),
                PerRow::Each(values) => all.extend_from_slice(values),
            }
        }
        PerRow::Each(all.into())
    }
}

impl FromIterator<i64> for PerRow {
    fn from_iter<I: IntoIterator<Item = i64>>(values: I) -> Self {
        PerRow::Each(values.into_iter().collect::<Vec<_>>().into())
    }
}

/// Some rows of a collection, each with its event time, window and pane. A row in several windows is repeated.
#[derive(Clone, Debug)]
pub struct Batch {
    pub columns: Vec<ArrayRef>,
    pub rows: usize,
    pub times: PerRow,
    pub window_starts: PerRow,
    pub window_ends: PerRow,
    /// Packed [`Pane`]s.
    pub panes: PerRow,
}

impl Batch {
    /// The size that operators aim for: large enough to hide the cost of a call, small enough to stay in cache.
    pub const ROWS: usize = 4096;
    /// The most that operators put in a batch, unless one row is larger.
    pub const BYTES: usize = 16 << 20;
    /// What a batch costs in memory besides its data, which counts when there are many tiny ones.
    pub const OVERHEAD: usize = 1024;

    /// Rows with no timestamp, in the global window.
    pub fn new(columns: Vec<ArrayRef>, rows: usize) -> Self {
        let window_starts = PerRow::Same(Window::GLOBAL.start);
        let window_ends = PerRow::Same(Window::GLOBAL.end);
        let times = PerRow::Same(NO_TIME);
        let panes = PerRow::Same(Pane::UNGROUPED.pack());
        Self { columns, rows, times, window_starts, window_ends, panes }
    }

    #[inline]
    pub fn window(&self, row: usize) -> Window {
        Window { start: self.window_starts.at(row), end: self.window_ends.at(row) }
    }

    pub fn windows(&self) -> Vec<Window> {
        match (&self.window_starts, &self.window_ends) {
            (PerRow::Same(_), PerRow::Same(_)) => vec![self.window(0); self.rows],
            _ => (0..self.rows).map(|row| self.window(row)).collect(),
        }
    }

    /// The same times and windows, with other data.
    pub fn with_columns(&self, columns: Vec<ArrayRef>) -> Self {
        self.rebuild(columns, self.rows, ScalarBuffer::clone)
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        let columns = self.columns.iter().map(|column| column.slice(rows.start, rows.len())).collect();
        self.rebuild(columns, rows.len(), |values| values.slice(rows.start, rows.len()))
    }

    /// Slices of at most `size` rows.
    pub fn pieces(&self, size: usize) -> impl Iterator<Item = Batch> {
        (0..self.rows).step_by(size).map(move |start| self.slice(start..self.rows.min(start + size)))
    }

    pub fn take(&self, rows: &[u32]) -> Result<Self> {
        if column::are_all(rows, self.rows) {
            return Ok(self.clone());
        }
        let indices = UInt32Array::from(rows.to_vec());
        let columns = self.columns.iter().map(|values| {
            if values.null_count() == values.len() {
                Ok(column::nulls(values.data_type(), rows.len()))
            } else {
                arrow_select::take::take(values, &indices, None)
            }
        });
        let gather = |values: &ScalarBuffer<i64>| rows.iter().map(|&row| values[row as usize]).collect();
        Ok(self.rebuild(columns.collect::<Result<_, _>>()?, rows.len(), gather))
    }

    pub fn sorted_by_window(self) -> Result<Self> {
        let mut rows: Vec<u32> = (0..self.rows as u32).collect();
        rows.sort_by_key(|&row| self.window(row as usize).by_end());
        self.take(&rows)
    }

    /// Splits `rows`, which may repeat, into runs whose copies each make a batch of bounded size.
    pub fn bounded_runs(&self, rows: &[u32]) -> Vec<Range<usize>> {
        let most_copies =
            || if rows.is_sorted() { rows.chunk_by(u32::eq).map(<[u32]>::len).max().unwrap_or(0) } else { rows.len() };
        let fits = |copies: usize| copies == 1 || self.bytes().saturating_mul(copies) <= Self::BYTES;
        if fits(rows.len()) || fits(most_copies()) {
            let starts = (0..rows.len()).step_by(2 * Self::ROWS);
            return starts.map(|start| start..rows.len().min(start + 2 * Self::ROWS)).collect();
        }
        let mut runs = Vec::new();
        let mut start = 0;
        let mut bytes = 0;
        for (position, &row) in rows.iter().enumerate() {
            if position - start == 2 * Self::ROWS || bytes > Self::BYTES {
                runs.push(start..position);
                start = position;
                bytes = 0;
            }
            bytes += self.bytes_of(row as usize..row as usize + 1);
        }
        runs.extend(Some(start..rows.len()).filter(|last| !last.is_empty()));
        runs
    }

    /// The rows for which `keep` is true. Null is false.
    pub fn filter(&self, keep: &BooleanArray) -> Result<Self> {
        self.take(&column::true_rows(keep))
    }

    /// The rows for which `first` holds, and the others.
    pub fn partition(&self, first: impl Fn(usize) -> bool) -> Result<(Self, Self)> {
        let (chosen, others): (Vec<u32>, Vec<u32>) = (0..self.rows as u32).partition(|&row| first(row as usize));
        Ok((self.take(&chosen)?, self.take(&others)?))
    }

    /// All rows but the given ones.
    pub fn without(&self, rows: impl IntoIterator<Item = u32>) -> Result<Self> {
        let mut rows = rows.into_iter().peekable();
        if rows.peek().is_none() { Ok(self.clone()) } else { self.take(&Self::rows_except(self.rows, rows)) }
    }

    /// The numbers below `rows` that are not in `dropped`.
    pub fn rows_except(rows: usize, dropped: impl IntoIterator<Item = u32>) -> Vec<u32> {
        let mut dropped = dropped.into_iter().peekable();
        if dropped.peek().is_none() {
            return (0..rows as u32).collect();
        }
        let mut keep = BooleanBufferBuilder::new(rows);
        keep.append_n(rows, true);
        for row in dropped {
            keep.set_bit(row as usize, false);
        }
        let mut kept = Vec::with_capacity(rows);
        for (start, end) in keep.finish().set_slices() {
            kept.extend(start as u32..end as u32);
        }
        kept
    }

    /// `batches` must not be empty.
    pub fn concat(batches: &[Batch]) -> Result<Self> {
        if let [whole] = batches {
            return Ok(whole.clone());
        }
        let columns = (0..batches[0].columns.len()).map(|index| {
            let pieces: Vec<&dyn Array> = batches.iter().map(|batch| batch.columns[index].as_ref()).collect();
            arrow_select::concat::concat(&pieces)
        });
        Ok(Self {
            columns: columns.collect::<Result<_, _>>()?,
            rows: batches.iter().map(|batch| batch.rows).sum(),
            times: PerRow::concat(batches, |batch| &batch.times),
            window_starts: PerRow::concat(batches, |batch| &batch.window_starts),
            window_ends: PerRow::concat(batches, |batch| &batch.window_ends),
            panes: PerRow::concat(batches, |batch| &batch.panes),
        })
    }

    pub fn bytes(&self) -> usize {
        self.bytes_of(0..self.rows)
    }

    pub fn bytes_of(&self, rows: Range<usize>) -> usize {
        let stamps = [&self.times, &self.window_starts, &self.window_ends, &self.panes];
        let stamps = stamps.iter().filter(|stamps| matches!(stamps, PerRow::Each(_))).count();
        stamps * 8 * rows.len() + self.columns.iter().map(|column| column::bytes(column, rows.clone())).sum::<usize>()
    }

    fn rebuild(
        &self,
        columns: Vec<ArrayRef>,
        rows: usize,
        select: impl Fn(&ScalarBuffer<i64>) -> ScalarBuffer<i64>,
    ) -> Self {
        Self {
            columns,
            rows,
            times: self.times.select(&select),
            window_starts: self.window_starts.select(&select),
            window_ends: self.window_ends.select(&select),
            panes: self.panes.select(&select),
        }
    }
}
