//! What all writers share: shards and windows, and files that appear, whole, only when they are committed.

mod admission;
mod columns;
mod destination;
mod inference;
pub mod leftovers;
mod lock;
mod names;
mod output;
mod partitioned;
mod published;
mod ranges;
mod receipt;
mod replacement;
mod sink;
mod staging;
mod table;

use std::collections::HashMap;
use std::fs::File;
use std::sync::Arc;

pub use columns::{KEY as SCHEMA_KEY, fit, schema_setting, unknown_field};
pub use inference::{Upfront, fields_of};
pub use names::around_shard;
pub use output::{Buffered, Output};
pub use partitioned::KEY as PARTITION_KEY;
pub use receipt::CommitReceipt;
pub use staging::Staging;

use cofferdam_data::base::Result;
use cofferdam_data::row::{Batch, Schema};
use cofferdam_data::window::Window;
use cofferdam_engine::graph::{Node, Settings};
use cofferdam_engine::operator::{Emitter, Inlet, Operator, Port, Progress};
use cofferdam_engine::state::Groups;
use cofferdam_engine::tenancy::Access;
use cofferdam_engine::transforms::errors::{Catcher, ErrorHandling};
use cofferdam_engine::transforms::{Binder, Outputs, Shards, Written, order, window_into};

use self::admission::{Admission, NameRule};
use self::columns::Columns;
use self::names::{Names, Shard};
use self::partitioned::{Gatherer, Partitioning};
use self::ranges::Ranges;
use self::sink::FileSink;
use super::storage::{Compression, Location};

/// What is compressed at once. Less would compress badly.
const COMPRESSED_BLOCK_BYTES: usize = 1 << 20;

/// The settings that change how rows are spelled in a file. One that is half written must be finished under the same.
const DIALECT_KEYS: [&str; 4] = ["codec", "delimiter", "sep", "guard_formulas"];

/// Writes one file, for any number of threads at once.
pub trait Encoder: Send + Sync {
    fn write(&self, batches: &[Batch]) -> Result<()>;

    fn finish(&self) -> Result<()> {
        Ok(())
    }

    /// What it needs, besides the bytes so far, to go on with its file in a later run.
    fn bookmark(&self) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    /// Goes on with the `staged` file of an earlier run. Whatever it has written until this returns is discarded.
    fn resume(&mut self, _staged: &File, _bookmark: &[u8]) -> Result<()> {
        Ok(())
    }
}

pub type Start = dyn Fn(&Schema, Output) -> Result<Box<dyn Encoder>> + Send + Sync;

pub struct Encoding {
    pub start: Box<Start>,
    /// How many bytes of rows it would like to be given at once.
    pub block_bytes: usize,
    pub upfront: Upfront,
    pub name_rule: Option<NameRule>,
    /// How such files' names usually end.
    pub extension: &'static str,
}

/// Encodes a batch as text.
pub type Encode = Box<dyn Fn(&Batch, &mut Vec<u8>) -> Result<()> + Send + Sync>;

impl Encoding {
    /// For a format that is a header and then lines, both of which `start` gives.
    pub fn of_lines(
        extension: &'static str,
        upfront: Upfront,
        start: impl Fn(&Schema) -> (Vec<u8>, Encode) + Send + Sync + 'static,
    ) -> Self {
        let start = move |schema: &Schema, output: Output| {
            let (header, encode) = start(schema);
            output.append(&header)?;
            Ok(Box::new(Lines { encode, output }) as Box<dyn Encoder>)
        };
        Self { start: Box::new(start), block_bytes: 0, upfront, name_rule: None, extension }
    }
}

struct Lines {
    encode: Encode,
    output: Output,
}

impl Encoder for Lines {
    fn write(&self, batches: &[Batch]) -> Result<()> {
        let mut bytes = Vec::with_capacity(2 * batches.iter().map(Batch::bytes).sum::<usize>().min(Batch::BYTES));
        for batch in batches {
            (self.encode)(batch, &mut bytes)?;
        }
        self.output.append(&bytes)
    }
}

/// The keys of every writer, besides [`Storage::KEYS`](crate::storage::Storage::KEYS).
pub const KEYS: &[&str] =
    &["path", "num_shards", "file_name_suffix", "windowed_writes", PARTITION_KEY, "allow_duplicates", "error_handling"];

/// Adds the step that writes the input. The rows pass on.
pub fn bind(binder: &mut Binder<'_>, settings: Settings<'_>, encoding: Encoding) -> Result<Outputs> {
    let input = binder.input()?;
    let path = settings.require("path")?;
    let location = Location::of(binder, settings, Access::Write)?;
    let partitioning = Partitioning::read(binder, settings, &input)?.map(Arc::new);
    let mut names = match &partitioning {
        Some(partitioning) => Names::of_table(location, settings, &partitioning.names, encoding.extension)?,
        None => Names::new(location, settings, input.windowing)?,
    };
    let rows = partitioning.as_ref().map_or(&input.schema, |partitioning| partitioning.rest()).clone();
    let pinned =
        settings.read(SCHEMA_KEY, |node| Columns::pinned(node, &rows, &names.partition_by, encoding.upfront))?;
    let pinned = pinned.map(Arc::new);
    let schema = pinned.as_ref().map_or(&rows, |pinned| &pinned.schema).clone();
    let compression = if encoding.upfront == Upfront::Types { Compression::None } else { names.compression() };
    // A format refuses the types that it cannot hold before the job starts.
    (encoding.start)(&encoding.upfront.provisional(&schema), Output::discarding(names.location.name()))?;
    let prints = matches!(names.location, Location::Standard);
    binder.environment.writes_at_once |= prints;
    if !prints {
        let identity = names.identity();
        let matcher = names.clone();
        if binder.environment.written.iter().any(|other| other.identity == identity) {
            return Err(path.error(format!("another transform already writes {}", names.location.name())));
        }
        let replaces = Box::new(move |file: &std::path::Path| matcher.covers(file));
        binder.environment.written.push(Written {
            identity,
            example: names.example(),
            folder: matches!(names.location, Location::Local(..)).then(|| names.folder()),
            transform: binder.monitor.transform.clone(),
            span: path.span,
            replaces,
        });
    }

    let job = binder.job.clone();
    // Stdout is one stream, and a schema that only the rows can tell must be the same in all files.
    let wanted = if prints || encoding.upfront.must_wait(&schema) {
        Shards::Together(names.shards)
    } else if names.has_fixed_shards {
        Shards::Exactly(names.shards)
    } else {
        Shards::AtLeast(names.shards)
    };
    let (edge, shards) = binder.shard(&input, wanted);
    names.shards = shards;
    names.among = binder.own_shards(&input, wanted).map(|(own, total)| (own.start, total));
    let least = if compression == Compression::None { 0 } else { COMPRESSED_BLOCK_BYTES };
    let block_bytes = encoding.block_bytes.max(least);
    let most_bytes = job.memory.work_bytes();

    let is_windowed = settings.read("windowed_writes", Node::boolean)?.unwrap_or(false);
    if is_windowed {
        window_into::require_windows(binder, &input)?;
    }
    let admission = Arc::new(Admission {
        sink: binder.monitor.transform.clone(),
        rows,
        partitioning: partitioning.clone(),
        pinned: pinned.clone(),
        learns_columns: encoding.upfront.must_wait(&schema),
        is_stream: input.is_stream,
        name_rule: encoding.name_rule,
        names: Default::default(),
    });
    let errors = ErrorHandling::of_rows(binder, settings, &input)?;
    let catcher = settings.get("error_handling").map(|_| errors.catcher.clone());
    if catcher.is_none() {
        let admission = admission.clone();
        binder.row_check = Some(Arc::new(move |rows| admission.check(rows)));
    }
    let dialect = DIALECT_KEYS.map(|key| settings.get(key).and_then(Node::spelling).unwrap_or_default()).join(" ");
    let monitor = binder.monitor.clone();
    let path = binder.text_or_secret(path)?;
    let sink = Arc::new(FileSink::new(sink::Settings {
        names,
        path,
        is_windowed,
        compression,
        encoding,
        schema,
        monitor,
        job: job.clone(),
        admission: admission.clone(),
        dialect,
    }));
    binder.sink(sink.clone())?;
    let deals_ranges = shards > 1 && order::is_ordered(binder, &input);
    let step = binder.operator("", vec![edge], move || Write {
        ranges: deals_ranges.then(|| Ranges::new(&job.memory)),
        sink: sink.clone(),
        admission: admission.clone(),
        catcher: catcher.clone(),
        gatherer: partitioning.clone().map(|partitioning| Gatherer::new(partitioning, pinned.clone(), most_bytes)),
        shards,
        is_windowed,
        block_bytes,
        most_bytes,
        blocks: HashMap::new(),
        bytes: 0,
        turn: 0,
    });
    errors.attach(binder, &input, &[step], input.derive(step, Port::MAIN, input.schema.clone()).into())
}

/// Deals one thread's rows to their files, in blocks.
struct Write {
    sink: Arc<FileSink>,
    admission: Arc<Admission>,
    /// Set if the sink has `error_handling` of its own.
    catcher: Option<Arc<Catcher>>,
    /// Takes all the rows, if the sink has partitions.
    gatherer: Option<Gatherer>,
    shards: usize,
    /// Set if the rows are in order, and there are several shards.
    ranges: Option<Ranges<Window>>,
    is_windowed: bool,
    block_bytes: usize,
    /// The most that all blocks together may hold.
    most_bytes: usize,
    blocks: HashMap<Shard, (Vec<Batch>, usize)>,
    bytes: usize,
    turn: usize,
}

impl Write {
    fn deal_by_window(&mut self, batch: &Batch) -> Result<()> {
        if !self.is_windowed {
            return self.deal(Window::GLOBAL, batch);
        }
        let groups = Groups::of(batch, 0, false);
        for (rows, window) in groups.iter().zip(&groups.windows) {
            self.deal(*window, &batch.take(rows)?)?;
        }
        Ok(())
    }

    fn deal(&mut self, window: Window, batch: &Batch) -> Result<()> {
        if let Some(ranges) = &mut self.ranges {
            return ranges.hold(window, batch);
        }
        for piece in batch.pieces(batch.rows.div_ceil(self.shards)) {
            self.add((window, self.turn % self.shards), piece)?;
            self.turn += 1;
        }
        Ok(())
    }

    fn add(&mut self, shard: Shard, piece: Batch) -> Result<()> {
        let bytes = piece.bytes() + Batch::OVERHEAD;
        let block = self.blocks.entry(shard).or_default();
        block.0.push(piece);
        block.1 += bytes;
        self.bytes += bytes;
        if block.1 >= self.block_bytes {
            self.flush_shard(shard)?;
        }
        if self.bytes > self.most_bytes { self.flush_all() } else { Ok(()) }
    }

    /// Writes all that it holds, with its ordered rows in the first `shards`.
    fn flush_to(&mut self, shards: usize) -> Result<()> {
        if let Some(ranges) = self.ranges.as_mut().map(Ranges::take) {
            ranges.deal(shards, |window, shard, rows| self.add((window, shard), rows))?;
        }
        self.flush_all()
    }

    fn flush_shard(&mut self, shard: Shard) -> Result<()> {
        let (batches, bytes) = self.blocks.remove(&shard).unwrap_or_default();
        self.bytes -= bytes;
        self.sink.write(shard, batches)
    }

    fn flush_all(&mut self) -> Result<()> {
        if let Some(gatherer) = &mut self.gatherer {
            gatherer.flush(&self.sink)?;
        }
        for shard in self.blocks.keys().copied().collect::<Vec<_>>() {
            self.flush_shard(shard)?;
        }
        Ok(())
    }
}

impl Operator for Write {
    fn push(&mut self, _: Inlet, mut batch: Batch, out: &mut dyn Emitter) -> Result<()> {
        if let Some(catcher) = &self.catcher {
            let failures = self.admission.check(&batch)?;
            catcher.divert_failures(&batch, &failures, out)?;
            batch = batch.without(failures.iter().map(|(row, _)| *row))?;
        }
        if batch.rows == 0 {
            return Ok(());
        }
        if let Some(gatherer) = &mut self.gatherer {
            gatherer.add(&batch, &self.sink)?;
            return out.emit(batch);
        }
        match &self.admission.pinned {
            Some(pinned) => {
                for converted in pinned.convert(&batch)? {
                    self.deal_by_window(&converted)?;
                }
            }
            None => self.deal_by_window(&batch)?,
        }
        out.emit(batch)
    }

    fn advance(&mut self, progress: Progress<'_>, _: &mut dyn Emitter) -> Result<()> {
        if progress.is_finished() { self.flush_to(self.shards) } else { Ok(()) }
    }

    /// A bounded job goes on with the same files, so until its end only the first of them can take ordered rows.
    fn flush(&mut self) -> Result<()> {
        self.flush_to(if self.admission.is_stream { self.shards } else { 1 })
    }
}
