//! What is known of a reader's files. It outlives each binding of the job, and grows when a record does not fit.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard};

use cofferdam_data::base::{Result, sync};
use cofferdam_data::row::json::Typing;
use cofferdam_data::row::{Nulls, Schema, Type};
use cofferdam_engine::context::JobContext;
use cofferdam_engine::splits::Split;
use cofferdam_engine::transforms::{InferredSchema, Preference};
use cofferdam_sandbox::wire::Declared;
use encoding_rs::{Encoding, UTF_8};

use super::scan::Scan;
use super::{Format, RowType};
use crate::read::chunks::{Chunk, TextFile};
use crate::read::decode;
use crate::read::pool::Pool;
use crate::read::seen::Seen;
use crate::storage::{InputFile, partitions};

/// A chunk has about this many bytes for each row of a batch.
pub const CHUNK_BYTES_PER_ROW: usize = 256;
/// No more than this is searched for what would make a refused pipeline valid, since it may just have a mistake.
const SEARCHED_BYTES: u64 = 256 << 20;

pub type OnWidening<'a> = &'a (dyn Fn(&Chunk, &Range<usize>) + Sync);

/// One pass over some files, or pieces of them.
pub struct Reading {
    pub pieces: Vec<Split>,
    pub pool: Pool<TextFile>,
}

impl Reading {
    pub fn of(pieces: Vec<Split>) -> Self {
        Self { pool: Pool::new(pieces.len()), pieces }
    }
}

pub struct TextInput {
    pub files: Vec<InputFile>,
    encoding: Option<&'static Encoding>,
    /// The first file whose encoding is only a guess, and that guess.
    guessed_encoding: Option<(usize, &'static Encoding)>,
    format: RwLock<Box<dyn Format>>,
    seen: Mutex<Seen>,
    /// Whether the types come from what has been seen. Otherwise only the spelling does.
    infers: bool,
    /// Whether the types are declared, or have been inferred from every record.
    has_final_types: AtomicBool,
}

impl TextInput {
    pub fn new(
        files: Vec<InputFile>,
        encoding: Option<&'static Encoding>,
        heads: impl Iterator<Item = Result<Chunk>>,
        mut format: Box<dyn Format>,
        infers: bool,
    ) -> Result<Self> {
        let mut seen = Seen::new(format.conventions().clone(), format.mixed_type());
        let mut is_whole = true;
        let mut guessed_encoding = None;
        for head in heads {
            let head = head?;
            if encoding.is_none() && head.encoding.output_encoding() != UTF_8 {
                guessed_encoding.get_or_insert((head.file, head.encoding));
            }
            let file = &files[head.file];
            format.examine(file, &head)?;
            let framing = format.framing(head.file);
            let mut sample = head.framed(framing);
            // The first record is longer than the head. If it is too long for a record, the job's own pass says so.
            if infers && sample.bytes.trim_ascii().is_empty() && !sample.is_last {
                let first = TextFile::open(file, sample.file, encoding, Arc::default())?.next(framing, 1 << 20);
                sample = first.ok().flatten().unwrap_or(sample);
            }
            is_whole &= sample.is_last;
            format.examine_sample(&sample);
            for name in format.fields() {
                seen.update(name, |_| ());
            }
            format.observe(&sample, &format.records(&sample), &mut seen, &|at| place(&files, &sample, at));
        }
        seen.end_sample();
        Ok(Self {
            files,
            encoding,
            guessed_encoding,
            format: RwLock::new(format),
            seen: Mutex::new(seen),
            infers,
            has_final_types: AtomicBool::new(is_whole || !infers),
        })
    }

    pub fn format(&self) -> RwLockReadGuard<'_, Box<dyn Format>> {
        self.format.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// How to read a record, and how often the inferred types have been widened. `reader` is its position in the graph.
    pub fn row_type(
        &self,
        declared: Option<Declared>,
        reader: usize,
        preference: &dyn Fn(&str) -> Preference,
    ) -> (RowType, u64) {
        let seen = sync::lock(&self.seen);
        let typing = if declared.is_some() { Typing::Declared } else { Typing::Inferred };
        let mut declared = declared.unwrap_or_else(|| {
            let keys = partitions::fields(self.files.iter(), reader, preference);
            Declared { ty: partitions::extend(seen.row_type(reader, preference), keys), nulls: Nulls::default() }
        });
        let schema = Schema::of(&declared.ty);
        // The folders' values come after a format has checked its rows for nulls.
        for (name, nulls) in schema.names().zip(&mut declared.nulls.children) {
            nulls.forbidden &= !self.files.iter().all(|file| file.partitions.get(name).is_some_and(Option::is_some));
        }
        let columns: Vec<_> = schema.names().map(|name| seen.reading(name, preference(name))).collect();
        let row = RowType { declared, typing, is_used: vec![true; columns.len()], columns, is_full_scan: false };
        (row, seen.widenings)
    }

    fn widenings(&self) -> u64 {
        sync::lock(&self.seen).widenings
    }

    fn is_worth_a_search(&self) -> bool {
        self.files.iter().map(|file| file.bytes).sum::<u64>() <= SEARCHED_BYTES
    }

    /// What a user should know of the way that the files are read.
    pub fn warnings(&self, row: &RowType) -> Vec<String> {
        let mut warnings = self.format().warnings();
        if let Some((file, encoding)) = self.guessed_encoding {
            let name = &self.files[file].name;
            let guess = encoding.name();
            warnings
                .push(format!("{name} is not UTF-8, and is read as {guess}; if that is wrong, name its `encoding`"));
        }
        for (position, field) in Schema::of(&row.declared.ty).fields().iter().enumerate() {
            if row.typing == Typing::Inferred && row.is_used[position] && field.ty == Type::String {
                warnings.extend(row.columns[position].warning(&field.name));
            }
        }
        warnings
    }

    pub fn open(&self, file: usize, progress: Arc<AtomicU64>) -> Result<TextFile> {
        TextFile::open(&self.files[file], file, self.encoding, progress)
    }

    /// An offset in a file's text, for one from checkpoint format 1. That counted undecoded bytes if it guessed the encoding.
    pub fn upgrade_offset(&self, file: usize, offset: u64) -> Result<u64> {
        match self.encoding {
            Some(_) => Ok(offset),
            None => decode::guessed_text_length(&self.files[file], offset),
        }
    }

    pub fn whole_files(&self) -> Vec<Split> {
        (0..self.files.len()).map(|part| Split { part, extent: None }).collect()
    }

    pub fn next_chunk(&self, reading: &Reading, batch_rows: usize, progress: &Arc<AtomicU64>) -> Result<Option<Chunk>> {
        let open = |index: usize, position| match reading.pieces[index] {
            Split { part, extent: Some(extent) } => self.open(part, Arc::default())?.within(extent, progress.clone()),
            Split { part, extent: None } => {
                self.open(part, progress.clone()).and_then(|mut file| file.skip(position).map(|()| file))
            }
        };
        reading.pool.next(open, |file| {
            let chunk = file.next(self.format().framing(file.index()), batch_rows * CHUNK_BYTES_PER_ROW)?;
            Ok(chunk.map(|chunk| (chunk, file.position())))
        })
    }

    /// Widens the types to hold the records that have outgrown them, and tells `on_widening` of each that has changed
    /// them. Returns how often they have been widened.
    pub fn widen(
        &self,
        format: &dyn Format,
        chunk: &Chunk,
        outgrown: &[Range<usize>],
        on_widening: OnWidening<'_>,
    ) -> u64 {
        let mut seen = sync::lock(&self.seen);
        for record in outgrown {
            let before = seen.widenings;
            observe(format, &self.files, chunk, record.clone(), &mut seen);
            if seen.widenings > before {
                on_widening(chunk, record);
            }
        }
        seen.widenings
    }

    /// Widens the types to hold the one record that is all of `chunk`.
    pub fn widen_for(&self, chunk: &Chunk) {
        observe(self.format().as_ref(), &self.files, chunk, 0..chunk.bytes.len(), &mut sync::lock(&self.seen));
    }

    pub fn has_final_types(&self) -> bool {
        self.has_final_types.load(Relaxed)
    }
}

fn observe(format: &dyn Format, files: &[InputFile], chunk: &Chunk, record: Range<usize>, seen: &mut Seen) {
    format.observe(chunk, &[record], seen, &|at| place(files, chunk, at));
}

fn place(files: &[InputFile], chunk: &Chunk, at: usize) -> String {
    format!("{}:{}", files[chunk.file].name, chunk.line_counter()(at))
}

impl InferredSchema for TextInput {
    fn choices(&self) -> Vec<String> {
        if self.infers { sync::lock(&self.seen).choices() } else { Vec::new() }
    }

    fn full_scan(&self, job: &JobContext) -> Result<bool> {
        if self.has_final_types.swap(true, Relaxed) {
            return Ok(false);
        }
        sync::lock(&self.seen).forget_late_columns();
        // A value that fitted one type may not fit the wider one, as a huge integer does not fit a float.
        let mut has_changed = false;
        let mut unchecked = usize::MAX;
        loop {
            let before = self.widenings();
            unchecked = Scan::new(self, self.whole_files(), job, &|_, _| ()).run(unchecked)?;
            if self.widenings() == before {
                return Ok(has_changed);
            }
            has_changed = true;
        }
    }

    fn find(&self, field: &str, job: &JobContext) -> Result<bool> {
        if !self.infers || sync::lock(&self.seen).has(field) {
            return Ok(false);
        }
        if let Some(old) = self.format.write().unwrap_or_else(PoisonError::into_inner).rename(field) {
            sync::lock(&self.seen).rename(&old, field);
            return Ok(true);
        }
        let may_have_more_fields = self.format().fields().is_empty();
        if may_have_more_fields && self.is_worth_a_search() { self.full_scan(job) } else { Ok(false) }
    }

    fn clear_up(&self, job: &JobContext) -> Result<bool> {
        let has_open_questions = sync::lock(&self.seen).has_open_questions();
        if has_open_questions && self.is_worth_a_search() { self.full_scan(job) } else { Ok(false) }
    }

    fn doubts(&self) -> Vec<String> {
        let mut doubts = self.format().warnings();
        if self.infers {
            doubts.extend(sync::lock(&self.seen).doubts());
        }
        doubts
    }
}
