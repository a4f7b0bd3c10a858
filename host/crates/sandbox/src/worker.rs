//! Finding the item to blame when a call fails, with no help needed from the guest.
//!
//! The instance and all its effects are dropped, and the call's items run again one at a time. An item is blamed
//! only when it fails alone; for memory, alone on a fresh instance, since an earlier item may have leaked.
//!
//! A call that passes the [soft deadline](crate::deadline) is searched in the same way. The item that is slow alone gets
//! its whole `timeout`, here or wherever the caller defers it to.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use arrow_array::ArrayRef;
use cofferdam_data::base::units::format_duration;
use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::failure::{Failure, FailureKind, Failures};
use cofferdam_data::window::Window;

use crate::guest::{CallContext, Effects};
use crate::instance::Phase;
use crate::lease::{Lease, Leased};
use crate::sizer::BatchSizer;
use crate::stop::Stop;
use crate::wire::{Outgoing, Reply};
use crate::{Function, InstancePool, SlowRows};

/// After so many calls of one run have been cut short, its other items are postponed.
const MOST_CUT_SHORT: usize = 6;

/// One operation on numbered items: rows, values or groups.
pub trait Task {
    /// Whether the items are steps of one piece of work, which ends with the first that fails.
    const ITEMS_ARE_STEPS: bool = false;

    fn operation(&self) -> &'static str;

    /// What may be done with an item that is slow.
    fn deferral(&self) -> Deferral {
        Deferral::Free
    }

    fn request(&mut self, items: Range<usize>) -> Result<Vec<Outgoing>>;

    /// The items as a column, if the operation is one that a function with no SDK can do.
    fn rows(&self, _items: Range<usize>) -> Option<ArrayRef> {
        None
    }

    /// What the guest may reach during the call of the last request.
    fn context(&mut self, _items: Range<usize>) -> CallContext {
        CallContext::default()
    }

    /// Checks a reply, and keeps all of it or none. `errors` count from the start of `items`.
    fn accept(&mut self, items: Range<usize>, reply: &mut Reply, errors: &Failures) -> Result<(), Stop>;

    /// Hears of a call that was accepted. Returns how many of its items the time is known to have gone to.
    fn account(&mut self, items: usize, _time: Duration) -> usize {
        items
    }

    /// What a request with no items stands for, if the operation has one. Its failure is no item's fault.
    fn empty_request(&self) -> Option<&'static str> {
        None
    }

    /// Whether to hand over what has been gathered before going on.
    fn is_full(&self, _done: usize, _is_searching: bool) -> bool {
        false
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Deferral {
    Never,
    /// The run ends with a deferred item, since later ones may depend on it.
    EndsRun,
    Free,
}

/// Runs the tasks of one function on one thread.
pub struct Worker {
    pub function: Arc<Function>,
    /// A window of the items that come next. It picks the side inputs' values.
    pub window: Window,
    /// Whether the items that come next have run before, so that what they count has been counted.
    pub is_repeating: bool,
    lease: Lease,
    slow_rows: SlowRows,
    /// Whether the last call was its instance's first.
    was_fresh: bool,
    has_passed_empty_request: bool,
    /// The effects of the last failed call.
    lost_effects: Effects,
}

enum Attempt {
    Done(Failures),
    /// The call worked, but its result would depend on which items shared it.
    NeedsSingleItems,
    /// The call passed the soft deadline.
    CutShort,
}

impl Worker {
    pub fn new(function: Arc<Function>, pool: &InstancePool) -> Self {
        Self {
            lease: Lease::new(function.clone(), pool),
            function,
            window: Window::GLOBAL,
            is_repeating: false,
            slow_rows: pool.slow_rows,
            was_fresh: true,
            has_passed_empty_request: false,
            lost_effects: Effects::default(),
        }
    }

    pub fn sizer(&self) -> BatchSizer {
        BatchSizer::new(self.function.batch_rows, &self.function.limits)
    }

    /// Runs `task` on up to `count` items of `bytes` in all. Returns how many were done, and which of those failed.
    /// It stops at a failure that the transform does not catch, since that will end the job.
    pub fn run<T: Task>(
        &mut self,
        task: &mut T,
        sizer: &mut BatchSizer,
        count: usize,
        bytes: usize,
    ) -> Result<(usize, Failures)> {
        let mut next = 0;
        let mut suspects = 0..0;
        let mut failures = Failures::new();
        let mut cut_short = 0;
        // Whether a call was cut short, and the search has not yet found an item to account for it.
        let mut is_unexplained = false;
        while next < count && !task.is_full(next, next < suspects.end) {
            let is_searching = next < suspects.end;
            let end =
                if is_searching { suspects.start.max(next + 1) } else { count.min(next + sizer.size(bytes / count)) };

            let known = failures.len();
            match self.attempt(task, next..end, sizer) {
                Ok(Attempt::Done(errors)) => {
                    failures.extend(errors.into_iter().map(|(index, failure)| (next as u32 + index, failure)));
                    next = end;
                }
                Ok(Attempt::NeedsSingleItems) => {
                    sizer.failed(None);
                    suspects = next..end;
                }
                Ok(Attempt::CutShort) if end - next > 1 => {
                    sizer.failed(None);
                    suspects = next..end;
                    cut_short += 1;
                    is_unexplained = true;
                }
                Ok(Attempt::CutShort) => {
                    failures.push((next as u32, Failure::new(FailureKind::Slow, "")));
                    next = end;
                    suspects = 0..0;
                    cut_short += 1;
                    is_unexplained = false;
                    if task.deferral() == Deferral::EndsRun {
                        break;
                    }
                    if cut_short >= MOST_CUT_SHORT {
                        failures
                            .extend((next..count).map(|item| (item as u32, Failure::new(FailureKind::Postponed, ""))));
                        next = count;
                    }
                }
                Err(Stop::Fatal(error)) => return Err(error),
                Err(Stop::Failed { failure, hint }) => {
                    // A hint that led to a second failure was no help, so the search goes on without one.
                    let hint = hint.filter(|&offset| offset < end - next && !is_searching && !T::ITEMS_ARE_STEPS);
                    if !is_searching {
                        sizer.failed(hint);
                    }
                    if end - next > 1 {
                        suspects = hint.map_or(next..end, |offset| next + offset..next + offset + 1);
                    } else if failure.kind != FailureKind::Memory || self.was_fresh {
                        self.function.publish(std::mem::take(&mut self.lost_effects).without_counters());
                        self.rule_out_empty_request(task)?;
                        failures.push((next as u32, failure));
                        is_unexplained = false;
                        next = end;
                        suspects = 0..0;
                    } else {
                        suspects = next..suspects.end.max(end);
                    }
                }
            }
            if is_unexplained && next >= suspects.end {
                is_unexplained = false;
                self.function.deadline.false_alarm();
            }
            for (_, failure) in &mut failures[known..] {
                failure.function = Some(self.function.label.clone());
            }
            if !self.catches(&failures[known..]) || (T::ITEMS_ARE_STEPS && !failures.is_empty()) {
                break;
            }
        }
        Ok((next, failures))
    }

    pub fn catches(&self, failures: &[(u32, Failure)]) -> bool {
        self.function.catch.includes_all(failures)
    }

    /// Sends `task` a request with no items, whose failure is the job's.
    pub fn run_empty<T: Task>(&mut self, task: &mut T) -> Result<()> {
        let context = format!("`{}` failed {}", self.function.info.name, task.empty_request().unwrap_or_default());
        self.attempt(task, 0..0, &mut self.sizer()).map(drop).map_err(|stop| stop.into_error(&context))
    }

    pub fn is_open(&self) -> bool {
        self.lease.has_started()
    }

    pub fn close(&mut self) -> Result<()> {
        self.lease.close()
    }

    fn attempt<T: Task>(&mut self, task: &mut T, items: Range<usize>, sizer: &mut BatchSizer) -> Result<Attempt, Stop> {
        let mut request = task.request(items.clone())?;
        let Leased { mut running, side_inputs, restart } = self.lease.take(self.window)?;
        if let Some(time) = restart {
            self.lose_time(time, 0)?;
        }
        self.was_fresh = std::mem::take(&mut running.is_fresh);
        request.extend(side_inputs.part);
        request.extend(self.function.session());
        let may_defer = self.slow_rows == SlowRows::Defer && task.deferral() != Deferral::Never;
        let deadline = self.function.deadline.get();
        let is_hurried =
            deadline < self.function.limits.timeout && (items.len() > 1 || (items.len() == 1 && may_defer));
        let instance = &mut running.instance;
        let context = CallContext { indexes: side_inputs.indexes, ..task.context(items.clone()) };
        let store = context.state.as_ref().map(|access| access.store.clone());
        instance.set_context(context);
        let function = &self.function;
        let phase = if is_hurried { Phase::Hurried(deadline) } else { Phase::Rows };
        let reply = match &function.adapter {
            None => instance.call(task.operation(), &request, &function.limits, phase),
            Some(adapter) => {
                let unable = || Error::invalid(format!("`{}` has no SDK, so it only takes rows", function.info.name));
                let rows = task.rows(items.clone()).ok_or_else(unable)?;
                adapter.call(function, instance, &rows, &request, phase)
            }
        };
        let time = reply.as_ref().map_or_else(|_| instance.time_used(), |(_, time)| *time);
        function.nanos.fetch_add(time.as_nanos() as u64, Relaxed);
        let result = reply.and_then(|(mut reply, _)| {
            let errors = reply.errors(items.len(), &*function.host)?;
            // Later items may have seen what a failed one wrote, if the guest did not take it back.
            let left_a_trace = |(item, _): &(u32, _)| {
                T::ITEMS_ARE_STEPS || store.iter().any(|store| sync::lock(store).has_changed(*item))
            };
            let is_entangled = reply.is_ambiguous() || instance.drew_seeded_numbers();
            if items.len() > 1 && (is_entangled || errors.iter().any(left_a_trace)) {
                return Ok(Attempt::NeedsSingleItems);
            }
            task.accept(items.clone(), &mut reply, &errors)?;
            let accounted = task.account(items.len(), time);
            sizer.succeeded(accounted, time, deadline, reply.bytes());
            if self.slow_rows == SlowRows::Retry && !items.is_empty() {
                function.deadline.slow_row_passed(time);
            } else {
                function.deadline.call_passed(accounted, time);
            }
            Ok(Attempt::Done(errors))
        });
        instance.set_context(CallContext::default());
        if let Some(mut store) = store.as_deref().map(sync::lock) {
            match &result {
                Ok(Attempt::Done(errors)) if errors.len() < items.len() => store.commit()?,
                _ => store.undo_from(0),
            }
        }
        let effects = instance.take_effects();
        let effects = if self.is_repeating { effects.without_counters() } else { effects };

        match result {
            Ok(Attempt::Done(_)) if !items.is_empty() => function.publish(effects),
            Ok(_) => {}
            Err(Stop::Failed { .. }) if instance.was_cut_short() => return Ok(Attempt::CutShort),
            Err(_) => {
                self.lost_effects = effects;
                self.lose_time(instance.time_used(), 1)?;
                return result;
            }
        }
        self.lease.give_back(running);
        result
    }

    /// Before the first item is blamed, makes sure that the function does not fail whatever it is given.
    fn rule_out_empty_request<T: Task>(&mut self, task: &mut T) -> Result<()> {
        if task.empty_request().is_some() && !self.has_passed_empty_request {
            self.run_empty(task)?;
            self.has_passed_empty_request = true;
        }
        Ok(())
    }

    fn lose_time(&self, time: Duration, restarts: u64) -> Result<()> {
        let Function { observer, limits, info, time_to_lose, .. } = &*self.function;
        observer.time_lost(time, restarts)?;
        let (Some(allowance), Some(limit)) = (time_to_lose, limits.lost_time) else { return Ok(()) };
        if allowance.take(time.as_nanos()) {
            return Ok(());
        }
        let budget = format_duration(limit) + if limits.are_renewed { " in an hour" } else { "" };
        let error =
            Error::failed(format!("`{}` has lost more than {budget} to traps, timeouts and repeated setup", info.name));
        observer.limit_passed(error.help("fix the function, or raise `limits.lost_time` on this transform"))
    }
}
