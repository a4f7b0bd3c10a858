//! Where the Arrow types that the `parquet` crate picks would lose some of what a file says.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::{ConvertedType, LogicalType, Type as PhysicalType};
use parquet::errors::Result;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

/// Asks for INT96 in microseconds, since nanoseconds wrap around outside the years 1677 to 2262. Asks for text as it is
/// kept here, which spares a copy.
pub fn for_decoding(footer: ArrowReaderMetadata) -> Result<ArrowReaderMetadata> {
    let schema = rewrite(&footer, |field, leaf| match leaf.physical_type() {
        PhysicalType::INT96 => field.with_data_type(DataType::Timestamp(TimeUnit::Microsecond, None)),
        _ if *field.data_type() == DataType::Utf8View => field.with_data_type(DataType::Utf8),
        _ => field,
    });
    if schema.fields() == footer.schema().fields() {
        return Ok(footer);
    }
    ArrowReaderMetadata::try_new(footer.metadata().clone(), ArrowReaderOptions::new().with_schema(schema))
}

/// The schema with UUIDs and enums as text. They are decoded as bytes.
pub fn as_meant(footer: &ArrowReaderMetadata) -> SchemaRef {
    rewrite(footer, |field, leaf| {
        let is_text = match field.data_type() {
            DataType::FixedSizeBinary(16) => leaf.logical_type_ref() == Some(&LogicalType::Uuid),
            DataType::Binary => leaf.converted_type() == ConvertedType::ENUM,
            _ => false,
        };
        if is_text { field.with_data_type(DataType::Utf8) } else { field }
    })
}

type Change = fn(Field, &ColumnDescriptor) -> Field;

/// Changes each leaf. Views of lists and dictionaries, which only the writer's own Arrow schema asks for, become plain.
fn rewrite(footer: &ArrowReaderMetadata, change: Change) -> SchemaRef {
    let mut leaves = footer.parquet_schema().columns().iter();
    let fields = footer.schema().fields().iter().map(|field| rewrite_field(field, &mut leaves, change));
    Arc::new(Schema::new(Vec::from_iter(fields)))
}

fn rewrite_field(field: &Field, leaves: &mut std::slice::Iter<'_, ColumnDescPtr>, change: Change) -> FieldRef {
    use DataType::*;
    let mut inner = |field: &FieldRef| rewrite_field(field, leaves, change);
    let nested = match field.data_type() {
        List(item) | ListView(item) => List(inner(item)),
        LargeList(item) | LargeListView(item) => LargeList(inner(item)),
        FixedSizeList(item, length) => FixedSizeList(inner(item), *length),
        Map(entries, is_sorted) => Map(inner(entries), *is_sorted),
        Struct(fields) => Struct(fields.iter().map(inner).collect()),
        Dictionary(_, values) => return inner(&Arc::new(field.clone().with_data_type((**values).clone()))),
        _ => return Arc::new(leaves.next().map_or_else(|| field.clone(), |leaf| change(field.clone(), leaf))),
    };
    Arc::new(field.clone().with_data_type(nested))
}
