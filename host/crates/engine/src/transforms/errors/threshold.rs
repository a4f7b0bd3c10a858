//! Fails the job when too many of a window's rows fail. The counts travel as rows, like any other aggregate.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array};
use cofferdam_data::base::{Error, Result, Span, text};
use cofferdam_data::failure::Failures;
use cofferdam_data::row::Batch;
use cofferdam_data::row::key::KeyGroup;
use cofferdam_data::window::{END_OF_TIME, Window, Windowing};

use crate::graph::Settings;
use crate::operator::{Collection, Edge, Emitter, Inlet, Operator, Port, Progress, StateSignature};
use crate::state::{Grouped, Groups, KeyedState, Record, Saver, Share};
use crate::transforms::{Binder, window_into};

/// A stream's global window never closes, so it is judged in runs of this many rows.
const RUN: i64 = 10_000;
const COUNTED: &str = "counted";

#[derive(Clone)]
pub struct Threshold {
    ratio: f64,
    /// Set by `threshold_windowing`, and for the global window, which a query may take its rows out of. Otherwise rows are
    /// counted in the windows that they have.
    windowing: Option<Windowing>,
    merges: bool,
    /// False for a step whose rows were counted when they came into its transform.
    counts_rows: bool,
    allowed_lateness: i64,
    /// Where rows are judged in runs, how many have been counted. A run's positions then stand for its window.
    position: Option<Arc<AtomicI64>>,
    span: Span,
    signature: StateSignature,
}

impl Threshold {
    pub fn parse(settings: Settings<'_>, rows: &Collection) -> Result<Option<Self>> {
        let windowing = settings.read("threshold_windowing", |node| {
            let (windowing, firing) = window_into::parse_plain(node)?;
            window_into::refuse_untimed(&Collection { windowing, ..rows.clone() })
                .map_err(|error| error.at(node.span))?;
            Ok((windowing, firing))
        })?;
        let Some(node) = settings.get("threshold") else {
            let unused = settings.get("threshold_windowing");
            return unused.map_or(Ok(None), |node| Err(node.error("`threshold_windowing` needs a `threshold`")));
        };
        let ratio = Some(node.number()?).filter(|ratio| (0.0..=1.0).contains(ratio));
        let ratio = ratio.ok_or_else(|| node.expected("a share from 0 to 1, such as 0.05"))?;
        let (windows, firing) = windowing.clone().unwrap_or((rows.windowing, rows.firing.clone()));
        Ok((ratio < 1.0).then(|| Self {
            ratio,
            windowing: (windowing.is_some() || windows == Windowing::Global).then_some(windows),
            merges: windows.merges(),
            counts_rows: true,
            allowed_lateness: firing.allowed_lateness,
            position: (rows.is_stream && windows == Windowing::Global).then(Arc::default),
            span: node.span,
            signature: StateSignature::of_windows(&Collection { windowing: windows, firing, ..rows.clone() }),
        }))
    }

    /// The same, for a step whose rows were counted when they came into its transform.
    pub fn counting_only_failures(self) -> Self {
        Self { counts_rows: false, ..self }
    }

    /// Emits each window's count of failed rows, and of all rows if they `are_new`.
    pub fn count(&self, batch: &Batch, failures: &Failures, are_new: bool, out: &mut dyn Emitter) -> Result<()> {
        let are_new = are_new && self.counts_rows;
        if !are_new && failures.is_empty() {
            return Ok(());
        }
        let mut rows = batch.with_columns(vec![]);
        let mut windowing = self.windowing;
        if let Some(position) = &self.position {
            let first = position.fetch_add(if are_new { rows.rows as i64 } else { 0 }, Relaxed);
            rows.times = (0..rows.rows as i64).map(|row| if are_new { first + row } else { first - 1 }).collect();
            windowing = Some(Windowing::Sliding { size: RUN, period: RUN, offset: 0 });
        }
        let mut count = |rows: Batch, column: usize| {
            let mut emit = |rows: Batch| {
                let groups = Groups::of(&rows, 0, self.merges);
                let zeros: ArrayRef = Arc::new(Int64Array::from_value(0, groups.len()));
                let mut counts = vec![zeros; 2];
                counts[column] = Arc::new(Int64Array::from_iter_values(groups.iter().map(|rows| rows.len() as i64)));
                out.emit_to(Port::Counts, groups.summarize(&[], counts)?)
            };
            match windowing {
                _ if rows.rows == 0 => Ok(()),
                Some(windowing) if window_into::needs_times(windowing) && !rows.times.all(Window::is_real_time) => {
                    Err(window_into::untimed_row())
                }
                Some(windowing) => window_into::assign(&rows, windowing, &mut emit),
                None => emit(rows),
            }
        };
        count(rows.take(&failures.iter().map(|(row, _)| *row).collect::<Vec<_>>())?, 1)?;
        if are_new { count(rows, 0) } else { Ok(()) }
    }

    pub fn add_step(self, binder: &mut Binder<'_>, counts: Vec<Edge>) {
        let memory = binder.job.memory.clone();
        let numbers_rows = binder.is_distributed();
        binder.stateful("threshold", counts, self.signature.clone(), move || Check {
            numbers_rows,
            threshold: self.clone(),
            state: KeyedState::new(0, self.merges, &memory),
        });
    }
}

struct Check {
    threshold: Threshold,
    state: KeyedState,
    /// On a cluster, the steps that count the rows are in other processes, and cannot share their position.
    numbers_rows: bool,
}

/// Puts each row of counts in the run that the rows before it have reached.
fn numbered(counts: Batch, position: &AtomicI64) -> Batch {
    let all = counts.columns[0].as_primitive::<Int64Type>().values();
    let starts: Vec<i64> = all.iter().map(|&rows| position.fetch_add(rows, Relaxed) / RUN * RUN).collect();
    let window_ends = starts.iter().map(|start| start + RUN).collect();
    Batch { window_starts: starts.into_iter().collect(), window_ends, ..counts }
}

/// Each window's count of all rows, and of failed ones.
fn totals(Grouped { batch, groups }: &Grouped) -> [Int64Array; 2] {
    [0, 1].map(|column| {
        let counts = batch.columns[column].as_primitive::<Int64Type>();
        Int64Array::from_iter_values(groups.iter().map(|rows| rows.iter().map(|&row| counts.value(row as usize)).sum()))
    })
}

impl Operator for Check {
    /// Rows that come after their window was judged are not judged by themselves.
    fn push(&mut self, inlet: Inlet, mut batch: Batch, _: &mut dyn Emitter) -> Result<()> {
        if let Some(position) = self.threshold.position.as_ref().filter(|_| self.numbers_rows) {
            batch = numbered(batch, position);
        }
        let judged = inlet.watermark.saturating_sub(self.threshold.allowed_lateness);
        let is_open = |row| self.threshold.position.is_some() || batch.window_ends.at(row) > judged;
        self.state.append(KeyGroup::default(), batch.partition(is_open)?.0)?;
        self.state.compact(KeyGroup::default(), |grouped| {
            let totals = totals(&grouped).map(|counts| Arc::new(counts) as ArrayRef);
            Ok(vec![grouped.groups.summarize(&[], totals.into())?])
        })
    }

    fn save(&mut self, saver: &mut Saver) -> Result<()> {
        self.state.save(saver)?;
        if let Some(position) = &self.threshold.position {
            saver.note(COUNTED, position.load(Relaxed))?;
        }
        Ok(())
    }

    fn restore(&mut self, record: &Record, share: Share) -> Result<()> {
        match &self.threshold.position {
            Some(position) if record.kind == COUNTED => record.note().map(|rows| position.store(rows, Relaxed)),
            _ => self.state.restore(record, share),
        }
    }

    fn advance(&mut self, progress: Progress<'_>, _: &mut dyn Emitter) -> Result<()> {
        let Threshold { ratio, span, allowed_lateness, ref position, .. } = self.threshold;
        let counted = position.as_ref().map(|position| position.load(Relaxed));
        let closing = if progress.is_finished() {
            END_OF_TIME
        } else {
            counted.unwrap_or(progress.watermark().saturating_sub(allowed_lateness))
        };
        while let Some(closed) = self.state.take_closed(closing)? {
            let [all, failed] = totals(&closed);
            for ((&all, &failed), window) in all.values().iter().zip(failed.values()).zip(&closed.groups.windows) {
                // The short run at a long stream's end is allowed as many failures as a whole one.
                let base = if counted.is_some_and(|counted| counted >= RUN) { RUN } else { all };
                // Dividing rounds as the written ratio did, so 29 of 100 passes 0.29.
                if base > 0 && failed as f64 / base as f64 > ratio {
                    let failed = text::thousands(failed as u64);
                    let all = text::count(all as u64, "row");
                    let place = match counted {
                        Some(_) => format!("from row {} on", text::thousands(window.start.max(0) as u64 + 1)),
                        None => format!("in {window}"),
                    };
                    let message = format!("{failed} of {all} failed {place}, which is over the threshold of {ratio}");
                    return Err(Error::failed(message)
                        .at(span)
                        .help("run without `threshold` to see the dead letters"));
                }
            }
        }
        Ok(())
    }
}
