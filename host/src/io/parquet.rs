//! `ReadFromParquet` and `WriteToParquet`. Threads read and write row groups in parallel.

use std::fs::File;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use arrow_schema::SchemaRef;
use bytes::{Buf, Bytes};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::arrow::arrow_writer::{ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves};
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::{Compression, LogicalType};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::properties::WriterProperties;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::statistics::Statistics;
use parquet::file::writer::SerializedFileWriter;

use super::files::{InputFile, Place};
use super::read::tables::{self, Batches, Table};
use super::write::{self, Encoder, Encoding, Output, Settling};
use crate::base::{Result, sync};
use crate::row::{Batch, Schema, foreign};
use crate::transforms::{Binder, Outputs};

const ROW_GROUP_BYTES: usize = 64 << 20;

pub fn bind_read(binder: &mut Binder<'_>) -> Result<Outputs> {
    tables::bind::<Footer>(binder)
}

struct Footer(ArrowReaderMetadata);

impl Table for Footer {
    fn examine(file: &InputFile) -> Result<Self> {
        let footer = match &file.place {
            Place::Local(path) => ArrowReaderMetadata::load(
                &File::open(path).map_err(|error| file.failure(&error))?,
                ArrowReaderOptions::new(),
            ),
            Place::Object(..) => {
                ArrowReaderMetadata::load(&Remote { file: file.clone(), fetched: vec![] }, ArrowReaderOptions::new())
            }
        };
        footer.map(Self).map_err(|error| file.flaw(format!("it is not a whole Parquet file ({error})")))
    }

    fn schema(&self) -> &SchemaRef {
        self.0.schema()
    }

    fn has_huge_integers(&self) -> bool {
        let mut chunks = self.0.metadata().row_groups().iter().flat_map(|group| group.columns());
        chunks.any(|chunk| {
            let is_unsigned = matches!(chunk.column_descr().logical_type_ref(), Some(LogicalType::Integer(int)) if !int.is_signed && int.bit_width == 64);
            // The statistic has the same bits as the unsigned value.
            is_unsigned && !matches!(chunk.statistics(), Some(Statistics::Int64(range)) if range.max_opt().is_none_or(|&max| max >= 0))
        })
    }

    fn parts(&self) -> Vec<u64> {
        let groups = self.0.metadata().row_groups().iter();
        groups.scan(0, |rows, group| Some(std::mem::replace(rows, *rows + group.num_rows() as u64))).collect()
    }

    fn read(
        &self,
        file: &InputFile,
        part: usize,
        columns: Vec<usize>,
        batch_rows: usize,
        progress: &Arc<AtomicU64>,
    ) -> Result<Batches> {
        let (group, mask) =
            (self.0.metadata().row_group(part), ProjectionMask::roots(self.0.parquet_schema(), columns));
        let chunks = group
            .columns()
            .iter()
            .enumerate()
            .filter(|(leaf, _)| mask.leaf_included(*leaf))
            .map(|(_, chunk)| chunk.byte_range());
        let ranges: Vec<Range<u64>> =
            chunks.map(|(start, length)| start..start + length).filter(|range| !range.is_empty()).collect();
        let row_bytes = (group.total_byte_size() / group.num_rows().max(1)).max(1) as usize;
        let batch_rows = batch_rows.min(Batch::BYTES / row_bytes).max(1);
        progress.fetch_add(group.compressed_size() as u64, Relaxed);
        let batches = match &file.place {
            Place::Local(path) => {
                self.decode(File::open(path).map_err(|error| file.failure(&error))?, part, mask, batch_rows)
            }
            Place::Object(bucket, object) => {
                let fetched = ranges
                    .iter()
                    .map(|range| range.start)
                    .zip(bucket.read(object, &ranges).map_err(|error| file.failure(&error))?);
                self.decode(Remote { file: file.clone(), fetched: fetched.collect() }, part, mask, batch_rows)
            }
        };
        batches.map_err(|error| file.flaw(error))
    }
}

impl Footer {
    fn decode(
        &self,
        bytes: impl ChunkReader + 'static,
        group: usize,
        mask: ProjectionMask,
        batch_rows: usize,
    ) -> ParquetResult<Batches> {
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes, self.0.clone());
        Ok(Box::new(builder.with_row_groups(vec![group]).with_projection(mask).with_batch_size(batch_rows).build()?))
    }
}

/// An object, with the column chunks that are wanted fetched whole, since a request for each page would be slow.
struct Remote {
    file: InputFile,
    fetched: Vec<(u64, Bytes)>,
}

impl Remote {
    /// At least `length` bytes from `start`, unless the file ends first.
    fn bytes_from(&self, start: u64, length: u64) -> ParquetResult<Bytes> {
        let held = self.fetched.iter().find(|(first, bytes)| (*first..first + bytes.len() as u64).contains(&start));
        match (held, &self.file.place) {
            (Some((first, bytes)), _) => Ok(bytes.slice((start - first) as usize..)),
            (None, Place::Object(bucket, object)) => Ok(bucket
                .read(object, std::slice::from_ref(&(start..self.file.bytes.min(start + length))))?
                .concat()
                .into()),
            (None, Place::Local(..)) => Ok(Bytes::new()),
        }
    }
}

impl Length for Remote {
    fn len(&self) -> u64 {
        self.file.bytes
    }
}

impl ChunkReader for Remote {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, start: u64) -> ParquetResult<Self::T> {
        self.bytes_from(start, 64 << 10).map(Buf::reader)
    }

    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        let bytes = Some(self.bytes_from(start, length as u64)?).filter(|bytes| bytes.len() >= length);
        bytes
            .map(|bytes| bytes.slice(..length))
            .ok_or_else(|| ParquetError::EOF("a page passes its column's end".into()))
    }
}

pub fn bind_write(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = write::settings(binder, &["codec"])?;
    let codecs = [
        ("snappy", Compression::SNAPPY),
        ("zstd", Compression::ZSTD(Default::default())),
        ("gzip", Compression::GZIP(Default::default())),
        ("lz4", Compression::LZ4_RAW),
        ("none", Compression::UNCOMPRESSED),
    ];
    let codec = settings.read("codec", |node| node.choice("codec", &codecs))?.unwrap_or(Compression::SNAPPY);
    let start = move |schema: &Schema, output: Output| {
        let (schema, properties) =
            (foreign::schema_of(schema), WriterProperties::builder().set_compression(codec).set_coerce_types(true));
        let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
        let writer = ArrowWriter::try_new_with_options(output.clone(), schema.clone(), options)
            .and_then(ArrowWriter::into_serialized_writer);
        let (file, groups) = writer.map_err(|error| output.failure(error))?;
        Ok(Box::new(RowGroups { file: Mutex::new(file), groups, schema, output }) as Box<dyn Encoder>)
    };
    write::bind(
        binder,
        settings,
        Encoding { start: Box::new(start), block_bytes: ROW_GROUP_BYTES, settling: Settling::Types },
    )
}

struct RowGroups {
    file: Mutex<SerializedFileWriter<Output>>,
    groups: ArrowRowGroupWriterFactory,
    schema: SchemaRef,
    output: Output,
}

impl RowGroups {
    fn write_group(&self, batches: &[Batch]) -> ParquetResult<()> {
        let mut writers = self.groups.create_column_writers(0)?;
        for batch in batches {
            let fields =
                self.schema.fields().iter().zip(&batch.columns).map(|(field, column)| compute_leaves(field, column));
            let leaves = fields.collect::<ParquetResult<Vec<_>>>()?;
            writers.iter_mut().zip(leaves.iter().flatten()).try_for_each(|(writer, leaf)| writer.write(leaf))?;
        }
        let chunks = writers.into_iter().map(|writer| writer.close()).collect::<ParquetResult<Vec<_>>>()?;
        let mut file = sync::lock(&self.file);
        let mut group = file.next_row_group()?;
        chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
        group.close().map(drop)
    }
}

impl Encoder for RowGroups {
    fn write(&self, batches: &[Batch]) -> Result<()> {
        self.write_group(batches).map_err(|error| self.output.failure(error))
    }

    fn finish(&self) -> Result<()> {
        sync::lock(&self.file).finish().map(drop).map_err(|error| self.output.failure(error))
    }
}
