//! `ReadFromParquet`: each row group is a part that one thread decodes, with only the columns that are used.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow_schema::SchemaRef;
use cofferdam_data::base::{Result, sync};
use cofferdam_data::row::{Batch, Type};
use cofferdam_engine::operator::ColumnRange;
use cofferdam_engine::registry::TransformType;
use cofferdam_engine::transforms::{Binder, Outputs};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::LogicalType;
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{FileMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::reader::ChunkReader;
use parquet::file::statistics::Statistics;

use super::remote::Remote;
use super::sizes::{self, LimitedPages};
use super::{statistics, types};
use crate::read::tables::{self, Batches, Table};
use crate::storage::{InputFile, Place, Storage};

pub const READ_FROM_PARQUET: TransformType =
    TransformType { name: "ReadFromParquet", keys: &[crate::read::KEYS, &Storage::KEYS], bind: bind_read };

fn bind_read(binder: &mut Binder<'_>) -> Result<Outputs> {
    tables::bind::<Footer>(binder)
}

pub struct Footer {
    metadata: ArrowReaderMetadata,
    schema: SchemaRef,
}

impl Table for Footer {
    fn examine(file: &InputFile) -> Result<Self> {
        Self::load(file, ArrowReaderOptions::new())
    }

    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn has_huge_integers(&self) -> bool {
        let mut chunks = self.row_groups().iter().flat_map(|group| group.columns());
        chunks.any(|chunk| {
            let Some(LogicalType::Integer(int)) = chunk.column_descr().logical_type_ref() else { return false };
            // The statistic has the same bits as the unsigned value.
            let is_small = match chunk.statistics() {
                Some(Statistics::Int64(range)) => range.max_opt().is_none_or(|&max| max >= 0),
                _ => false,
            };
            !int.is_signed && int.bit_width == 64 && !is_small
        })
    }

    fn parts(&self) -> Vec<u64> {
        let groups = self.row_groups().iter();
        groups.scan(0, |rows, group| Some(std::mem::replace(rows, *rows + group.num_rows() as u64))).collect()
    }

    fn rows(&self) -> Option<u64> {
        Some(self.row_groups().iter().fold(0, |rows, group| rows.saturating_add(group.num_rows().unsigned_abs())))
    }

    fn ranges(&self, position: usize, ty: &Type, parts: Range<usize>) -> Option<Vec<ColumnRange>> {
        // The `parquet` crate panics on some damaged statistics, and the rows can be read without them.
        sync::catch_panic(|| Ok(statistics::ranges(&self.metadata, position, ty, parts))).ok()?
    }

    fn read(
        &self,
        file: &InputFile,
        part: usize,
        columns: Vec<usize>,
        batch_rows: usize,
        progress: &Arc<AtomicU64>,
    ) -> Result<Batches> {
        let group = &self.row_groups()[part];
        let mask = ProjectionMask::roots(self.metadata.parquet_schema(), columns);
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
        let mut batches = batches.map_err(|error| file.fault(error.to_string().trim_start_matches("External: ")))?;
        let file = file.clone();
        let mut rows_left = group.num_rows();
        Ok(Box::new(std::iter::from_fn(move || match batches.next() {
            Some(Ok(batch)) => {
                rows_left -= batch.num_rows() as i64;
                Some(Ok(batch))
            }
            Some(Err(error)) => Some(Err(file.fault(error))),
            None if rows_left > 0 => Some(Err(file.fault("it is damaged: a row group has fewer rows than it says"))),
            None => None,
        })))
    }
}

/// Some writers leave the footer's total of rows at 0, and the `parquet` crate would read no more at once than that.
fn counting_row_groups(footer: ArrowReaderMetadata) -> ParquetResult<ArrowReaderMetadata> {
    let stated = footer.metadata().file_metadata();
    let groups = footer.metadata().row_groups();
    let rows = groups.iter().fold(0i64, |rows, group| rows.saturating_add(group.num_rows().max(1)));
    if stated.num_rows() >= rows {
        return Ok(footer);
    }
    let counted = FileMetaData::new(
        stated.version(),
        rows,
        stated.created_by().map(str::to_owned),
        stated.key_value_metadata().cloned(),
        stated.schema_descr_ptr(),
        stated.column_orders().cloned(),
    );
    ArrowReaderMetadata::try_new(Arc::new(ParquetMetaData::new(counted, groups.to_vec())), ArrowReaderOptions::new())
}

impl Footer {
    /// Takes the types and the fields' ids from Parquet's own schema, and not from one that an Arrow program added.
    pub fn without_arrow_schema(file: &InputFile) -> Result<Self> {
        Self::load(file, ArrowReaderOptions::new().with_skip_arrow_metadata(true))
    }

    fn load(file: &InputFile, options: ArrowReaderOptions) -> Result<Self> {
        let footer = match &file.place {
            Place::Local(path) => {
                ArrowReaderMetadata::load(&File::open(path).map_err(|error| file.failure(&error))?, options)
            }
            Place::Object(..) => ArrowReaderMetadata::load(&Remote { file: file.clone(), fetched: vec![] }, options),
        };
        let metadata = footer
            .and_then(counting_row_groups)
            .and_then(types::for_decoding)
            .map_err(|error| file.fault(format!("it is not a whole Parquet file ({error})")))?;
        Ok(Self { schema: types::as_meant(&metadata), metadata })
    }

    pub fn row_groups(&self) -> &[RowGroupMetaData] {
        self.metadata.metadata().row_groups()
    }

    fn decode(
        &self,
        bytes: impl ChunkReader + 'static,
        group: usize,
        mask: ProjectionMask,
        batch_rows: usize,
    ) -> ParquetResult<ParquetRecordBatchReader> {
        let chunks = self.row_groups()[group].columns().iter().enumerate();
        let chunks: Vec<_> = chunks.filter(|(leaf, _)| mask.leaf_included(*leaf)).map(|(_, chunk)| chunk).collect();
        let pages = LimitedPages(Arc::new(bytes));
        let batch_rows = sizes::safe_rows(&pages, &chunks, batch_rows)?;
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(pages, self.metadata.clone());
        builder.with_row_groups(vec![group]).with_projection(mask).with_batch_size(batch_rows).build()
    }
}
