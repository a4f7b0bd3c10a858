//! What a manifest says of a data file's columns, by which readers skip the file. It comes from the file's footer.

use std::collections::HashMap;

use iceberg::spec::{DataContentType, DataFileBuilder, DataFileFormat, Datum, PrimitiveType};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::statistics::Statistics;

use super::layout::Layout;

/// The file's entry, but for its path, size and partition.
pub fn of(footer: &ParquetMetaData, layout: &Layout) -> DataFileBuilder {
    let mut sizes = HashMap::new();
    let mut values = HashMap::new();
    let mut nulls = HashMap::new();
    let mut lower = HashMap::new();
    let mut upper = HashMap::new();
    for (position, leaf) in footer.file_metadata().schema_descr().columns().iter().enumerate() {
        let id = leaf.self_type().get_basic_info().id();
        let chunks: Vec<_> = footer.row_groups().iter().map(|group| group.column(position)).collect();
        sizes.insert(id, chunks.iter().map(|chunk| chunk.compressed_size() as u64).sum());
        let mode = mode_of(layout, id);
        // The counts of a leaf in a list or a map mix up its nulls with its parents'.
        if mode == "none" || leaf.max_rep_level() > 0 {
            continue;
        }
        values.insert(id, chunks.iter().map(|chunk| chunk.num_values() as u64).sum());
        if let Some(count) = chunks.iter().map(|chunk| null_count(chunk)).sum::<Option<u64>>() {
            nulls.insert(id, count);
        }
        let ty = layout.schema.field_by_id(id).and_then(|column| column.field_type.as_primitive_type());
        if let Some((least, greatest)) = ty.filter(|_| mode != "counts").and_then(|ty| bounds(&chunks, ty)) {
            lower.insert(id, least);
            upper.insert(id, greatest);
        }
    }
    let starts = footer.row_groups().iter().map(|group| group.column(0).byte_range().0 as i64);
    let mut entry = DataFileBuilder::default();
    entry
        .content(DataContentType::Data)
        .file_format(DataFileFormat::Parquet)
        .record_count(footer.file_metadata().num_rows() as u64)
        .split_offsets(Some(starts.collect()))
        .column_sizes(sizes)
        .value_counts(values)
        .null_value_counts(nulls)
        .lower_bounds(lower)
        .upper_bounds(upper);
    entry
}

/// A table may keep a column's values out of its metadata.
fn mode_of(layout: &Layout, id: i32) -> String {
    let name = layout.schema.name_by_field_id(id).unwrap_or_default();
    let own = layout.property(&format!("write.metadata.metrics.column.{name}"));
    own.or(layout.property("write.metadata.metrics.default")).unwrap_or_default().to_ascii_lowercase()
}

fn null_count(chunk: &ColumnChunkMetaData) -> Option<u64> {
    chunk.statistics()?.null_count_opt()
}

/// None unless they hold for every row group. Parquet cuts a long text short in a way that keeps it a bound.
fn bounds(chunks: &[&ColumnChunkMetaData], ty: &PrimitiveType) -> Option<(Datum, Datum)> {
    let mut bounds: Option<(Datum, Datum)> = None;
    for chunk in chunks.iter().filter(|chunk| null_count(chunk) != Some(chunk.num_values() as u64)) {
        let statistics = chunk.statistics()?;
        let least = datum(statistics.min_bytes_opt()?, statistics, ty)?;
        let greatest = datum(statistics.max_bytes_opt()?, statistics, ty)?;
        bounds = Some(match bounds {
            Some((lower, upper)) => {
                (if least < lower { least } else { lower }, if greatest > upper { greatest } else { upper })
            }
            None => (least, greatest),
        });
    }
    bounds
}

/// Parquet and Iceberg spell a bound alike, but for a decimal that Parquet stores as an integer.
fn datum(bytes: &[u8], statistics: &Statistics, ty: &PrimitiveType) -> Option<Datum> {
    let mut bytes = bytes.to_vec();
    match (ty, statistics) {
        (PrimitiveType::Decimal { .. }, Statistics::Int32(_) | Statistics::Int64(_)) => bytes.reverse(),
        (PrimitiveType::Fixed(length), _) if bytes.len() as u64 != *length => return None,
        _ => {}
    }
    Datum::try_from_bytes(&bytes, ty.clone()).ok().filter(|datum| !datum.is_nan())
}
