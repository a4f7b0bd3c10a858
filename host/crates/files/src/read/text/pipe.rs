//! Stdin as a stream. It is read only when it has something, and no further than the job has come.

use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::row::Schema;
use cofferdam_data::window::{END_OF_TIME, NO_TIME};
use cofferdam_engine::context::wall_time;
use cofferdam_engine::graph::Settings;
use cofferdam_engine::operator::{Emitter, StateSignature, Stream};
use cofferdam_engine::state::{Records, Saver};
use cofferdam_engine::transforms::{Binder, Outputs};
use cofferdam_sandbox::wire::Declared;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::input::{CHUNK_BYTES_PER_ROW, TextInput};
use super::source::TextSource;
use super::{Format, watched};
use crate::read::chunks::{Chunk, Framing, MAX_RECORD_BYTES, SHOWN_OF_OVERLONG, count_lines};
use crate::read::delivery::Delivery;
use crate::read::timing::{Front, Stopwatch, Timing};
use crate::storage::InputFile;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub fn bind(
    binder: &mut Binder<'_>,
    settings: Settings<'_>,
    declared: Declared,
    format: impl Format + Clone,
) -> Result<Outputs> {
    if let Some(node) = settings.get("encoding") {
        return Err(node.error("as a stream, stdin must be UTF-8").help("pipe it through `iconv`"));
    }
    if std::mem::replace(&mut binder.environment.streams_stdin, true) {
        return Err(settings.require("path")?.error("another transform already reads stdin as a stream"));
    }
    let batch_rows = binder.environment.batch_rows;
    crate::read::add_stream(binder, settings, (Schema::of(&declared.ty), true), |delivery, timing| {
        let newest = Arc::new(AtomicI64::new(NO_TIME));
        let delivery = Delivery { timing: Some((timing.clone(), newest.clone())), ..delivery };
        let state = Mutex::new(State { line: 1, is_at_start: true, ..State::default() });
        Pipe { format, declared, batch_rows, delivery, timing, newest, state }
    })
}

struct Pipe<F> {
    format: F,
    declared: Declared,
    batch_rows: usize,
    delivery: Delivery,
    timing: Arc<Timing>,
    newest: Arc<AtomicI64>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// None until the header has come, or the first line.
    source: Option<Arc<TextSource>>,
    /// What was read past the last whole record.
    rest: Vec<u8>,
    line: u64,
    is_at_start: bool,
    /// Whether it is within a line that was too long.
    is_skipping: bool,
    has_ended: bool,
    quiet: i64,
    stopwatch: Stopwatch,
}

impl State {
    /// Returns how many bytes were ready, up to about `most`.
    fn fill(&mut self, most: usize) -> rustix::io::Result<usize> {
        let stdin = std::io::stdin();
        let before = self.rest.len();
        while !self.has_ended && self.rest.len() - before < most {
            self.rest.reserve(most);
            let ready = poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&Timespec::default()));
            match ready.and_then(|ready| {
                (ready > 0)
                    .then(|| rustix::io::read(&stdin, rustix::buffer::spare_capacity(&mut self.rest)))
                    .transpose()
            }) {
                Ok(None) | Err(rustix::io::Errno::INTR | rustix::io::Errno::AGAIN) => break,
                length => self.has_ended = length? == Some(0),
            }
        }
        Ok(self.rest.len() - before)
    }

    fn skip_rest_of_line(&mut self) {
        if self.is_skipping {
            let end = memchr::memchr(b'\n', &self.rest);
            self.line += count_lines(self.rest.drain(..end.map_or(self.rest.len(), |end| end + 1)).as_slice());
            self.is_skipping = end.is_none();
        }
    }

    fn chunk(&self, bytes: Vec<u8>) -> Chunk {
        Chunk {
            bytes,
            file: 0,
            line: self.line,
            is_first: self.is_at_start,
            is_last: self.has_ended,
            encoding: encoding_rs::UTF_8,
        }
    }
}

impl<F: Format + Clone> Pipe<F> {
    /// The whole records that have come, and what parses them.
    fn take(&self, state: &mut State) -> Result<Option<(Arc<TextSource>, Chunk)>> {
        if state.source.is_none()
            && let Some(end) = memchr::memrchr(b'\n', &state.rest).map(|end| end + 1).or(state.has_ended.then_some(0))
        {
            let after_end = if state.has_ended { 0 } else { state.rest.len() - end };
            state.rest.drain(..if state.rest.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 });
            let head = [Ok(state.chunk(state.rest[..state.rest.len() - after_end].to_vec()))].into_iter();
            let input = TextInput::new(vec![InputFile::stdin()], None, head, Box::new(self.format.clone()), false)?;
            let lacks_header =
                matches!(input.format().framing(0), Framing::Csv { .. }) && input.format().fields().is_empty();
            if lacks_header && !state.has_ended && state.rest.len() < MAX_RECORD_BYTES {
                return Ok(None);
            }
            let source = TextSource::declared(input, self.declared.clone(), self.batch_rows, self.delivery.clone());
            let preamble = source.framing().preamble(&state.rest).unwrap_or(state.rest.len());
            state.line += count_lines(state.rest.drain(..preamble).as_slice());
            state.source = Some(Arc::new(source));
        }
        let whole = |source: &TextSource| {
            if state.has_ended { Some(state.rest.len()) } else { watched::whole_records(source.framing(), &state.rest) }
        };
        let Some((source, length)) =
            state.source.clone().and_then(|source| whole(&source).map(|length| (source, length)))
        else {
            return Ok(None);
        };
        let bytes = state.rest.drain(..length).collect();
        let chunk = state.chunk(bytes);
        (state.line, state.is_at_start) = (state.line + count_lines(&chunk.bytes), false);
        Ok(Some((source, chunk)))
    }
}

impl<F: Format + Clone> Stream for Pipe<F> {
    fn is_endless(&self) -> bool {
        true
    }

    fn idle_for(&self) -> Duration {
        self.timing.idle_for()
    }

    fn check_on_cluster(&self) -> Result<()> {
        Err(Error::invalid("a cluster cannot read stdin").help("put the rows in Kafka, or in a folder that it watches"))
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(rustix::stdio::stdin())
    }

    fn follows_clock(&self) -> bool {
        !self.timing.has_field()
    }

    fn signature(&self) -> StateSignature {
        self.timing.signature().and("watched path", "stdin")
    }

    fn repeats_input_of(&self, _: std::time::SystemTime) -> Result<bool> {
        Ok(false)
    }

    /// It cannot be read again, so each run takes it from where it stands.
    fn open(&self, mut saved: Records<'_>) -> Result<()> {
        for record in &mut saved {
            self.newest.store(record?.note()?, Relaxed);
        }
        Ok(())
    }

    fn start_round(&self, is_draining: bool) -> Result<i64> {
        let state = &mut *sync::lock(&self.state);
        state.quiet += state.stopwatch.lap();
        if state.has_ended || is_draining {
            return Ok(END_OF_TIME);
        }
        if !self.timing.has_field() {
            return Ok(wall_time());
        }
        Ok(self.timing.watermark([Front { newest: self.newest.load(Relaxed), quiet: state.quiet }].into_iter()))
    }

    fn read(&self, out: &mut dyn Emitter) -> Result<bool> {
        let mut state = sync::lock(&self.state);
        let wanted = self.batch_rows * CHUNK_BYTES_PER_ROW;
        if state.has_ended {
            return Ok(false);
        }
        let length = state.fill(wanted).map_err(|error| InputFile::stdin().failure(&error.into()))?;
        if length == 0 && !state.has_ended {
            return Ok(false);
        }
        state.quiet = 0;
        state.skip_rest_of_line();
        let mut taken = self.take(&mut state)?;
        if taken.is_none() && state.rest.len() > MAX_RECORD_BYTES {
            let start = state.rest[..SHOWN_OF_OVERLONG].split(|&byte| byte == b'\n').next().unwrap_or_default();
            self.delivery.reject_overlong("stdin", state.line, start, out)?;
            state.is_skipping = true;
            state.skip_rest_of_line();
            taken = self.take(&mut state)?;
        }
        drop(state);
        // A pipe holds little, and its writer soon fills it again.
        taken.map_or(Ok(()), |(source, chunk)| source.parse(&chunk, out))?;
        Ok(length >= wanted.min(16 << 10))
    }

    fn save(&self, saver: &mut Saver) -> Result<()> {
        saver.start_afresh();
        saver.note("newest", self.newest.load(Relaxed))
    }
}
