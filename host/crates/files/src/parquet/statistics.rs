//! What a Parquet file's footer says of the values in each row group.

use std::ops::Range;

use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use cofferdam_data::row::{Type, column, foreign};
use cofferdam_engine::operator::ColumnRange;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::basic::{SortOrder, Type as PhysicalType};
use parquet::file::metadata::ColumnChunkMetaData;

/// For each of `groups`, the range of the field at `position`, whose type is `ty`. None if that has no statistics.
pub fn ranges(
    footer: &ArrowReaderMetadata,
    position: usize,
    ty: &Type,
    groups: Range<usize>,
) -> Option<Vec<ColumnRange>> {
    let field = footer.schema().field(position);
    let converter = StatisticsConverter::try_new(field.name(), footer.schema(), footer.parquet_schema()).ok()?;
    let leaf = converter.parquet_column_index().filter(|_| !field.data_type().is_nested())?;
    let groups = &footer.metadata().row_groups()[groups];
    // A float's bounds leave out NaN. Text that was made from another type need not keep its order.
    let is_ordered = match ty {
        Type::String => *field.data_type() == DataType::Utf8,
        _ => matches!(ty, Type::Bool | Type::Int32 | Type::Int64 | Type::Decimal { .. } | Type::Date | Type::Timestamp),
    };
    let adopted = |bounds: Option<ArrayRef>| Some(foreign::adopt_each(&bounds.filter(|_| is_ordered)?, ty).ok()?.0);
    let least = adopted(converter.row_group_mins(groups).ok());
    let greatest = adopted(converter.row_group_maxes(groups).ok());
    let ranges = groups.iter().enumerate().map(|(index, group)| {
        let chunk = group.column(leaf);
        let bound = |bounds: &Option<ArrayRef>| {
            let bounds = bounds.as_ref().filter(|bounds| bounds.is_valid(index) && has_sound_bounds(chunk))?;
            Some(column::value_at(bounds, index))
        };
        let is_required = chunk.column_descr().max_def_level() == 0;
        let nulls = chunk.statistics().and_then(|statistics| statistics.null_count_opt());
        ColumnRange {
            least: bound(&least),
            greatest: bound(&greatest),
            may_have_nulls: !is_required && nulls != Some(0),
            may_have_values: nulls != Some(group.num_rows().unsigned_abs()),
        }
    });
    Some(ranges.collect())
}

/// Old writers compared all values as signed numbers or signed bytes, which is right only for signed integers.
fn has_sound_bounds(chunk: &ColumnChunkMetaData) -> bool {
    let is_integer = matches!(chunk.column_type(), PhysicalType::INT32 | PhysicalType::INT64);
    let is_signed = is_integer && chunk.column_descr().sort_order() == SortOrder::SIGNED;
    is_signed
        || chunk.column_type() != PhysicalType::INT96
            && chunk.statistics().is_some_and(|statistics| !statistics.is_min_max_deprecated())
}
