//! Fails the job when too many of a window's rows fail. The counts travel as rows, like any other aggregate.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array};

use crate::base::{Error, Result, Span, text};
use crate::graph::Settings;
use crate::operator::{Collection, Edge, Emitter, Inlet, Operator, Port, Progress};
use crate::row::Batch;
use crate::row::key::KeyGroup;
use crate::state::{Grouped, Groups, KeyedState};
use crate::transforms::{Binder, window_into};
use crate::window::Windowing;

#[derive(Clone, Copy)]
pub struct Threshold {
    ratio: f64,
    /// Set by `threshold_windowing`. Otherwise rows are counted in the windows that they have.
    windowing: Option<Windowing>,
    merges: bool,
    span: Span,
}

impl Threshold {
    pub fn parse(settings: Settings<'_>, rows: &Collection) -> Result<Option<Self>> {
        let windowing = settings.read("threshold_windowing", |node| window_into::parse_for(node, rows))?;
        let Some(node) = settings.get("threshold") else {
            let unused = settings.get("threshold_windowing");
            return unused.map_or(Ok(None), |node| Err(node.error("`threshold_windowing` needs a `threshold`")));
        };
        let ratio = Some(node.number()?).filter(|ratio| (0.0..=1.0).contains(ratio));
        let ratio = ratio.ok_or_else(|| node.expected("a share from 0 to 1, such as 0.05"))?;
        let merges = windowing.unwrap_or(rows.windowing).merges();
        Ok((ratio < 1.0).then_some(Self { ratio, windowing, merges, span: node.span }))
    }

    /// Emits, for each window of `batch`, its rows as a count of all rows or of failed ones.
    pub fn count(self, batch: &Batch, failed: bool, out: &mut dyn Emitter) -> Result<()> {
        let mut emit = |batch: Batch| {
            let groups = Groups::of(&batch, 0, self.merges);
            let counts: ArrayRef = Arc::new(Int64Array::from_iter_values(groups.iter().map(|rows| rows.len() as i64)));
            let zeros: ArrayRef = Arc::new(Int64Array::from_value(0, groups.len()));
            out.emit_to(
                Port::Counts,
                groups.summarize(&[], if failed { vec![zeros, counts] } else { vec![counts, zeros] })?,
            )
        };
        match self.windowing {
            Some(windowing) => window_into::assign(&batch.with_columns(vec![]), windowing, &mut emit),
            None => emit(batch.with_columns(vec![])),
        }
    }

    pub fn add_step(self, binder: &mut Binder<'_>, counts: Vec<Edge>) {
        let memory = binder.monitor.job.memory.clone();
        binder.operator("threshold", counts, move || Check {
            threshold: self,
            state: KeyedState::new(0, self.merges, &memory),
        });
    }
}

struct Check {
    threshold: Threshold,
    state: KeyedState,
}

/// Each window's count of all rows, and of failed ones.
fn totals(Grouped { batch, groups }: &Grouped) -> [Int64Array; 2] {
    [0, 1].map(|column| {
        let counts = batch.columns[column].as_primitive::<Int64Type>();
        Int64Array::from_iter_values(groups.iter().map(|rows| rows.iter().map(|&row| counts.value(row as usize)).sum()))
    })
}

impl Operator for Check {
    fn push(&mut self, _: Inlet, batch: Batch, _: &mut dyn Emitter) -> Result<()> {
        self.state.append(KeyGroup::default(), batch)?;
        self.state.compact(KeyGroup::default(), |grouped| {
            let totals = totals(&grouped).map(|counts| Arc::new(counts) as ArrayRef);
            Ok(vec![grouped.groups.summarize(&[], totals.into())?])
        })
    }

    fn advance(&mut self, progress: Progress<'_>, _: &mut dyn Emitter) -> Result<()> {
        let Threshold { ratio, span, .. } = self.threshold;
        while let Some(closed) = self.state.take_closed(progress.watermark())? {
            let [all, failed] = totals(&closed);
            for ((&all, &failed), window) in all.values().iter().zip(failed.values()).zip(&closed.groups.windows) {
                // Dividing rounds as the written ratio did, so 29 of 100 passes 0.29.
                if failed as f64 / all as f64 > ratio {
                    let (failed, all) = (text::thousands(failed as u64), text::count(all as u64, "row"));
                    let message =
                        format!("{failed} of {all} failed in {window}, which is over the threshold of {ratio}");
                    return Err(Error::failed(message)
                        .at(span)
                        .help("run without `threshold` to see the dead letters"));
                }
            }
        }
        Ok(())
    }
}
