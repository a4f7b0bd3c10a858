//! A bundle is the work on one batch. It makes the request for each call, and checks that each reply fits the rows that
//! were sent.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef, Int32Array, new_null_array};
use cofferdam_data::base::{Result, text};
use cofferdam_data::failure::{Failure, Failures};
use cofferdam_data::row::{Batch, Field, Nulls, Type, column};
use cofferdam_data::window::Window;

use super::finalize::Tokens;
use super::{Operation, Output, Stateful};
use crate::descriptor::OutputInfo;
use crate::guest::{CallContext, StateAccess};
use crate::pages::Pages;
use crate::stop::Stop;
use crate::wire::{Declared, Outgoing, Reply, malformed, request_parts};
use crate::worker::{Deferral, Task};
use crate::{Function, Limits};

static SPLITS: LazyLock<[OutputInfo; 1]> = LazyLock::new(|| {
    let ty = Type::Struct([Field::new("restriction", Type::Bytes), Field::new("size", Type::Float64)].into());
    [OutputInfo { tag: String::new(), declared: Declared { ty, nulls: Nulls::default() } }]
});

pub struct Bundle<'a> {
    function: &'a Arc<Function>,
    operation: Operation,
    outputs: &'a [OutputInfo],
    batch: &'a Batch,
    state: Option<Stateful<'a>>,
    tokens: &'a mut Tokens,
    pages: Option<Pages>,
    /// For each output, what each call gave.
    pieces: Vec<Vec<Output>>,
    bytes: usize,
}

impl<'a> Bundle<'a> {
    pub fn new(
        function: &'a Arc<Function>,
        operation: Operation,
        batch: &'a Batch,
        state: Option<Stateful<'a>>,
        tokens: &'a mut Tokens,
    ) -> Self {
        let outputs = if operation == Operation::Split { SPLITS.as_slice() } else { function.outputs() };
        let pieces = outputs.iter().map(|_| Vec::new()).collect();
        Self { function, operation, outputs, batch, state, tokens, pages: None, pieces, bytes: 0 }
    }

    pub fn into_outputs(self) -> Result<Vec<Output>> {
        self.outputs.iter().zip(self.pieces).map(|(info, pieces)| Output::concat(&info.declared.ty, pieces)).collect()
    }
}

impl Task for Bundle<'_> {
    fn operation(&self) -> &'static str {
        ["process", "timers", "split"][self.operation as usize]
    }

    fn deferral(&self) -> Deferral {
        if self.state.is_some() { Deferral::EndsRun } else { Deferral::Free }
    }

    fn empty_request(&self) -> Option<&'static str> {
        (self.operation != Operation::Split).then_some("on an empty bundle, in start-bundle or finish-bundle")
    }

    fn request(&mut self, rows: Range<usize>) -> Result<Vec<Outgoing>> {
        let Function { paged_fields, limits, .. } = &**self.function;
        let input = &self.batch.columns[0];
        let has_rows = self.operation != Operation::Timers;
        let withheld = match input.as_struct_opt() {
            Some(input) if has_rows && !paged_fields.is_empty() => {
                Pages::withhold(&input.slice(rows.start, rows.len()), paged_fields, limits.page_bytes())?
            }
            _ => None,
        };
        let (parts, pages) = withheld.unzip();
        self.pages = pages;
        let mut parts = match parts {
            Some(parts) => Vec::from(parts),
            None if has_rows => {
                request_parts(self.function, ["rows", "type:rows"], input, &self.function.input().ty, rows.clone())?
            }
            None => vec![Outgoing::column("timers", input, rows.clone())],
        };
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
        if self.function.info.can("batches") {
            parts.extend(batches(&stamps()).map(|firsts| Outgoing::column("batches", &firsts, 0..rows.len())));
        }
        Ok(parts)
    }

    fn rows(&self, rows: Range<usize>) -> Option<ArrayRef> {
        (self.operation == Operation::Process).then(|| self.batch.columns[0].slice(rows.start, rows.len()))
    }

    fn context(&mut self, rows: Range<usize>) -> CallContext {
        let access = |state: &Stateful<'_>| {
            StateAccess::new(self.function.clone(), state.store.clone(), state.elements[rows].into())
        };
        CallContext { state: self.state.as_ref().map(access), pages: self.pages.take(), ..CallContext::default() }
    }

    fn accept(&mut self, rows: Range<usize>, reply: &mut Reply, errors: &Failures) -> Result<(), Stop> {
        let outputs = self.outputs.iter().map(|info| self.read_output(info, &rows, reply, errors));
        let outputs = outputs.collect::<Result<Vec<_>, _>>()?;
        self.check_unknown_tags(reply)?;
        if !rows.is_empty() {
            self.tokens.take_from(reply, self.function)?;
        }
        self.bytes += reply.bytes();
        for (pieces, output) in self.pieces.iter_mut().zip(outputs) {
            pieces.extend(output);
        }
        Ok(())
    }

    fn is_full(&self, done: usize, is_searching: bool) -> bool {
        self.bytes > Batch::BYTES || (done >= Batch::ROWS && !is_searching)
    }
}

impl Bundle<'_> {
    /// To skip rows for an unknown tag in silence would lose data.
    fn check_unknown_tags(&self, reply: &Reply) -> Result<(), Failure> {
        let Function { allows_unknown_tags, observer, .. } = &**self.function;
        for (tag, rows) in reply.other_outputs() {
            if !allows_unknown_tags {
                let tag = text::shorten(tag, Limits::NAME_BYTES);
                let advice = "list it under `outputs`, or set `allow_unknown_tags`";
                return Err(Failure::invalid(format!("the function gave a row for the unknown tag `{tag}`; {advice}")));
            }
            observer.count("rows dropped for an unknown tag", rows.into());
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
        let values = reply.results(&format!("out:{tag}"), &declared.ty)?;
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
        if let Some(parent) = parents.iter().map(row_of).max().filter(|&parent| parent as usize >= rows) {
            return Err(malformed(format!("a result names row {parent} as its parent, but the call had {rows}")));
        }
        if errors.is_empty() || (self.function.partial && self.operation != Operation::Split) {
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

/// For each row, the first one with the same time, window and pane. None if that is the first of all for each.
fn batches(rows: &Batch) -> Option<Int32Array> {
    let stamps = [&rows.times, &rows.window_starts, &rows.window_ends, &rows.panes];
    if rows.rows == 0 || stamps.iter().all(|stamp| stamp.all(|value| value == stamp.at(0))) {
        return None;
    }
    let mut firsts = HashMap::new();
    let first_like = |row: usize| *firsts.entry(stamps.map(|stamp| stamp.at(row))).or_insert(row as i32);
    Some(Int32Array::from_iter_values((0..rows.rows).map(first_like)))
}

fn check_times(times: Option<&ArrayRef>, outputs: usize, function: &Function) -> Result<(), Failure> {
    let Some(times) = times else { return Ok(()) };
    if !function.info.can("set-timestamps") {
        return Err(malformed("it sets timestamps without the ability `set-timestamps`"));
    }
    if times.len() != outputs {
        return Err(malformed(format!("it has {} timestamps for {outputs} results", times.len())));
    }
    if times.as_primitive::<TimestampMicrosecondType>().iter().flatten().all(Window::is_real_time) {
        Ok(())
    } else {
        Err(Failure::invalid("the function set a timestamp that is out of range"))
    }
}

impl Output {
    pub(crate) fn concat(ty: &Type, mut pieces: Vec<Output>) -> Result<Output> {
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
