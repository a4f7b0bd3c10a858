//! A responder keeps one function warm, and gives exactly one [`Reply`] for each line of JSON that it is asked.
//!
//! Lines that are asked together cross into the sandbox together. Each result names the row that it came from, which is
//! how it finds its way into the right reply. Logs and counters name no row, so they go with the next reply that is sent.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use arrow_array::ArrayRef;
use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::failure::{Failure, FailureKind};
use cofferdam_data::log::LogLevel;
use cofferdam_data::row::json::ColumnWriter;
use cofferdam_data::row::{Batch, Value, column};
use cofferdam_sandbox::{Combiner, Counters, Function, FunctionKind, Observer, Processor, process_in_parts};
use serde_json::value::RawValue;

use super::trial::parse_input;
use super::{Options, Trial};

/// What became of one line. Each row is JSON.
#[derive(Default)]
pub struct Reply {
    pub rows: Vec<String>,
    pub tagged: BTreeMap<String, Vec<String>>,
    pub failure: Option<Failure>,
    pub remarks: Remarks,
}

/// What a function has logged and counted.
#[derive(Default)]
pub struct Remarks {
    pub logs: Vec<(LogLevel, String)>,
    pub dropped_log_bytes: u64,
    pub counters: BTreeMap<String, i64>,
}

#[derive(Default)]
struct Listener(Mutex<Remarks>);

impl Listener {
    fn take(&self) -> Remarks {
        std::mem::take(&mut sync::lock(&self.0))
    }
}

impl Observer for Listener {
    fn log(&self, level: LogLevel, line: &str) {
        sync::lock(&self.0).logs.push((level, line.to_owned()));
    }

    fn logs_dropped(&self, bytes: u64) {
        let mut remarks = sync::lock(&self.0);
        remarks.dropped_log_bytes = remarks.dropped_log_bytes.saturating_add(bytes);
    }

    fn guest_counted(&self, counters: Counters) {
        counters.add_to(&mut sync::lock(&self.0).counters);
    }
}

pub(super) enum Runner {
    Rows(Box<Processor>),
    Groups(Box<Combiner>),
}

impl Runner {
    pub(super) fn new(function: &Arc<Function>) -> Self {
        match function.info.kind {
            FunctionKind::Combine => Self::Groups(Combiner::new(function.clone()).into()),
            _ => Self::Rows(Processor::new(function.clone()).into()),
        }
    }
}

pub struct Responder {
    function: Arc<Function>,
    runner: Runner,
    listener: Arc<Listener>,
}

impl Responder {
    pub fn new(trial: &Trial, options: &Options) -> Result<Self> {
        let listener = Arc::new(Listener::default());
        let function = trial.bind(options, &options.context(), listener.clone()).map_err(Error::before_start)?;
        Ok(Self { runner: Runner::new(&function), function, listener })
    }

    /// Sends one reply for each of `lines`, in order, and in several parts if they are large. A line is its text, or else
    /// the reason why it could not be read.
    pub fn answer(
        &mut self,
        lines: Vec<Result<String, String>>,
        mut send: impl FnMut(Vec<Reply>) -> Result<()>,
    ) -> Result<()> {
        let send = |mut replies: Vec<Reply>| {
            if let Some(first) = replies.first_mut() {
                first.remarks = self.listener.take();
            }
            send(replies)
        };
        match &mut self.runner {
            Runner::Rows(processor) => answer_rows(processor, &self.function, lines, send),
            Runner::Groups(combiner) => answer_groups(combiner, lines, send),
        }
    }

    /// Runs the function's teardown.
    pub fn close(&mut self) -> Result<()> {
        match &mut self.runner {
            Runner::Rows(processor) => processor.close(),
            Runner::Groups(combiner) => combiner.close(),
        }
    }

    /// What no reply has carried, such as the logs of the teardown, or of a setup that failed.
    pub fn last_remarks(&self) -> Remarks {
        self.listener.take()
    }
}

pub(super) fn answer_rows(
    processor: &mut Processor,
    function: &Function,
    lines: Vec<Result<String, String>>,
    mut send: impl FnMut(Vec<Reply>) -> Result<()>,
) -> Result<()> {
    let mut replies = Vec::new();
    let mut values = Vec::new();
    // For each of `values`, the position of its line.
    let mut positions = Vec::new();
    for (position, line) in lines.into_iter().enumerate() {
        match line.and_then(|line| parse_input(&line, function)) {
            Ok(value) => {
                values.push(value);
                positions.push(position as u32);
                replies.push(Reply::default());
            }
            Err(reason) => replies.push(unreadable(reason)),
        }
    }
    let batch = Batch::new(vec![column::from_values(&function.input().ty, values)?], positions.len());
    let mut done = 0;
    let mut sent = 0;
    for processed in process_in_parts(&batch, &positions, |rows| processor.process(rows)) {
        let processed = processed?;
        let place_of = |position: u32| (position - sent) as usize;
        for (row, failure) in processed.failures {
            replies[place_of(row)].failure = Some(failure);
        }
        for (output, info) in processed.outputs.iter().zip(function.outputs()) {
            let writer = ColumnWriter::new(&output.values);
            for (index, &parent) in output.parents.iter().enumerate() {
                let reply = &mut replies[place_of(parent)];
                let rows = match info.tag.as_str() {
                    "" => &mut reply.rows,
                    tag => reply.tagged.entry(tag.to_owned()).or_default(),
                };
                rows.push(json_of(&writer, index));
            }
        }
        done += processed.rows;
        if let Some(&next) = positions.get(done) {
            send(replies.drain(..place_of(next)).collect())?;
            sent = next;
        }
    }
    send(replies)
}

/// Each line is a list of values. One that the function rejects fails its line, so no result is that of a part.
fn answer_groups(
    combiner: &mut Combiner,
    lines: Vec<Result<String, String>>,
    mut send: impl FnMut(Vec<Reply>) -> Result<()>,
) -> Result<()> {
    let mut replies = Vec::new();
    let mut values = Vec::new();
    // For each group that has values, the position of its line, and where its values start.
    let mut positions = Vec::new();
    let mut starts = Vec::new();
    for (position, line) in lines.into_iter().enumerate() {
        let group = line.and_then(|line| parse_group(&line, combiner.function()));
        replies.push(Reply::default());
        match group {
            Ok(group) if group.is_empty() => {
                let accumulators = combiner.create()?;
                extract(combiner, &accumulators, &[position], &mut replies)?;
            }
            Ok(group) => {
                positions.push(position);
                starts.push(values.len());
                values.extend(group);
            }
            Err(reason) => replies[position] = unreadable(reason),
        }
    }
    if positions.is_empty() {
        return send(replies);
    }
    starts.push(values.len());
    let offsets = column::offsets(starts.windows(2).map(|pair| pair[1] - pair[0]))?;
    let values = column::from_values(&combiner.function().input().ty, values)?;
    let (accumulators, rejected) = combiner.add(&column::list(offsets, values, None)?)?;
    for (value, mut failure) in rejected {
        let group = starts.partition_point(|&start| start <= value as usize) - 1;
        failure.message = about_value(value as usize - starts[group], &failure.message);
        replies[positions[group]].failure.get_or_insert(failure);
    }
    let whole = (0u32..).zip(positions).filter(|(_, position)| replies[*position].failure.is_none());
    let (groups, positions): (Vec<u32>, Vec<usize>) = whole.unzip();
    extract(combiner, &column::take(&accumulators, &groups)?, &positions, &mut replies)?;
    send(replies)
}

/// Puts the result of each list of `accumulators` in the reply at the matching one of `positions`.
fn extract(combiner: &mut Combiner, accumulators: &ArrayRef, positions: &[usize], replies: &mut [Reply]) -> Result<()> {
    if positions.is_empty() {
        return Ok(());
    }
    let (merged, unmerged) = combiner.merge(accumulators)?;
    let (results, unextracted) = combiner.extract(&merged)?;
    for (group, failure) in unmerged.into_iter().chain(unextracted) {
        replies[positions[group as usize]].failure.get_or_insert(failure);
    }
    let writer = ColumnWriter::new(&results);
    for (group, &position) in positions.iter().enumerate() {
        if replies[position].failure.is_none() {
            replies[position].rows.push(json_of(&writer, group));
        }
    }
    Ok(())
}

fn parse_group(line: &str, function: &Function) -> Result<Vec<Value>, String> {
    if !line.trim_ascii_start().starts_with('[') {
        return Err("a CombineFn takes a group on each line, as a JSON array of its values".to_owned());
    }
    let items: Vec<&RawValue> = serde_json::from_str(line).map_err(|error| format!("invalid JSON: {error}"))?;
    let mut group = Vec::new();
    for (index, item) in items.iter().enumerate() {
        group.push(parse_input(item.get(), function).map_err(|reason| about_value(index, &reason))?);
    }
    Ok(group)
}

fn about_value(index: usize, reason: &str) -> String {
    format!("value {}: {reason}", index + 1)
}

fn unreadable(reason: String) -> Reply {
    Reply { failure: Some(Failure::new(FailureKind::Parse, reason)), ..Reply::default() }
}

fn json_of(writer: &ColumnWriter<'_>, row: usize) -> String {
    let mut text = Vec::new();
    writer.write(row, &mut text);
    String::from_utf8_lossy(&text).into_owned()
}
