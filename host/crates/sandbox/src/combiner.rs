//! The `add`, `merge` and `extract` operations of a CombineFn.
//!
//! A group may span calls, so the host keeps a list of accumulators for each group until a merge makes them one.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray, new_empty_array};
use arrow_buffer::OffsetBuffer;
use cofferdam_data::base::{Error, Result};
use cofferdam_data::failure::{Failures, merge_failures};
use cofferdam_data::row::{Batch, Type, column};
use cofferdam_data::window::Window;

use crate::sizer::BatchSizer;
use crate::stop::Stop;
use crate::wire::{Outgoing, Reply, malformed, request_parts};
use crate::worker::{Task, Worker};
use crate::{Function, InstancePool, Reservation};

/// One merge takes at most this many accumulators, and no more than two if they pass this many bytes.
const FAN_IN: usize = 32;
const FAN_IN_BYTES: usize = 256 << 10;

/// Runs one CombineFn on one thread.
pub struct Combiner {
    worker: Worker,
    adding: BatchSizer,
    merging: BatchSizer,
    extracting: BatchSizer,
}

impl Combiner {
    /// A combiner that starts its instance at the first call.
    pub fn new(function: Arc<Function>) -> Self {
        Self::in_pool(function, &InstancePool::default())
    }

    /// A combiner that gets its instance from `pool`.
    pub fn in_pool(function: Arc<Function>, pool: &InstancePool) -> Self {
        let worker = Worker::new(function, pool);
        Self { adding: worker.sizer(), merging: worker.sizer(), extracting: worker.sizer(), worker }
    }

    /// The function that it runs.
    pub fn function(&self) -> &Function {
        &self.worker.function
    }

    /// Names a window of the groups that come next, which must be able to share a call.
    pub fn set_window(&mut self, window: Window) {
        self.worker.window = window;
    }

    /// One group's list, with an accumulator that nothing was added to.
    pub fn create(&mut self) -> Result<ArrayRef> {
        let offsets = &OffsetBuffer::new_zeroed(1);
        let values = &new_empty_array(&self.function().input().ty.to_arrow());
        let function = self.worker.function.clone();
        let mut task = Add { function, offsets, values, made: self.results(), counts: vec![0], empty: None };
        self.worker.run_empty(&mut task)?;
        Ok(column::list(column::offsets([1])?, column::concat(&Type::Bytes, task.empty.as_slice())?, None)?)
    }

    /// Takes a list of values for each group. Returns a list of accumulators for each, and the values that were
    /// rejected, counted across all groups. The accumulators of a group with a rejected value mean nothing.
    pub fn add(&mut self, groups: &ArrayRef) -> Result<(ArrayRef, Failures)> {
        let offsets = groups.as_list::<i32>().offsets();
        let values = groups.as_list::<i32>().values();
        let function = self.worker.function.clone();
        let mut task =
            Add { function, offsets, values, made: self.results(), counts: vec![0; groups.len()], empty: None };
        let bytes = column::bytes(values, 0..values.len());
        let (_, failures) = self.worker.run(&mut task, &mut self.adding, values.len(), bytes)?;
        let accumulators = column::concat(&Type::Bytes, &task.made.pieces)?;
        Ok((column::list(column::offsets(task.counts)?, accumulators, None)?, failures))
    }

    /// Takes a list of accumulators for each group, and leaves one in each list, or none if the group failed.
    /// It merges level by level, so each byte crosses the boundary a logarithmic number of times.
    pub fn merge(&mut self, groups: &ArrayRef) -> Result<(ArrayRef, Failures)> {
        let mut groups = groups.clone();
        let mut failures = Failures::new();
        let mut in_pairs = vec![false; groups.len()];
        while groups.as_list::<i32>().offsets().lengths().any(|count| count > 1) && self.worker.catches(&failures) {
            groups = self.merge_level(&groups, &mut in_pairs, &mut failures)?;
        }
        Ok((groups, failures))
    }

    /// Takes merged lists. Returns a result for each group, which is null where the group failed or is empty.
    pub fn extract(&mut self, groups: &ArrayRef) -> Result<(ArrayRef, Failures)> {
        let lists = groups.as_list::<i32>();
        let owners: Vec<u32> =
            (0..).zip(lists.offsets().lengths()).filter(|(_, count)| *count > 0).map(|(group, _)| group).collect();
        let firsts: Vec<u32> = owners.iter().map(|&group| lists.offsets()[group as usize] as u32).collect();
        let accumulators = column::take_or_share(lists.values(), &firsts)?;
        let ty = self.worker.function.result_type().clone();
        let mut task = Extract { accumulators: &accumulators, ty: &ty, made: self.results() };
        let bytes = column::bytes(&accumulators, 0..owners.len());
        let (done, failures) = self.worker.run(&mut task, &mut self.extracting, owners.len(), bytes)?;
        let done = Batch::rows_except(done, failures.iter().map(|(index, _)| *index));
        let done: Vec<u32> = done.iter().map(|&index| owners[index as usize]).collect();
        let results = column::scatter(&column::concat(&ty, &task.made.pieces)?, &done, groups.len())?;
        Ok((results, failures.into_iter().map(|(index, failure)| (owners[index as usize], failure)).collect()))
    }

    /// Runs the teardown of its instance, if it has one, and drops that.
    pub fn close(&mut self) -> Result<()> {
        self.worker.close()
    }

    fn results(&self) -> Results {
        Results { pieces: Vec::new(), memory: self.worker.function.host.reservation() }
    }

    fn merge_level(&mut self, groups: &ArrayRef, in_pairs: &mut [bool], failures: &mut Failures) -> Result<ArrayRef> {
        let lists = groups.as_list::<i32>();
        let accumulators = lists.values().as_binary::<i32>();
        let runs: Vec<Run> = (0..groups.len())
            .flat_map(|group| {
                Run::split(group, column::extent(lists.offsets(), group..group + 1), accumulators, in_pairs[group])
            })
            .collect();
        let merges: Vec<&Run> = runs.iter().filter(|run| run.members.len() > 1).collect();
        let members: Vec<u32> = merges.iter().flat_map(|run| run.members.clone()).map(|member| member as u32).collect();
        let offsets = column::offsets(merges.iter().map(|run| run.members.len()))?;
        let request = column::list(offsets, column::take_or_share(lists.values(), &members)?, None)?;
        let mut task = Merge { runs: &request, made: self.results(), slots: vec![None; merges.len()], slots_used: 0 };
        let bytes = column::bytes(&request, 0..merges.len());
        let (_, failed) = self.worker.run(&mut task, &mut self.merging, merges.len(), bytes)?;

        let mut is_lost = vec![false; groups.len()];
        let mut lost = Failures::new();
        for (index, failure) in failed {
            let run = merges[index as usize];
            task.slots[index as usize] = None;
            // A wide merge can pass a limit that merges of two would not.
            in_pairs[run.group] = true;
            if run.members.len() == 2 {
                is_lost[run.group] = true;
                lost.push((run.group as u32, failure));
            }
        }
        merge_failures(failures, lost);

        let merged = column::concat(&Type::Bytes, &task.made.pieces)?;
        let mut next = BinaryBuilder::new();
        let mut counts = vec![0; groups.len()];
        let mut slots = task.slots.into_iter();
        for run in &runs {
            let slot = if run.members.len() > 1 { slots.next().flatten() } else { None };
            let (from, members) = match slot {
                _ if is_lost[run.group] => continue,
                Some(slot) => (merged.as_binary::<i32>(), slot..slot + 1),
                None => (accumulators, run.members.clone()),
            };
            counts[run.group] += members.len();
            if next.values_slice().len() + column::extent(from.offsets(), members.clone()).len() > i32::MAX as usize {
                return Err(Error::from(arrow_schema::ArrowError::OffsetOverflowError(i32::MAX as usize)));
            }
            for member in members {
                next.append_value(from.value(member));
            }
        }
        Ok(column::list(column::offsets(counts)?, Arc::new(next.finish()), None)?)
    }
}

/// Neighbouring accumulators of one group, to be merged in one step.
struct Run {
    group: usize,
    members: Range<usize>,
}

impl Run {
    fn split(group: usize, mut left: Range<usize>, all: &BinaryArray, in_pairs: bool) -> impl Iterator<Item = Run> {
        std::iter::from_fn(move || {
            let start = left.next()?;
            let widest = if in_pairs { 2 } else { FAN_IN };
            let fits =
                |end: &usize| end - start == 2 || column::extent(all.offsets(), start..*end).len() <= FAN_IN_BYTES;
            left.start = (start + 2..=left.end.min(start + widest)).take_while(fits).last().unwrap_or(start + 1);
            Some(Run { group, members: start..left.start })
        })
    }
}

/// What the calls of one task have returned. It counts against the job's memory, since no one call bounds it.
struct Results {
    pieces: Vec<ArrayRef>,
    memory: Box<dyn Reservation>,
}

impl Results {
    fn take(&mut self, reply: &mut Reply, label: &str, ty: &Type, expected: usize) -> Result<(), Stop> {
        let values = reply.results(label, ty)?;
        let present =
            values.as_ref().map_or(0, |values| values.len() - if label == "out:" { 0 } else { values.null_count() });
        if present != expected || values.as_ref().is_some_and(|values| values.len() != expected) {
            return Err(malformed(format!("`{label}` has {present} values for {expected} groups")).into());
        }
        self.memory.grow(reply.bytes())?;
        self.pieces.extend(values);
        Ok(())
    }
}

/// Its items are values.
struct Add<'a> {
    function: Arc<Function>,
    offsets: &'a OffsetBuffer<i32>,
    values: &'a ArrayRef,
    made: Results,
    /// How many accumulators each group has.
    counts: Vec<usize>,
    /// The accumulator of a request with no values.
    empty: Option<ArrayRef>,
}

impl Add<'_> {
    fn groups_of(&self, values: &Range<usize>) -> Range<usize> {
        let after = |value: usize| self.offsets.partition_point(|&offset| offset as usize <= value);
        after(values.start) - 1..after(values.end - 1)
    }
}

impl Task for Add<'_> {
    fn operation(&self) -> &'static str {
        "add"
    }

    fn empty_request(&self) -> Option<&'static str> {
        Some("on an empty group, in create or compact")
    }

    fn request(&mut self, values: Range<usize>) -> Result<Vec<Outgoing>> {
        let overlap = |group: usize| {
            let extent = column::extent(self.offsets, group..group + 1);
            extent.end.min(values.end) - extent.start.max(values.start)
        };
        let offsets = if values.is_empty() {
            OffsetBuffer::new_zeroed(1)
        } else {
            column::offsets(self.groups_of(&values).map(overlap))?
        };
        let groups = column::list(offsets, self.values.slice(values.start, values.len()), None)?;
        let ty = Type::list(self.function.input().ty.clone());
        request_parts(&self.function, ["groups", "type:groups"], &groups, &ty, 0..groups.len())
    }

    fn accept(&mut self, values: Range<usize>, reply: &mut Reply, _: &Failures) -> Result<(), Stop> {
        if values.is_empty() {
            self.made.take(reply, "accumulators", &Type::Bytes, 1)?;
            self.empty = self.made.pieces.pop();
            return Ok(());
        }
        let groups = self.groups_of(&values);
        self.made.take(reply, "accumulators", &Type::Bytes, groups.len())?;
        for count in &mut self.counts[groups] {
            *count += 1;
        }
        Ok(())
    }
}

/// Its items are runs of accumulators.
struct Merge<'a> {
    runs: &'a ArrayRef,
    made: Results,
    /// Where each run's result is in `made`, if it has one.
    slots: Vec<Option<usize>>,
    slots_used: usize,
}

impl Task for Merge<'_> {
    fn operation(&self) -> &'static str {
        "merge"
    }

    fn request(&mut self, runs: Range<usize>) -> Result<Vec<Outgoing>> {
        Ok(vec![Outgoing::column("groups", self.runs, runs)])
    }

    fn accept(&mut self, runs: Range<usize>, reply: &mut Reply, _: &Failures) -> Result<(), Stop> {
        self.made.take(reply, "accumulators", &Type::Bytes, runs.len())?;
        for run in runs {
            self.slots[run] = Some(self.slots_used);
            self.slots_used += 1;
        }
        Ok(())
    }
}

/// Its items are accumulators.
struct Extract<'a> {
    accumulators: &'a ArrayRef,
    ty: &'a Type,
    made: Results,
}

impl Task for Extract<'_> {
    fn operation(&self) -> &'static str {
        "extract"
    }

    fn request(&mut self, items: Range<usize>) -> Result<Vec<Outgoing>> {
        Ok(vec![Outgoing::column("accumulators", self.accumulators, items)])
    }

    fn accept(&mut self, items: Range<usize>, reply: &mut Reply, errors: &Failures) -> Result<(), Stop> {
        self.made.take(reply, "out:", self.ty, items.len() - errors.len())
    }
}
