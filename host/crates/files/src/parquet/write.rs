//! `WriteToParquet`: row groups that threads encode in parallel.

use std::fs::File;
use std::sync::Mutex;

use arrow_schema::SchemaRef;
use cofferdam_data::base::{Result, sync};
use cofferdam_data::row::{Batch, Schema, foreign};
use cofferdam_engine::registry::TransformType;
use cofferdam_engine::transforms::{Binder, Outputs};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves};
use parquet::basic::Compression;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataReader, ParquetMetaDataWriter};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use rayon::prelude::*;

use crate::storage::Storage;
use crate::write::{self, Buffered, Encoder, Encoding, Output, Upfront};

pub const WRITE_TO_PARQUET: TransformType = TransformType {
    name: "WriteToParquet",
    keys: &[write::KEYS, &Storage::KEYS, &["codec", write::SCHEMA_KEY]],
    bind: bind_write,
};

const ROW_GROUP_BYTES: usize = 32 << 20;

fn bind_write(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings()?;
    let codecs = [
        ("snappy", Compression::SNAPPY),
        ("zstd", Compression::ZSTD(Default::default())),
        ("gzip", Compression::GZIP(Default::default())),
        ("lz4", Compression::LZ4_RAW),
        ("none", Compression::UNCOMPRESSED),
    ];
    let codec = settings.read("codec", |node| node.choice("codec", &codecs))?.unwrap_or(Compression::SNAPPY);
    let start = move |schema: &Schema, output: Output| {
        let schema = foreign::schema_of(schema);
        let properties = WriterProperties::builder().set_compression(codec).set_coerce_types(true);
        let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
        let writer = ArrowWriter::try_new_with_options(output.buffered(), schema.clone(), options)
            .and_then(ArrowWriter::into_serialized_writer);
        let (mut file, groups) = writer.map_err(|error| output.failure(error))?;
        file.flush().map_err(|error| output.failure(error))?;
        Ok(Box::new(RowGroups { file: Mutex::new(file), groups, schema, output }) as Box<dyn Encoder>)
    };
    write::bind(
        binder,
        settings,
        Encoding {
            start: Box::new(start),
            block_bytes: ROW_GROUP_BYTES,
            upfront: Upfront::Types,
            name_rule: None,
            extension: ".parquet",
        },
    )
}

struct RowGroups {
    file: Mutex<SerializedFileWriter<Buffered>>,
    groups: ArrowRowGroupWriterFactory,
    schema: SchemaRef,
    output: Output,
}

impl RowGroups {
    /// Tells the writer of the row groups that a file has, by copying them. They lose only their page indexes.
    fn write_again(&self, staged: &File, footer: &[u8]) -> ParquetResult<()> {
        let mut file = sync::lock(&self.file);
        let metadata = footer
            .split_last_chunk::<8>()
            .map(|(metadata, _)| ParquetMetaDataReader::decode_metadata(metadata))
            .transpose()?;
        for earlier in metadata.iter().flat_map(ParquetMetaData::row_groups) {
            let mut group = file.next_row_group()?;
            for column in earlier.columns() {
                let chunk = ColumnCloseResult {
                    bytes_written: column.compressed_size() as u64,
                    rows_written: earlier.num_rows() as u64,
                    metadata: column.clone(),
                    bloom_filter: None,
                    column_index: None,
                    offset_index: None,
                };
                group.append_column(staged, chunk)?;
            }
            group.close()?;
        }
        Ok(file.flush()?)
    }

    fn write_group(&self, batches: &[Batch]) -> ParquetResult<()> {
        let writers = self.groups.create_column_writers(0)?;
        let mut columns: Vec<Vec<_>> = writers.iter().map(|_| Vec::new()).collect();
        for batch in batches {
            let fields =
                self.schema.fields().iter().zip(&batch.columns).map(|(field, column)| compute_leaves(field, column));
            let leaves = fields.collect::<ParquetResult<Vec<_>>>()?;
            columns.iter_mut().zip(leaves.into_iter().flatten()).for_each(|(column, leaf)| column.push(leaf));
        }
        // A thread that has finished its part of the round takes some of the columns, where it would wait for them.
        let chunks = writers.into_par_iter().zip(columns).map(|(mut writer, leaves)| {
            for leaf in &leaves {
                writer.write(leaf)?;
            }
            writer.close()
        });
        let chunks = chunks.collect::<ParquetResult<Vec<_>>>()?;
        let mut file = sync::lock(&self.file);
        let mut group = file.next_row_group()?;
        for chunk in chunks {
            chunk.append_to_row_group(&mut group)?;
        }
        group.close()?;
        Ok(file.flush()?)
    }
}

impl Encoder for RowGroups {
    fn write(&self, batches: &[Batch]) -> Result<()> {
        self.write_group(batches).map_err(|error| self.output.failure(error))
    }

    /// The footer that the file would have if it ended here.
    fn bookmark(&self) -> Result<Vec<u8>> {
        let file = sync::lock(&self.file);
        let groups = file.flushed_row_groups().to_vec();
        let mut footer = Vec::new();
        if let Some(first) = groups.first() {
            let rows = groups.iter().map(|group| group.num_rows()).sum();
            let metadata =
                ParquetMetaData::new(FileMetaData::new(1, rows, None, None, first.schema_descr_ptr(), None), groups);
            ParquetMetaDataWriter::new(&mut footer, &metadata).finish().map_err(|error| self.output.failure(error))?;
        }
        Ok(footer)
    }

    fn resume(&mut self, staged: &File, bookmark: &[u8]) -> Result<()> {
        self.write_again(staged, bookmark).map_err(|error| self.output.failure(error))
    }

    fn finish(&self) -> Result<()> {
        sync::lock(&self.file).finish().map(drop).map_err(|error| self.output.failure(error))
    }
}
