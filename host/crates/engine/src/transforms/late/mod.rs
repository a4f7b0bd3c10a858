//! A row is late when it reaches a grouping, a stateful function or a windowed side input after its window has closed.
//!
//! Late rows are always counted. They go to the transform's `late_output` if another transform reads that, and
//! otherwise to a [file](file), unless the pipeline asks to drop them.

mod file;
mod lines;

use std::sync::{Arc, Once};

use cofferdam_data::base::Result;
use cofferdam_data::log::LogLevel;
use cofferdam_data::row::Batch;
use cofferdam_data::window::Firing;

use self::file::LateFile;
use self::lines::Lines;
use super::{Binder, Outputs};
use crate::graph::Node;
use crate::monitor::Monitor;
use crate::operator::{Collection, Edge, Emitter, Exchange, Inlet, Outlet, Port};

/// One place at which a transform's late rows leave its steps.
pub struct LateOutlet {
    pub rows: Collection,
    /// The side input that the rows are from. None for the main input.
    pub side_input: Option<String>,
}

#[derive(Clone)]
pub struct LateRows {
    monitor: Arc<Monitor>,
    firing: Firing,
    is_stream: bool,
    pub are_kept: bool,
}

impl LateRows {
    pub const KEY: &str = "late_output";
    pub const DROP_KEY: &str = "drop_late";
    const COUNTER: &str = "late rows";

    pub fn new(binder: &Binder<'_>, input: &Collection) -> Self {
        // `keep_unread` refuses a value that is no bool.
        let are_dropped = are_dropped(binder).unwrap_or(false);
        let are_kept = binder.config.get(Self::KEY).is_some() || (input.is_stream && !are_dropped);
        Self { monitor: binder.monitor.clone(), firing: input.firing.clone(), is_stream: input.is_stream, are_kept }
    }

    /// Takes the rows whose window has expired out of `batch`.
    pub fn divert(&self, batch: Batch, inlet: Inlet, out: &mut dyn Emitter) -> Result<Batch> {
        let is_in_time = |row| {
            let window = batch.window(row);
            self.firing.expiry(window) > inlet.watermark && window.end > inlet.expired_until
        };
        if !self.is_stream || (0..batch.rows).all(is_in_time) {
            return Ok(batch);
        }
        let (in_time, late) = batch.partition(is_in_time)?;
        self.count(late.rows as i64);
        out.emit_to(Port::Late, late)?;
        Ok(in_time)
    }

    pub fn count(&self, rows: i64) {
        self.monitor.count(Self::COUNTER, rows);
    }

    /// The late rows of `steps` and of the gate before them, which look like `input`. None if they are not kept.
    pub fn collect(&self, binder: &mut Binder<'_>, input: &Collection, steps: &[usize]) -> Option<Collection> {
        if !self.are_kept {
            return None;
        }
        let mut edges = Vec::new();
        for gate in binder.late_outlets.extract_if(.., |outlet| outlet.side_input.is_none()) {
            edges.push(gate.rows.forward());
        }
        for &step in steps {
            edges.push(Edge { from: Outlet { step, port: Port::Late }, exchange: Exchange::Forward });
        }
        Some(input.derive(binder.pass_through("late", edges), Port::MAIN, input.schema.clone()))
    }

    /// Makes `late` the late rows of the main input, and adds them to `outputs` if the pipeline gives them a name.
    pub fn attach(binder: &mut Binder<'_>, late: Option<Collection>, mut outputs: Outputs) -> Result<Outputs> {
        let Some(late) = late else { return Ok(outputs) };
        binder.late_outlets.push(LateOutlet { rows: late.clone(), side_input: None });
        let Some(node) = binder.config.get(Self::KEY) else { return Ok(outputs) };
        let tag = node.text()?;
        let errors = outputs.errors.iter().flat_map(|errors| errors.tag.iter().chain([&errors.main_tag]));
        if tag.is_empty() || outputs.tagged.iter().map(|(known, _)| known).chain(errors).any(|known| known == tag) {
            return Err(node.error(format!("another output is already called `{tag}`")));
        }
        outputs.tagged.push((tag.to_owned(), late));
        Ok(outputs)
    }
}

fn are_dropped(binder: &Binder<'_>) -> Result<bool> {
    binder.config.get(LateRows::DROP_KEY).map_or(Ok(false), Node::boolean)
}

/// Ends the binding of a transform: sends the late rows that no other transform reads to a file. `is_read` says whether
/// one reads the output of a given name. A test writes no file, and warns instead.
pub fn keep_unread(binder: &mut Binder<'_>, is_read: impl Fn(&str) -> bool, is_test: bool) -> Result<()> {
    let are_dropped = are_dropped(binder)?;
    let is_output_read = binder.config.get(LateRows::KEY).and_then(Node::spelling).is_some_and(is_read);
    let mut outlets = std::mem::take(&mut binder.late_outlets);
    outlets.retain(|outlet| outlet.rows.is_stream);
    let reads_stream = binder.inputs.iter().any(|(_, rows)| rows.is_stream);
    if outlets.is_empty() && !(are_dropped && reads_stream) {
        return Ok(());
    }
    let file = Arc::new(LateFile::new(binder));
    // The sink is there even if no row can reach it, since the last run may have left it rows to write.
    let sink = binder.environment.plan.sinks.len();
    binder.sink(file.clone())?;
    for LateOutlet { rows, side_input } in outlets {
        if are_dropped || (is_output_read && side_input.is_none()) {
            continue;
        }
        if is_test {
            warn_of(binder, &rows);
            continue;
        }
        let lines = Lines::new(rows.schema.clone(), &binder.monitor.transform, side_input.as_deref());
        let file = file.clone();
        let keep = move |batch, _: &mut dyn Emitter| file.add(lines.encode(&batch)?);
        let step = binder.stateless("keep late rows", &rows, rows.schema.clone(), keep).outlet.step;
        binder.environment.plan.steps[step].sinks.push(sink);
    }
    Ok(())
}

fn warn_of(binder: &mut Binder<'_>, rows: &Collection) {
    let monitor = binder.monitor.clone();
    let warning = Once::new();
    binder.stateless("warn of late rows", rows, rows.schema.clone(), move |_, _| {
        warning.call_once(|| monitor.log(LogLevel::Warn, "rows have come after their window closed"));
        Ok(())
    });
}
