//! The source of CSV, JSON and text files. A record that outgrows the inferred types stops the job here, to start again.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::log::LogLevel;
use cofferdam_data::row::{Batch, Schema};
use cofferdam_engine::operator::{Emitter, Estimate, Fingerprint, Position, Projection, Source};
use cofferdam_engine::splits::{Parts, Split, SplittableSource, WideningRecord};
use cofferdam_engine::transforms::{InferredSchemas, Preference};
use cofferdam_sandbox::wire::Declared;

use super::input::{Reading, TextInput};
use super::scan::Scan;
use super::{Parsed, RowType};
use crate::read::chunks::{Chunk, Framing};
use crate::read::delivery::Delivery;
use crate::read::pool;
use crate::storage::{self, InputFile, partitions};

/// A thread takes up to so many chunks as one. For each, it must have this much of the input left, and of memory to work in.
const MOST_CHUNKS: usize = 4;
const BYTES_LEFT_PER_CHUNK: usize = 4 << 20;
const MEMORY_PER_CHUNK: usize = 64 << 20;

pub struct TextSource {
    input: Arc<TextInput>,
    /// As the job was bound, with every field in use.
    bound: RowType,
    projection: OnceLock<Projection>,
    row: OnceLock<RowType>,
    /// How often the inferred types had been widened when the job was bound to them.
    widenings: u64,
    inferred_schemas: Arc<InferredSchemas>,
    reading: OnceLock<Reading>,
    batch_rows: usize,
    delivery: Delivery,
    bytes_read: Arc<AtomicU64>,
    total_bytes: u64,
}

impl TextSource {
    pub(super) fn new(
        input: Arc<TextInput>,
        bound: RowType,
        widenings: u64,
        inferred_schemas: Arc<InferredSchemas>,
        batch_rows: usize,
        delivery: Delivery,
    ) -> Self {
        Self {
            total_bytes: input.files.iter().map(|file| file.bytes).sum(),
            input,
            bound,
            projection: OnceLock::default(),
            row: OnceLock::default(),
            widenings,
            inferred_schemas,
            reading: OnceLock::default(),
            batch_rows,
            delivery,
            bytes_read: Arc::default(),
        }
    }

    fn reading(&self) -> &Reading {
        self.reading.get_or_init(|| Reading::of(self.input.whole_files()))
    }

    /// For a stream, whose types never widen.
    pub(super) fn declared(input: TextInput, declared: Declared, batch_rows: usize, delivery: Delivery) -> Self {
        let (row, _) = input.row_type(Some(declared), 0, &|_| Preference::Wide);
        Self::new(Arc::new(input), row, u64::MAX, Arc::default(), batch_rows, delivery)
    }

    pub(super) fn framing(&self) -> Framing {
        self.input.format().framing(0)
    }

    pub(super) fn records(&self, chunk: &Chunk) -> Vec<Range<usize>> {
        self.input.format().records(chunk)
    }

    /// For a file whose start has been read before, when its warnings were given.
    pub(super) fn omit_warnings(&self) {
        self.row.get_or_init(|| self.bound.clone());
    }

    /// Threads read in turn, and each turn cuts the sessions and windows that are open there into more accumulators. So turns are
    /// longer while there is plenty left to even the threads out, unless a checkpoint or a stop may be waiting for one to end.
    fn chunks_at_once(&self) -> usize {
        let job = &self.delivery.job;
        let threads = job.memory.threads();
        if threads == 1 || job.stops_gently.load(Relaxed) {
            return 1;
        }
        let left = self.total_bytes.saturating_sub(self.bytes_read.load(Relaxed)) as usize;
        (left / threads / BYTES_LEFT_PER_CHUNK).min(job.memory.work_bytes() / MEMORY_PER_CHUNK).clamp(1, MOST_CHUNKS)
    }

    fn start(&self) -> RowType {
        let mut row = self.bound.clone();
        if let Some(projection) = self.projection.get() {
            row.is_used = Schema::of(&row.declared.ty).names().map(|name| projection.has(name)).collect();
        }
        for warning in self.input.warnings(&row) {
            self.delivery.log(LogLevel::Warn, &warning);
        }
        row
    }

    pub(super) fn parse(&self, chunk: &Chunk, out: &mut dyn Emitter) -> Result<()> {
        let row = self.row.get_or_init(|| self.start());
        let delivery = &self.delivery;
        let file = &self.input.files[chunk.file];
        let format = self.input.format();
        let mut line_of = chunk.line_counter();
        format.parse(chunk, row, self.batch_rows, &mut |parsed| {
            if !parsed.outgrown.is_empty()
                && self.input.widen(format.as_ref(), chunk, &parsed.outgrown_records(), &|_, _| ()) > self.widenings
            {
                if self.inferred_schemas.outgrow() {
                    let place = format!("{}:{}", file.name, line_of(parsed.records[parsed.outgrown[0] as usize].start));
                    let advice = "the job starts again with wider ones, which a `schema` would spare";
                    delivery
                        .log(LogLevel::Info, &format!("{place} does not fit the types of the first records; {advice}"));
                }
                return Err(Error::cancelled());
            }
            let Parsed { records, columns, mut unreadable, counts, .. } = parsed;
            for (counter, count) in counts {
                delivery.count(&counter, count);
            }
            let mut batch = Batch::new(columns, records.len());
            let unit = format.conventions().unit.unwrap_or_default();
            let conversion_errors = partitions::fill(file, &Schema::of(&row.declared.ty), unit, &mut batch)?;
            if !conversion_errors.is_empty() {
                unreadable = conversion_errors;
            }
            let place = |row: u32| {
                let record = records[row as usize].clone();
                (line_of(record.start), String::from_utf8_lossy(&chunk.bytes[record]).into_owned())
            };
            delivery.deliver(&file.name, batch, unreadable, place, out)
        })
    }
}

impl Source for TextSource {
    fn read(&self, out: &mut dyn Emitter) -> Result<bool> {
        self.row.get_or_init(|| self.start());
        let chunk = self.input.next_chunk(self.reading(), self.batch_rows * self.chunks_at_once(), &self.bytes_read)?;
        chunk.map_or(Ok(false), |chunk| self.parse(&chunk, out).map(|()| true))
    }

    /// Text is cheap to keep, so a function that fails can show its whole row.
    fn narrow(&self, projection: Projection) -> bool {
        !projection.quotes_rows
            && self.projection.get_or_init(|| projection).leaves_out_some(&Schema::of(&self.bound.declared.ty))
    }

    fn estimate(&self) -> Option<Estimate> {
        Some(Estimate::of_rows(self.input.files.iter().map(InputFile::guessed_rows).sum()))
    }

    fn has_order(&self) -> bool {
        true
    }

    fn fingerprints(&self) -> Result<Vec<Fingerprint>> {
        storage::fingerprints(&Vec::from_iter(&self.input.files), &self.delivery.job)
    }

    fn position(&self) -> Position {
        self.reading().pool.position(self.input.files.iter())
    }

    fn seek(&self, position: &Position) -> Result<()> {
        self.reading().pool.seek(self.input.files.iter(), position)
    }

    fn upgrade_position(&self, mut position: Position) -> Result<Position> {
        for (file, offset) in position.unfinished.iter_mut().filter(|(file, _)| *file < self.input.files.len()) {
            *offset = self.input.upgrade_offset(*file, *offset)?;
        }
        Ok(position)
    }

    fn bytes(&self) -> Option<(u64, u64)> {
        Some((self.bytes_read.load(Relaxed), self.total_bytes))
    }
}

impl SplittableSource for TextSource {
    fn parts(&self) -> Result<Parts> {
        let files = self.input.files.iter();
        let sizes = files.clone().map(|file| Some(file.bytes)).collect();
        Ok(Parts { identity: pool::identity(files), sizes, can_be_cut: true })
    }

    fn cut(&self, part: usize, bytes: u64) -> Result<Vec<Split>> {
        let extents = self.input.open(part, Arc::default())?.extents(self.input.format().framing(part), bytes)?;
        let whole = extents.is_empty().then_some(None);
        Ok(extents.into_iter().map(Some).chain(whole).map(|extent| Split { part, extent }).collect())
    }

    fn confine(&self, identity: &str, pieces: &[Split]) -> Result<()> {
        self.reading.get_or_init(|| Reading::of(pieces.to_vec()));
        pool::check_identity(self.input.files.iter(), identity)
    }

    fn is_inferring(&self) -> bool {
        !self.input.has_final_types()
    }

    fn full_scan(&self) -> Result<Vec<WideningRecord>> {
        let widening_records = Mutex::new(Vec::new());
        let note = |chunk: &Chunk, record: &Range<usize>| {
            let line = chunk.line_counter()(record.start);
            let text = String::from_utf8_lossy(&chunk.bytes[record.clone()]).into_owned();
            sync::lock(&widening_records).push(WideningRecord { part: chunk.file, line, text });
        };
        Scan::new(&self.input, self.reading().pieces.clone(), &self.delivery.job, &note).run(usize::MAX)?;
        Ok(std::mem::take(&mut *sync::lock(&widening_records)))
    }

    fn learn(&self, WideningRecord { part, line, text }: &WideningRecord) {
        let bytes = text.clone().into_bytes();
        let chunk =
            Chunk { bytes, file: *part, line: *line, is_first: false, is_last: false, encoding: encoding_rs::UTF_8 };
        self.input.widen_for(&chunk);
    }
}
