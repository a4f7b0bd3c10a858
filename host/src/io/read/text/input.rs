//! What is known of a reader's files. It outlives each binding of the job, and grows when a record does not fit.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard};

use encoding_rs::Encoding;

use super::{Format, Parsed, RowType, Sighting};
use crate::base::{Result, sync};
use crate::io::files::InputFile;
use crate::io::read::chunks::{Chunk, TextFile};
use crate::io::read::pool::Pool;
use crate::io::read::seen::Seen;
use crate::operator::{JobContext, Piece};
use crate::row::json::Typing;
use crate::row::{Batch, Nulls, Schema, Value};
use crate::sandbox::wire::Declared;
use crate::transforms::Guess;

/// A chunk has about this many bytes for each row of a batch.
pub const CHUNK_BYTES_PER_ROW: usize = 256;
/// No more than this is searched for a field that the pipeline names, since it may just be misspelt.
const SEARCHED_BYTES: u64 = 256 << 20;

type Witnessing<'a> = &'a mut dyn FnMut(&Chunk, &Range<usize>);

/// One pass over some files, or pieces of them.
pub struct Reading {
    pub pieces: Vec<Piece>,
    pub pool: Pool<TextFile>,
}

impl Reading {
    pub fn of(pieces: Vec<Piece>) -> Self {
        Self { pool: Pool::new(pieces.len()), pieces }
    }
}

pub struct TextInput {
    pub files: Vec<InputFile>,
    encoding: Option<&'static Encoding>,
    format: RwLock<Box<dyn Format>>,
    seen: Mutex<Seen>,
    /// Whether the types are declared, or have been inferred from every record.
    is_settled: AtomicBool,
}

impl TextInput {
    pub fn new(
        files: Vec<InputFile>,
        encoding: Option<&'static Encoding>,
        heads: impl Iterator<Item = Result<Chunk>>,
        mut format: Box<dyn Format>,
        infers: bool,
    ) -> Result<Self> {
        let (mut seen, mut is_whole) = (Seen::new(format.mixed_type()), true);
        for head in heads {
            let head = head?;
            let sample = format.examine(&files[head.file], head)?;
            is_whole &= sample.is_last;
            if infers {
                format.fields().into_iter().for_each(|name| seen.observe(name, &Value::Null, 1, &String::new));
                format.guess_sample(&sample, &mut |Sighting { field, value, at, times }| {
                    seen.observe(field, &value, times, &|| place(&files, &sample, at));
                });
            }
        }
        seen.is_sampling = false;
        Ok(Self {
            files,
            encoding,
            format: RwLock::new(format),
            seen: Mutex::new(seen),
            is_settled: AtomicBool::new(is_whole || !infers),
        })
    }

    pub fn format(&self) -> RwLockReadGuard<'_, Box<dyn Format>> {
        self.format.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// The type of a row, and how often it has been widened.
    pub fn inferred(&self, is_narrowed: impl Fn(&str) -> bool) -> (Declared, u64) {
        let seen = sync::lock(&self.seen);
        (Declared { ty: seen.row_type(is_narrowed), nulls: Nulls::default() }, seen.widenings)
    }

    pub fn warning(&self, field: &str) -> Option<String> {
        sync::lock(&self.seen).warning(field)
    }

    pub fn open(&self, file: usize, progress: Arc<AtomicU64>) -> Result<TextFile> {
        TextFile::open(&self.files[file], file, self.encoding, progress)
    }

    pub fn whole_files(&self) -> Vec<Piece> {
        (0..self.files.len()).map(|part| Piece { part, extent: None }).collect()
    }

    pub fn next_chunk(&self, reading: &Reading, batch_rows: usize, progress: &Arc<AtomicU64>) -> Result<Option<Chunk>> {
        let open = |index: usize, position| match reading.pieces[index] {
            Piece { part, extent: Some(extent) } => self.open(part, Arc::default())?.within(extent, progress.clone()),
            Piece { part, extent: None } => {
                self.open(part, progress.clone()).and_then(|mut file| file.skip(position).map(|()| file))
            }
        };
        reading.pool.next(open, |file| {
            let chunk = file.next(self.format().framing(file.index()), batch_rows * CHUNK_BYTES_PER_ROW)?;
            Ok(chunk.map(|chunk| (chunk, file.position())))
        })
    }

    /// Widens the types to hold the records that have outgrown them, and tells `witness` of each that has changed them.
    /// Returns how often they have been widened.
    pub fn widen(&self, format: &dyn Format, chunk: &Chunk, parsed: &Parsed, witness: Witnessing<'_>) -> u64 {
        let mut seen = sync::lock(&self.seen);
        for record in parsed.outgrown.iter().map(|&row| &parsed.records[row as usize]) {
            let before = seen.widenings;
            observe(format, &self.files, chunk, record.clone(), &mut seen);
            if seen.widenings > before {
                witness(chunk, record);
            }
        }
        seen.widenings
    }

    /// Widens the types to hold the one record that is all of `chunk`.
    pub fn widen_for(&self, chunk: &Chunk) {
        observe(self.format().as_ref(), &self.files, chunk, 0..chunk.bytes.len(), &mut sync::lock(&self.seen));
    }

    pub fn is_settled(&self) -> bool {
        self.is_settled.load(Relaxed)
    }

    /// Reads every record of `pieces`. Returns whether the types have changed.
    pub fn widen_for_all(&self, pieces: Vec<Piece>, job: &JobContext, witness: Witnessing<'_>) -> Result<bool> {
        let (reading, before) = (Reading::of(pieces), self.inferred(|_| false).1);
        while let Some(chunk) = self.next_chunk(&reading, Batch::ROWS, &Arc::default())? {
            job.check_running()?;
            let (declared, format) = (self.inferred(|_| false).0, self.format());
            let row = RowType {
                is_used: vec![true; Schema::of(&declared.ty).fields().len()],
                declared,
                typing: Typing::Inferred,
            };
            format.parse(&chunk, &row, Batch::ROWS, &mut |parsed| {
                self.widen(format.as_ref(), &chunk, &parsed, witness);
                Ok(())
            })?;
        }
        Ok(self.inferred(|_| false).1 > before)
    }
}

fn observe(format: &dyn Format, files: &[InputFile], chunk: &Chunk, record: Range<usize>, seen: &mut Seen) {
    let at = record.start;
    format.guess(chunk, record, &mut |name, value| seen.observe(name, &value, 1, &|| place(files, chunk, at)));
}

fn place(files: &[InputFile], chunk: &Chunk, at: usize) -> String {
    format!("{}:{}", files[chunk.file].name, chunk.line_counter()(at))
}

impl Guess for TextInput {
    fn choices(&self) -> Vec<String> {
        sync::lock(&self.seen).choices()
    }

    fn survey(&self, job: &JobContext) -> Result<bool> {
        if self.is_settled.swap(true, Relaxed) {
            return Ok(false);
        }
        // A value that fitted one type may not fit the wider one, as a huge integer does not fit a float.
        let mut has_changed = false;
        while self.widen_for_all(self.whole_files(), job, &mut |_, _| ())? {
            has_changed = true;
        }
        Ok(has_changed)
    }

    fn find(&self, field: &str, job: &JobContext) -> Result<bool> {
        if sync::lock(&self.seen).has(field) {
            return Ok(false);
        }
        if let Some(old) = self.format.write().unwrap_or_else(PoisonError::into_inner).rename(field) {
            sync::lock(&self.seen).rename(&old, field);
            return Ok(true);
        }
        let is_worth_a_search = self.format().fields().is_empty()
            && self.files.iter().map(|file| file.bytes).sum::<u64>() <= SEARCHED_BYTES;
        if is_worth_a_search { self.survey(job) } else { Ok(false) }
    }
}
