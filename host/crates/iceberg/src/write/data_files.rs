//! Writes rows to Parquet files. They are first sorted by partition, so one file is open at a time, however many
//! partitions there are.

use std::fs::File;
use std::sync::Arc;

use arrow_array::RecordBatch;
use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::Batch;
use cofferdam_data::row::key::Keys;
use cofferdam_engine::state::{Sorted, Stored};
use iceberg::spec::{DataFile, Struct};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use uuid::Uuid;

use super::layout::Layout;
use super::{metrics, stored};
use crate::files::TableFiles;

/// Iceberg's own default.
const FILE_BYTES: usize = 512 << 20;
/// A row group is in memory until it ends.
const ROW_GROUP_BYTES: usize = 32 << 20;

/// How the table's properties say that its files are to be written.
pub struct FileFormat {
    compression: Compression,
    file_bytes: usize,
    row_group_bytes: usize,
    folder: String,
}

impl FileFormat {
    pub fn of(layout: &Layout) -> Result<Self> {
        let unusable = |name: &str, value| Error::invalid(format!("the table's property `{name}` cannot be `{value}`"));
        let size = |name, default| {
            layout.property(name).map_or(Ok(default), |value| value.parse().map_err(|_| unusable(name, value)))
        };
        let codec = "write.parquet.compression-codec";
        let named = layout.property(codec).unwrap_or("zstd");
        let compression = match named.to_ascii_lowercase().as_str() {
            "zstd" => Compression::ZSTD(Default::default()),
            "snappy" => Compression::SNAPPY,
            "gzip" => Compression::GZIP(Default::default()),
            "brotli" => Compression::BROTLI(Default::default()),
            "lz4" | "lz4_raw" => Compression::LZ4_RAW,
            "uncompressed" | "none" => Compression::UNCOMPRESSED,
            _ => return Err(unusable(codec, named)),
        };
        let usual_folder = format!("{}/data", layout.metadata.location().trim_end_matches('/'));
        Ok(Self {
            compression,
            file_bytes: size("write.target-file-size-bytes", FILE_BYTES)?,
            row_group_bytes: size("write.parquet.row-group-size-bytes", ROW_GROUP_BYTES)?.min(ROW_GROUP_BYTES),
            folder: layout.property("write.data.path").map_or(usual_folder, |own| own.trim_end_matches('/').into()),
        })
    }
}

/// Hears of each file when it is started, and when it is whole.
pub trait Listener {
    fn started(&self, path: &str);

    fn finished(&self, file: DataFile) -> Result<()>;
}

/// `batches` have the keys of their partitions first.
pub fn write(batches: Vec<Stored>, layout: &Layout, files: &TableFiles, listener: &dyn Listener) -> Result<()> {
    let mut writer = Writer { layout, format: FileFormat::of(layout)?, files, listener, open: None };
    let batches = batches.into_iter().map(Stored::load);
    let keys = layout.partitioner.width();
    if keys == 0 {
        for batch in batches {
            writer.write(&batch?, &[])?;
        }
    } else {
        let mut sorted = Sorted::new(batches, keys, &files.job.memory)?;
        while let Some(batch) = sorted.next()? {
            let keys = Keys::of(&batch.columns[..keys], batch.rows);
            let mut start = 0;
            for run in Vec::from_iter(keys.iter()).chunk_by(|a, b| a == b) {
                for piece in batch.slice(start..start + run.len()).pieces(Batch::ROWS) {
                    writer.write(&piece, run[0])?;
                }
                start += run.len();
            }
        }
    }
    writer.close()
}

struct Writer<'a> {
    layout: &'a Layout,
    format: FileFormat,
    files: &'a TableFiles,
    listener: &'a dyn Listener,
    open: Option<OpenFile>,
}

struct OpenFile {
    path: String,
    key: Vec<u8>,
    partition: Struct,
    parquet: ArrowWriter<File>,
}

impl Writer<'_> {
    /// All of `batch` is in the partition that has `key`.
    fn write(&mut self, batch: &Batch, key: &[u8]) -> Result<()> {
        self.files.job.check_running()?;
        if self.open.as_ref().is_some_and(|open| open.key != key) {
            self.close()?;
        }
        let rows = self.as_stored(batch)?;
        let mut open = self.open.take().map_or_else(|| self.start(batch, key, &rows), Ok)?;
        open.parquet.write(&rows).map_err(|error| unwritable(&open.path, error))?;
        if open.parquet.in_progress_size() >= self.format.row_group_bytes {
            open.parquet.flush().map_err(|error| unwritable(&open.path, error))?;
        }
        let is_full = open.parquet.bytes_written() + open.parquet.in_progress_size() >= self.format.file_bytes;
        self.open = Some(open);
        if is_full { self.close() } else { Ok(()) }
    }

    fn as_stored(&self, batch: &Batch) -> Result<RecordBatch> {
        let mut fields = Vec::new();
        let mut columns = Vec::new();
        for (ours, column) in batch.columns[self.layout.partitioner.width()..].iter().zip(self.layout.columns()) {
            let values = stored::values(ours, column)?;
            fields.push(stored::field(column, &values));
            columns.push(values);
        }
        Ok(RecordBatch::try_new(Arc::new(arrow_schema::Schema::new(fields)), columns)?)
    }

    /// A file's name holds nothing of its rows. Only its manifest says which partition it is in.
    fn start(&self, batch: &Batch, key: &[u8], rows: &RecordBatch) -> Result<OpenFile> {
        let path = format!("{}/{}.parquet", self.format.folder, Uuid::new_v4());
        let file = self.files.create(&path)?;
        self.listener.started(&path);
        let properties = WriterProperties::builder().set_compression(self.format.compression).build();
        let options = ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
        let parquet = ArrowWriter::try_new_with_options(file, rows.schema(), options);
        Ok(OpenFile {
            parquet: parquet.map_err(|error| unwritable(&path, error))?,
            path,
            key: key.to_vec(),
            partition: self.layout.partitioner.partition(&batch.columns, 0),
        })
    }

    fn close(&mut self) -> Result<()> {
        let Some(OpenFile { path, partition, mut parquet, .. }) = self.open.take() else { return Ok(()) };
        let footer = parquet.finish().map_err(|error| unwritable(&path, error))?;
        let size = self.files.finish(&path, parquet.inner())?;
        let mut entry = metrics::of(&footer, self.layout);
        entry
            .file_path(path)
            .file_size_in_bytes(size)
            .partition(partition)
            .partition_spec_id(self.layout.spec.spec_id());
        self.listener.finished(entry.build().map_err(Error::internal)?)
    }
}

fn unwritable(path: &str, error: parquet::errors::ParquetError) -> Error {
    Error::failed(format!("cannot write {path}: {}", cofferdam_data::base::text::root_cause(&error)))
}
