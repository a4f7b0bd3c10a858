//! The `process` operation: DoFns and the plain functions.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef, new_null_array};

use super::descriptor::OutputInfo;
use super::pace::Pace;
use super::pages::Pages;
use super::stop::Stop;
use super::wire::{Outgoing, Reply, malformed};
use super::worker::{Task, Worker};
use super::{Function, Limits};
use crate::base::{Result, text};
use crate::operator::{Failure, Failures};
use crate::row::{Batch, Type, column};
use crate::window::Window;

/// What a function made of the first rows of a batch.
pub struct Processed {
    /// How many rows were used. It is fewer than all when the output is large.
    pub rows: usize,
    /// One for each of the function's outputs.
    pub outputs: Vec<Output>,
    pub failures: Failures,
}

pub struct Output {
    pub values: ArrayRef,
    /// For each value, the input row that it came from.
    pub parents: Vec<u32>,
    /// New timestamps, null where the parent's stands.
    pub times: Option<ArrayRef>,
}

/// Runs one function on one thread.
pub struct Processor {
    worker: Worker,
    pace: Pace,
}

impl Processor {
    pub fn new(function: Arc<Function>) -> Self {
        let worker = Worker::new(function);
        Self { pace: worker.pace(), worker }
    }

    /// The columns of `batch` are the function's input and, if it takes one, its key. Its rows can share a call.
    pub fn process(&mut self, batch: &Batch) -> Result<Processed> {
        let input = &batch.columns[0];
        if batch.rows > 0 {
            self.worker.window = batch.window(0);
        }
        let function = self.worker.function.clone();
        let pieces = function.outputs().iter().map(|_| Vec::new()).collect();
        let mut task = Process { function: &function, batch, pages: None, pieces, bytes: 0 };
        let bytes = column::bytes(input, 0..input.len());
        let (rows, failures) = self.worker.run(&mut task, &mut self.pace, input.len(), bytes)?;
        let outputs =
            function.outputs().iter().zip(task.pieces).map(|(info, pieces)| Output::concat(&info.declared.ty, pieces));
        Ok(Processed { rows, outputs: outputs.collect::<Result<_>>()?, failures })
    }

    pub fn close(&mut self) -> Result<()> {
        self.worker.close()
    }
}

struct Process<'a> {
    function: &'a Function,
    batch: &'a Batch,
    pages: Option<Pages>,
    /// For each output, what each call gave.
    pieces: Vec<Vec<Output>>,
    bytes: usize,
}

impl Task for Process<'_> {
    const OPERATION: &'static str = "process";
    const EMPTY_REQUEST: Option<&'static str> = Some("on an empty bundle, in start-bundle or finish-bundle");

    fn request(&mut self, rows: Range<usize>) -> Result<Vec<Outgoing>> {
        let Function { paged_fields, limits, .. } = self.function;
        let input = &self.batch.columns[0];
        let whole =
            input.as_struct_opt().filter(|_| !paged_fields.is_empty()).map(|input| input.slice(rows.start, rows.len()));
        let withheld = whole.map(|whole| Pages::withhold(&whole, paged_fields, limits.page_bytes())).transpose()?;
        let (parts, pages) = withheld.flatten().unzip();
        self.pages = pages;
        let mut parts = parts.map_or_else(|| vec![Outgoing::column("rows", input, rows.clone())], Vec::from);
        parts.extend(self.batch.columns.get(1).map(|keys| Outgoing::column("keys", keys, rows.clone())));
        let stamps = || self.batch.with_columns(vec![]).slice(rows.clone());
        if self.function.info.can("timestamps") {
            parts.push(Outgoing::column("timestamps", &stamps().times.to_timestamps(rows.len()), 0..rows.len()));
        }
        if self.function.info.can("windows") {
            parts.push(Outgoing::column("windows", &stamps().window_column()?, 0..rows.len()));
        }
        if self.function.info.can("panes") {
            parts.push(Outgoing::column("panes", &stamps().pane_column()?, 0..rows.len()));
        }
        Ok(parts)
    }

    fn take_pages(&mut self) -> Option<Pages> {
        self.pages.take()
    }

    fn accept(&mut self, rows: Range<usize>, reply: &mut Reply, errors: &Failures) -> Result<(), Stop> {
        let outputs = self.function.outputs().iter().map(|info| self.read_output(info, &rows, reply, errors));
        let outputs = outputs.collect::<Result<Vec<_>, _>>()?;
        self.check_unknown_tags(reply)?;
        self.bytes += reply.bytes();
        self.pieces.iter_mut().zip(outputs).for_each(|(pieces, output)| pieces.extend(output));
        Ok(())
    }

    fn is_full(&self, done: usize, is_searching: bool) -> bool {
        self.bytes > Batch::BYTES || (done >= Batch::ROWS && !is_searching)
    }
}

impl Process<'_> {
    /// To skip rows for an unknown tag in silence would lose data.
    fn check_unknown_tags(&self, reply: &Reply) -> Result<(), Failure> {
        let Function { allows_unknown_tags, monitor, .. } = self.function;
        for (tag, rows) in reply.other_outputs() {
            if !allows_unknown_tags {
                let tag = text::shorten(tag, Limits::NAME_BYTES);
                let advice = "list it under `outputs`, or set `allow_unknown_tags`";
                return Err(Failure::invalid(format!("the function gave a row for the unknown tag `{tag}`; {advice}")));
            }
            monitor.count("rows dropped for an unknown tag", rows.into());
        }
        Ok(())
    }

    fn read_output(
        &self,
        OutputInfo { tag, declared }: &OutputInfo,
        rows: &Range<usize>,
        reply: &mut Reply,
        errors: &Failures,
    ) -> Result<Option<Output>, Stop> {
        let values = reply.column(&format!("out:{tag}"), &declared.ty)?;
        let length = values.as_ref().map_or(0, Array::len);
        let parents = reply.column(&format!("parents:{tag}"), &Type::Int32)?;
        let times = reply.column(&format!("timestamps:{tag}"), &Type::Timestamp)?;
        check_times(times.as_ref(), length, self.function)?;
        let is_one_to_one = self.function.info.kind.is_one_to_one();
        let (parents, kept) = match parents {
            Some(_) if is_one_to_one => return Err(malformed("a function of its kind may not give `parents`").into()),
            Some(parents) => self.check_parents(&parents, length, rows.len(), errors)?,
            None if length == 0 && !is_one_to_one => return Ok(None),
            None => (Batch::rows_except(rows.len(), errors.iter().map(|(row, _)| *row)), None),
        };
        if kept.is_none() && parents.len() != length {
            return Err(malformed(format!("it has {length} results for {} rows", parents.len())).into());
        }
        let Some(values) = values else { return Ok(None) };
        let keep = |values: ArrayRef| kept.as_ref().map_or(Ok(values.clone()), |kept| column::take(&values, kept));
        let parents = parents.into_iter().map(|parent| parent + rows.start as u32).collect();
        Ok(Some(Output { values: keep(values)?, parents, times: times.map(keep).transpose()? }))
    }

    /// The parents of the outputs that stand, and those outputs' positions unless all do.
    fn check_parents(
        &self,
        parents: &ArrayRef,
        outputs: usize,
        rows: usize,
        errors: &Failures,
    ) -> Result<(Vec<u32>, Option<Vec<u32>>), Failure> {
        if parents.len() != outputs || parents.null_count() > 0 {
            return Err(malformed(format!(
                "it has {} parents for {outputs} results",
                parents.len() - parents.null_count()
            )));
        }
        let parents = parents.as_primitive::<Int32Type>().values();
        let row_of = |&parent: &i32| parent.max(!parent) as u32;
        if let Some(parent) = parents.iter().map(row_of).find(|&parent| parent as usize >= rows) {
            return Err(malformed(format!("a result names row {parent} as its parent, but the call had {rows}")));
        }
        if errors.is_empty() || self.function.partial {
            return Ok((parents.iter().map(row_of).collect(), None));
        }
        let stands =
            |parent: i32| parent < 0 || errors.binary_search_by_key(&(parent as u32), |(row, _)| *row).is_err();
        let (kept, parents) = (0u32..)
            .zip(parents)
            .filter(|(_, parent)| stands(**parent))
            .map(|(at, parent)| (at, row_of(parent)))
            .unzip();
        Ok((parents, Some(kept)))
    }
}

fn check_times(times: Option<&ArrayRef>, outputs: usize, function: &Function) -> Result<(), Failure> {
    let Some(times) = times else { return Ok(()) };
    if !function.info.can("set-timestamps") {
        return Err(malformed("it sets timestamps without the ability `set-timestamps`"));
    }
    if times.len() != outputs {
        return Err(malformed(format!("it has {} timestamps for {outputs} results", times.len())));
    }
    match times.as_primitive::<TimestampMicrosecondType>().iter().flatten().all(Window::is_real_time) {
        true => Ok(()),
        false => Err(Failure::invalid("the function set a timestamp that is out of range")),
    }
}

impl Output {
    fn concat(ty: &Type, mut pieces: Vec<Output>) -> Result<Output> {
        if pieces.len() == 1 {
            return Ok(pieces.remove(0));
        }
        let times = pieces.iter().any(|piece| piece.times.is_some()).then(|| {
            let inherited = |piece: &Output| new_null_array(&Type::Timestamp.to_arrow(), piece.parents.len());
            let times: Vec<_> =
                pieces.iter().map(|piece| piece.times.clone().unwrap_or_else(|| inherited(piece))).collect();
            column::concat(&Type::Timestamp, &times)
        });
        let values: Vec<_> = pieces.iter().map(|piece| piece.values.clone()).collect();
        let parents = pieces.iter().flat_map(|piece| &piece.parents).copied().collect();
        Ok(Output { values: column::concat(ty, &values)?, parents, times: times.transpose()? })
    }
}
