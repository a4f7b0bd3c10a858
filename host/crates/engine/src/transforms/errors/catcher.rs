//! Every failed row of a transform passes its one [`Catcher`], which makes it a dead letter or ends the job with it.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow_array::{ArrayRef, StringArray};
use cofferdam_data::base::{Error, Result, text};
use cofferdam_data::failure::{Catch, Failure, FailureKind, Failures};
use cofferdam_data::row::{Batch, Field, Schema, Type, column, convert_column};

use super::Policy;
use super::threshold::Threshold;
use crate::monitor::Monitor;
use crate::operator::{Emitter, Port};
use crate::transforms::Binder;

const TEXT_FIELDS: [&str; 6] = ["msg", "stack", "kind", "class", "transform", "function"];

/// Turns one transform's failed rows into dead letters, or into the job's end. All threads share it.
pub struct Catcher {
    monitor: Arc<Monitor>,
    catch: Catch,
    rows: Schema,
    element: Type,
    threshold: Option<Threshold>,
    /// The limit that the user has set, if any, and the failures that have counted toward it.
    initial_failure_limit: Option<u64>,
    initial_failures: AtomicU64,
    is_stream: bool,
}

impl Catcher {
    pub(super) fn new(
        binder: &Binder<'_>,
        policy: &Policy,
        rows: Schema,
        element: Type,
        threshold: Option<Threshold>,
    ) -> Self {
        let is_stream = policy.limits.are_renewed;
        if !is_stream && policy.limits.lost_time.is_none() {
            binder.monitor.is_judged_by_lost_time.store(true, Relaxed);
        }
        Self {
            monitor: binder.monitor.clone(),
            catch: policy.catch.clone(),
            rows,
            element,
            threshold,
            initial_failure_limit: policy.limits.initial_failures,
            initial_failures: AtomicU64::new(0),
            is_stream,
        }
    }

    /// The schema of a dead letter.
    pub fn schema(&self) -> Schema {
        let texts = TEXT_FIELDS.map(|name| Field::new(name, Type::String));
        let fields = [Field::new("element", self.element.clone())].into_iter().chain(texts);
        Schema::Fixed(fields.chain([Field::new("timestamp", Type::Timestamp)]).collect())
    }

    pub fn catches(&self, failures: &Failures) -> bool {
        self.catch.includes_all(failures)
    }

    /// Accounts for `batch`, of which `failures` failed. Every input row must pass here once, besides the times
    /// that it is deferred.
    pub fn divert_failures(&self, batch: &Batch, failures: &Failures, out: &mut dyn Emitter) -> Result<()> {
        self.divert_failures_with(batch, failures, |failed| self.rows.rows(failed), out)
    }

    /// As [`divert_failures`](Self::divert_failures), and then emits the other rows as they are. A writer's output is that.
    pub fn pass_on(&self, batch: &Batch, failures: &Failures, out: &mut dyn Emitter) -> Result<()> {
        self.divert_failures(batch, failures, out)?;
        for piece in batch.without(failures.iter().map(|(row, _)| *row))?.pieces(Batch::ROWS) {
            out.emit(piece)?;
        }
        Ok(())
    }

    /// As [`divert_failures`](Self::divert_failures), where `elements` makes the dead letters' `element` for the failed rows.
    pub fn divert_failures_with(
        &self,
        batch: &Batch,
        failures: &Failures,
        elements: impl FnOnce(&Batch) -> Result<ArrayRef>,
        out: &mut dyn Emitter,
    ) -> Result<()> {
        if failures.iter().any(|(_, failure)| failure.kind.is_deferral()) {
            let (batch, failures) = defer(batch, failures, out)?;
            return self.account(&batch, &failures, elements, out);
        }
        self.account(batch, failures, elements, out)
    }

    fn account(
        &self,
        batch: &Batch,
        failures: &Failures,
        elements: impl FnOnce(&Batch) -> Result<ArrayRef>,
        out: &mut dyn Emitter,
    ) -> Result<()> {
        self.send_letters("row", batch, failures, elements, out)?;
        self.count_outcomes(batch.rows, failures)?;
        self.threshold.as_ref().map_or(Ok(()), |threshold| threshold.count(batch, failures, true, out))
    }

    /// Makes dead letters of `failures` among rows that have passed through here before.
    pub fn reject_rows(&self, batch: &Batch, failures: &Failures, out: &mut dyn Emitter) -> Result<()> {
        self.reject("row", batch, failures, |failed| self.rows.rows(failed), out)
    }

    /// Makes dead letters of groups or timers. The first columns of `batch` are their key.
    pub fn reject_keys(
        &self,
        unit: &str,
        key: &[String],
        batch: &Batch,
        failures: &Failures,
        out: &mut dyn Emitter,
    ) -> Result<()> {
        let element = |failed: &Batch| {
            let key = column::record(key.iter().map(String::as_str).zip(failed.columns.clone()), failed.rows, None)?;
            Ok(column::record([("key", key), ("window", failed.window_column()?)], failed.rows, None)?)
        };
        self.reject(unit, batch, failures, element, out)
    }

    fn reject(
        &self,
        unit: &str,
        batch: &Batch,
        failures: &Failures,
        elements: impl FnOnce(&Batch) -> Result<ArrayRef>,
        out: &mut dyn Emitter,
    ) -> Result<()> {
        if failures.is_empty() {
            return Ok(());
        }
        self.send_letters(unit, batch, failures, elements, out)?;
        self.threshold.as_ref().map_or(Ok(()), |threshold| threshold.count(batch, failures, false, out))
    }

    fn send_letters(
        &self,
        unit: &str,
        batch: &Batch,
        failures: &Failures,
        elements: impl FnOnce(&Batch) -> Result<ArrayRef>,
        out: &mut dyn Emitter,
    ) -> Result<()> {
        if failures.is_empty() {
            return Ok(());
        }
        let failed = batch.take(&failures.iter().map(|(row, _)| *row).collect::<Vec<_>>())?;
        let elements = elements(&failed)?;
        if let Some(fatal) = failures.iter().position(|(_, failure)| !self.catch.includes(failure)) {
            return Err(self.uncaught(unit, &failures[fatal].1, &elements, fatal));
        }
        {
            let mut metrics = self.monitor.metrics();
            failures.iter().for_each(|(_, failure)| *metrics.dead.entry(failure.kind).or_default() += 1);
        }
        let mut columns = vec![convert_column(&elements, &self.element)?.0];
        columns.extend((0..TEXT_FIELDS.len()).map(|field| -> ArrayRef {
            Arc::new(failures.iter().map(|(_, failure)| self.text(failure, field)).collect::<StringArray>())
        }));
        columns.push(failed.times.to_timestamps(failed.rows));
        out.emit_to(Port::Errors, failed.with_columns(columns))
    }

    /// The value of one of [`TEXT_FIELDS`].
    fn text<'a>(&'a self, failure: &'a Failure, field: usize) -> Option<Cow<'a, str>> {
        let Failure { kind, message, class, stack, function } = failure;
        // These messages are the host's own, and quote values. A guest's were masked as they left the sandbox.
        if TEXT_FIELDS[field] == "msg"
            && matches!(kind, FailureKind::Invalid | FailureKind::Parse | FailureKind::Rejected)
        {
            return Some(self.monitor.mask(message).into());
        }
        let stack = stack.as_deref().unwrap_or_default();
        let transform = &self.monitor.transform;
        let texts: [Option<&str>; TEXT_FIELDS.len()] =
            [Some(message), Some(stack), Some(kind.name()), class.as_deref(), Some(transform), function.as_deref()];
        texts[field].map(Cow::from)
    }

    fn count_outcomes(&self, rows: usize, failures: &Failures) -> Result<()> {
        let mut health = self.monitor.health();
        health.outcomes.passed += (rows - failures.len()) as u64;
        health.outcomes.failed += failures.len() as u64;
        if health.has_passed_a_row {
            return Ok(());
        }
        let leading = failures.iter().zip(0..).take_while(|((row, _), position)| row == position).count();
        health.has_passed_a_row = leading < rows;
        let Some((_, failure)) = failures.first().filter(|_| leading > 0) else { return Ok(()) };
        health.example.get_or_insert_with(|| failure.to_string());
        let Some(limit) = self.initial_failure_limit else {
            health.outcomes.initial_failures += if self.is_stream { 0 } else { leading as u64 };
            return Ok(());
        };
        drop(health);
        if self.initial_failures.fetch_add(leading as u64, Relaxed) + (leading as u64) < limit {
            return Ok(());
        }
        let message = match limit {
            1 => "the first row failed".to_owned(),
            rows => format!("the first {} rows all failed", text::thousands(rows)),
        };
        let error = Error::failed(message).note("one of them", failure.to_string());
        self.monitor.end_job(error.help("fix the cause, or raise `limits.initial_failures` on this transform"))
    }

    fn uncaught(&self, unit: &str, failure: &Failure, elements: &ArrayRef, row: usize) -> Error {
        let element = column::value_at(elements, row);
        let lacks_fields = self.monitor.metrics().lacks_fields;
        let element = if lacks_fields { element.without_null_fields() } else { element };
        let element = self.monitor.mask(&cofferdam_data::row::json::to_string(&element));
        let error = Error::failed(format!("a {unit} failed {failure}")).note("element", text::shorten(&element, 1000));
        let error = failure.stack.iter().fold(error, |error, stack| error.note("stack", stack));
        let name = self.monitor.transform.rsplit('/').next().unwrap_or_default();
        match self.catch {
            Catch::Only(_) => {
                let class = failure.class.as_deref().unwrap_or(failure.kind.name());
                error.help(format!("to catch it, add `{class}` to `error_handling.exc_class`"))
            }
            _ => error.help(format!(
                "to keep going, add `error_handling: {{output: bad}}` to this transform's config, and write `{name}.bad` to a sink"
            )),
        }
    }
}

/// Gives the deferred rows to the step's [quarantine](crate::quarantine). Returns the other rows, and their failures.
fn defer(batch: &Batch, failures: &Failures, out: &mut dyn Emitter) -> Result<(Batch, Failures)> {
    for (kind, port) in [(FailureKind::Slow, Port::Slow), (FailureKind::Postponed, Port::Postponed)] {
        let rows: Vec<u32> = failures.iter().filter(|(_, failure)| failure.kind == kind).map(|(row, _)| *row).collect();
        out.emit_to(port, batch.take(&rows)?)?;
    }
    let mut deferred = Vec::new();
    let mut others = Failures::new();
    for (row, failure) in failures {
        if failure.kind.is_deferral() {
            deferred.push(*row);
        } else {
            others.push((row - deferred.len() as u32, failure.clone()));
        }
    }
    Ok((batch.without(deferred)?, others))
}
