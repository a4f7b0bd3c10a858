//! `ReadFromHttp`, which reads its job's event log in the job's worker.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use cofferdam_data::base::{Error, Result, sync, text};
use cofferdam_data::row::json::{NoRules, RowDecoder, Typing};
use cofferdam_data::row::{Batch, ConversionErrors, Schema, TimeUnit};
use cofferdam_data::window::{END_OF_TIME, NO_TIME};
use cofferdam_engine::context::wall_time;
use cofferdam_engine::operator::{Emitter, StateSignature, Stream};
use cofferdam_engine::registry::TransformType;
use cofferdam_engine::schema;
use cofferdam_engine::state::{Records, Saver};
use cofferdam_engine::transforms::{Binder, Outputs, event_times};
use cofferdam_files::read::delivery::{Delivery, Unreadable};
use cofferdam_files::read::timing::{Front, Stopwatch, Timing};
use cofferdam_sandbox::wire::Declared;
use serde::{Deserialize, Serialize};

use super::record::{self, Head, Record};
use super::{Position, log_folder};
use crate::worker::{self, protocol::Event};

pub const READ_FROM_HTTP: TransformType = TransformType {
    name: "ReadFromHttp",
    keys: &[&["schema", TimeUnit::KEY, Timing::KEY, "limits", "error_handling"]],
    bind,
};

/// About how much of the log one read takes.
const SLICE_BYTES: u64 = 1 << 20;

fn bind(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings()?;
    let schema =
        settings.require("schema").map_err(|error| error.help("give the rows' fields, or `any` for open rows"));
    let declared = schema::parse(schema?)?;
    let unit = event_times::read_unit(settings)?.unwrap_or_default();
    let folder = binder.resolver.event_folder().map(|events| log_folder(&events, &binder.monitor.transform));
    let batch_rows = binder.environment.batch_rows.min(declared.ty.rows_at_once());
    cofferdam_files::read::add_stream(binder, settings, (Schema::of(&declared.ty), true), |delivery, timing| {
        let newest = AtomicI64::new(NO_TIME);
        Events { folder, declared, unit, batch_rows, delivery, timing, newest, state: Mutex::default() }
    })
}

struct Events {
    /// None in a local run.
    folder: Option<PathBuf>,
    declared: Declared,
    unit: TimeUnit,
    batch_rows: usize,
    delivery: Delivery,
    timing: Arc<Timing>,
    /// The latest time in the watermark's field. With no field, it is the watermark itself.
    newest: AtomicI64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    position: Position,
    /// How far the log may be read in this round.
    end: u64,
    /// The records from `position` on that have been loaded.
    loaded: VecDeque<Record>,
    /// Where the next row starts in the first of them, once that has been begun.
    offset: Option<usize>,
    /// The position that the running commit makes safe, and the last that the server was told of.
    prepared: Position,
    reported: Position,
    quiet: i64,
    stopwatch: Stopwatch,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    position: Position,
    newest: i64,
}

/// Rows that follow one another in the log.
struct Slice {
    rows_before: u64,
    lines: Vec<u8>,
    /// When each was posted.
    times: Vec<i64>,
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}

fn unreadable_log(error: std::io::Error) -> Error {
    Error::failed(format!("cannot read the job's events: {}", text::io_cause(&error)))
}

impl State {
    fn load(&mut self, folder: &Path) -> Result<()> {
        let from = self.position.bytes;
        if !self.loaded.is_empty() || from >= self.end {
            return Ok(());
        }
        self.loaded = record::read(folder, from, self.end, SLICE_BYTES).map_err(unreadable_log)?.into();
        if self.loaded.is_empty() {
            return Err(Error::failed(format!("the job's events after number {} are damaged", self.position.rows)));
        }
        Ok(())
    }

    fn take(&mut self, most_rows: usize) -> Slice {
        let mut slice = Slice { rows_before: self.position.rows, lines: Vec::new(), times: Vec::new() };
        while slice.times.len() < most_rows
            && let Some(record) = self.loaded.front()
        {
            // A checkpoint may have been taken within the record.
            let taken = self.position.rows.saturating_sub(record.header.rows_before) as usize;
            let start = self.offset.unwrap_or_else(|| lines(&record.lines).take(taken).map(<[u8]>::len).sum());
            let mut end = start;
            for line in lines(&record.lines[start..]).take(most_rows - slice.times.len()) {
                end += line.len();
                slice.times.push(record.header.time);
                self.position.rows += 1;
            }
            slice.lines.extend(&record.lines[start..end]);
            self.offset = Some(end);
            if end == record.lines.len() {
                self.position.bytes += record.bytes();
                self.offset = None;
                self.loaded.pop_front();
            }
        }
        slice
    }
}

fn object_text(line: &[u8]) -> Result<&str, &'static str> {
    let text = str::from_utf8(line).map_err(|_| "the row is not UTF-8")?;
    if text.starts_with('{') { Ok(text) } else { Err("the row is not a JSON object") }
}

impl Events {
    fn folder(&self) -> Result<&Path> {
        self.folder.as_deref().ok_or_else(|| {
            Error::invalid("ReadFromHttp takes the rows that are posted to a job on a server")
                .help("use `cofferdam submit`; to try the pipeline here, give this transform `mock_outputs` in a test")
        })
    }

    fn emit(&self, Slice { rows_before, lines: text, times }: Slice, out: &mut dyn Emitter) -> Result<()> {
        let lines: Vec<_> = lines(&text).map(<[u8]>::trim_ascii_end).collect();
        let mut errors = ConversionErrors::new();
        let mut decoder = RowDecoder::new(&self.declared.ty, &self.declared.nulls, Typing::Declared, self.unit);
        for (row, line) in (0..).zip(&lines) {
            let fault = match object_text(line) {
                Ok(text) => decoder.push(text, &mut NoRules).err().map(String::from),
                Err(reason) => {
                    decoder.push_null();
                    Some(reason.to_owned())
                }
            };
            errors.extend(fault.map(|reason| (row, reason)));
        }
        let mut batch = Batch::new(decoder.finish()?, lines.len());
        self.timing.stamp(&mut batch, &mut errors, || times)?;
        if self.timing.has_field() && self.timing.observe(&self.newest, (0..batch.rows).map(|row| batch.times.at(row)))
        {
            sync::lock(&self.state).quiet = 0;
        }
        let unreadable = errors.into_iter().map(|(row, reason)| Unreadable {
            row,
            file: "events".into(),
            line: rows_before + u64::from(row) + 1,
            text: String::from_utf8_lossy(lines[row as usize]).into_owned(),
            reason,
        });
        self.delivery.emit_unreadable(&batch, unreadable, out)
    }

    fn report(&self, state: &mut State, read: Position) {
        if std::mem::replace(&mut state.reported, read) != read {
            worker::send(&Event::EventsRead { transform: self.delivery.monitor.transform.clone(), read });
        }
    }
}

impl Stream for Events {
    fn is_endless(&self) -> bool {
        true
    }

    fn check(&self) -> Result<()> {
        self.folder().map(drop)
    }

    fn signature(&self) -> StateSignature {
        self.timing.signature().and("input", "posted events")
    }

    fn follows_clock(&self) -> bool {
        !self.timing.has_field()
    }

    fn repeats_input_of(&self, _: SystemTime) -> Result<bool> {
        Ok(false)
    }

    fn open(&self, saved: Records<'_>) -> Result<()> {
        let folder = self.folder()?;
        let state = &mut *sync::lock(&self.state);
        match saved.last() {
            Some(record) => {
                let Saved { position, newest } = record?.note()?;
                state.position = position;
                self.newest.store(newest, Relaxed);
                // The last run may have been killed before it could say so.
                self.report(state, position);
            }
            None => loop {
                if let Some(head) = Head::read(folder).map_err(unreadable_log)? {
                    state.position = head.read;
                    break;
                }
                self.delivery.job.check_running()?;
                std::thread::sleep(self.idle_for());
            },
        }
        Ok(())
    }

    /// The server takes no post once it has asked for a drain, so a drain reads them all.
    fn start_round(&self, is_draining: bool) -> Result<i64> {
        let state = &mut *sync::lock(&self.state);
        let now = wall_time();
        let head = Head::read(self.folder()?).map_err(unreadable_log)?;
        state.end = head.map_or(state.end, |head| head.end);
        if head.is_some() && state.position.bytes > state.end {
            return Err(Error::failed("the job's checkpoint is ahead of its events, some of whose files are missing"));
        }
        let has_caught_up = head.is_some() && state.position.bytes == state.end;
        if has_caught_up && is_draining {
            return Ok(END_OF_TIME);
        }
        let lap = state.stopwatch.lap();
        if has_caught_up {
            state.quiet += lap;
        }
        if self.timing.has_field() {
            let front = Front { newest: self.newest.load(Relaxed), quiet: state.quiet };
            return Ok(self.timing.watermark([front].into_iter()));
        }
        // While there is a backlog, time stands at the post that was last read.
        if has_caught_up {
            self.newest.fetch_max(now, Relaxed);
        }
        Ok(self.newest.load(Relaxed))
    }

    fn read(&self, out: &mut dyn Emitter) -> Result<bool> {
        let mut state = sync::lock(&self.state);
        state.load(self.folder()?)?;
        let mut slice = state.take(self.batch_rows);
        let has_more = state.position.bytes < state.end;
        if !self.timing.has_field() {
            // The watermark may have passed a post's time while that was being synced, which must not make it late.
            for time in &mut slice.times {
                *time = self.newest.fetch_max(*time, Relaxed).max(*time);
            }
        }
        drop(state);
        if !slice.times.is_empty() {
            self.emit(slice, out)?;
        }
        Ok(has_more)
    }

    fn save(&self, saver: &mut Saver) -> Result<()> {
        saver.start_afresh();
        saver.note("position", Saved { position: sync::lock(&self.state).position, newest: self.newest.load(Relaxed) })
    }

    fn prepare(&self) {
        let state = &mut *sync::lock(&self.state);
        state.prepared = state.position;
    }

    fn commit(&self) {
        let state = &mut *sync::lock(&self.state);
        let read = state.prepared;
        self.report(state, read);
    }
}
