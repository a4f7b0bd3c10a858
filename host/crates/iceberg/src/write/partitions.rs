//! Computes each row's partition, as columns of our own types, so that the engine's keys can group and sort by them.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Decimal128Type, Int32Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef, new_null_array};
use cofferdam_data::base::{Error, Result, time};
use cofferdam_data::row::{ConversionErrors, Type, column};
use iceberg::spec::{NestedFieldRef, PartitionSpec, PrimitiveType, Schema, Struct, Transform};

use super::stored;
use crate::{library, types};

pub struct Partitioner(Vec<PartitionField>);

struct PartitionField {
    /// The position of the top-level column, and the way from there to the source.
    position: usize,
    path: Vec<NestedFieldRef>,
    transform: Transform,
    result: PrimitiveType,
}

impl Partitioner {
    pub fn new(schema: &Schema, spec: &PartitionSpec) -> Result<Self> {
        let columns = schema.as_struct().fields();
        let mut fields = Vec::new();
        for field in spec.fields() {
            let unsupported = || {
                Error::invalid(format!("the partition field `{}` ({}) is not supported", field.name, field.transform))
            };
            if matches!(field.transform, Transform::Unknown | Transform::Bucket(0) | Transform::Truncate(0)) {
                return Err(unsupported());
            }
            let path = types::path_to(columns, field.source_id).ok_or_else(unsupported)?;
            let result = field.transform.result_type(&path[path.len() - 1].field_type).map_err(|_| unsupported())?;
            fields.push(PartitionField {
                position: columns.iter().position(|column| column.id == path[0].id).unwrap_or_default(),
                path,
                transform: field.transform,
                result: result.as_primitive_type().ok_or_else(unsupported)?.clone(),
            });
        }
        Ok(Self(fields))
    }

    pub fn width(&self) -> usize {
        self.0.len()
    }

    /// A column for each partition field, from the table's `columns`. A row that has no partition is added to `errors`.
    pub fn keys(&self, columns: &[ArrayRef], errors: &mut ConversionErrors) -> Result<Vec<ArrayRef>> {
        let mut keys = Vec::new();
        for field in &self.0 {
            let source = types::descend(columns[field.position].clone(), &field.path)?;
            let key = field.apply(&source)?;
            if field.transform != Transform::Void && key.null_count() > source.null_count() {
                let lost = (0..key.len()).filter(|&row| key.is_null(row) && source.is_valid(row));
                let reason = format!("field `{}`: it is out of the range of `{}`", field.path[0].name, field.transform);
                errors.extend(lost.map(|row| (row as u32, reason.clone())));
            }
            keys.push(key);
        }
        Ok(keys)
    }

    /// The partition of a row of `keys`, as a manifest holds it.
    pub fn partition(&self, keys: &[ArrayRef], row: usize) -> Struct {
        let values = self.0.iter().zip(keys);
        values.map(|(field, key)| types::literal_of(&column::value_at(key, row), &field.result)).collect()
    }
}

impl PartitionField {
    fn apply(&self, source: &ArrayRef) -> Result<ArrayRef> {
        match self.transform {
            Transform::Identity => Ok(source.clone()),
            Transform::Void => Ok(new_null_array(&Type::Int32.to_arrow(), source.len())),
            // The library puts the last second of a day before 1970 into the next day.
            Transform::Day if let Some(times) = source.as_primitive_opt::<TimestampMicrosecondType>() => {
                Ok(Arc::new(times.unary::<_, Date32Type>(|micros| micros.div_euclid(time::DAY) as i32)))
            }
            // The library wraps round to the greatest numbers, and a filter would then skip the row's file.
            Transform::Truncate(width) if let Some(numbers) = source.as_primitive_opt::<Int64Type>() => {
                Ok(Arc::new(numbers.unary_opt::<_, Int64Type>(|number| truncate(number, width))))
            }
            Transform::Truncate(width) if let Some(numbers) = source.as_primitive_opt::<Int32Type>() => Ok(Arc::new(
                numbers.unary_opt::<_, Int32Type>(|number| truncate(number.into(), width)?.try_into().ok()),
            )),
            // A hash is of the value as it is stored, such as a UUID's sixteen bytes.
            Transform::Bucket(_) => {
                library::transform(self.transform, &stored::values(source, &self.path[self.path.len() - 1])?)
            }
            _ => {
                let key = library::transform(self.transform, source)?;
                // The library forgets a decimal's scale.
                Ok(match key.as_primitive_opt::<Decimal128Type>() {
                    Some(decimals) => Arc::new(decimals.clone().with_data_type(source.data_type().clone())),
                    None => key,
                })
            }
        }
    }
}

fn truncate(number: i64, width: u32) -> Option<i64> {
    number.checked_sub(number.rem_euclid(width.into()))
}
