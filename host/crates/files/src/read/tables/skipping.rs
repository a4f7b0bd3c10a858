//! What is known of a table's rows before they are read, from its files' statistics and from their folders. That lets a
//! reader skip the parts that have no row which the pipeline wants, and guess how many rows it has.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use cofferdam_data::row::{Field, Schema, Type, Value};
use cofferdam_engine::operator::{ColumnEstimate, ColumnRange, Estimate, Predicate};

use super::{Table, Tables, Types};
use crate::storage::InputFile;

/// An estimate looks at no more files and fields than these, since every job that reads the table pays for it.
const SAMPLED_FILES: usize = 32;
const SAMPLED_FIELDS: usize = 256;

/// One file, as its reader gives it.
pub struct Known<'a, T> {
    pub tables: &'a Tables<T>,
    pub types: &'a Types,
    pub schema: &'a Schema,
    pub file: usize,
}

impl<T: Table> Known<'_, T> {
    /// Whether a part has no row that is `wanted`, and none that `schema` could refuse.
    pub fn rules_out(&self, part: usize, wanted: &Predicate) -> bool {
        let range_of = |column: usize| self.ranges(self.schema.fields().get(column)?, part..part + 1)?.pop();
        let is_sure_to_fit = |(place, field): (usize, &Field)| {
            let converts = match self.types.own[self.file].get(&field.name) {
                Some((_, own)) => is_kept_as_it_is(own, &field.ty) && self.folder_value(field).is_some(),
                None => self.folder_value(field).is_some(),
            };
            converts && (!self.types.forbids_null(place) || range_of(place).is_some_and(|range| !range.may_have_nulls))
        };
        !wanted.may_hold(&range_of)
            && (!self.types.is_declared || self.schema.fields().iter().enumerate().all(is_sure_to_fit))
    }

    fn input(&self) -> &InputFile {
        &self.tables.0[self.file].0
    }

    /// What the file's folders give a field, which may be null. None if that does not fit it.
    fn folder_value(&self, field: &Field) -> Option<Value> {
        match self.input().partitions.get(&field.name) {
            Some(Some(text)) => Value::parse_in(text, &field.ty, self.types.unit).ok(),
            _ => Some(Value::Null),
        }
    }

    fn ranges(&self, field: &Field, parts: Range<usize>) -> Option<Vec<ColumnRange>> {
        let of_folder = self.folder_value(field)?;
        match self.types.own[self.file].get(&field.name) {
            None => Some(vec![ColumnRange::only(of_folder); parts.len()]),
            // The folder's value takes the place of the file's nulls.
            Some((position, own)) if of_folder.is_null() && is_kept_as_it_is(own, &field.ty) => {
                self.tables.0[self.file].1.ranges(*position, own, parts)
            }
            Some(_) => None,
        }
    }
}

fn is_kept_as_it_is(own: &Type, wanted: &Type) -> bool {
    own == wanted || (own, wanted) == (&Type::Int32, &Type::Int64)
}

pub fn estimate<T: Table>(tables: &Tables<T>, types: &Types, schema: &Schema) -> Estimate {
    let rows: f64 =
        tables.0.iter().map(|(file, table)| table.rows().map_or(file.guessed_rows(), |rows| rows as f64)).sum();
    let count = tables.0.len();
    let files = (0..count).step_by(count.div_ceil(SAMPLED_FILES).max(1)).chain(count.checked_sub(1));
    let is_countable = |ty: &Type| ty.is_integer() || *ty == Type::Date;
    let has_range =
        |field: &&Field| is_countable(&field.ty) || matches!(field.ty, Type::Decimal { .. } | Type::Timestamp);
    let mut columns = BTreeMap::new();
    for field in schema.fields().iter().filter(has_range).take(SAMPLED_FIELDS) {
        let ranges = files
            .clone()
            .filter_map(|file| Known { tables, types, schema, file }.ranges(field, 0..tables.0[file].1.parts().len()));
        let bounds = ranges.flatten().flat_map(|range| [range.least, range.greatest]).flatten();
        let numbers = bounds.filter_map(|bound| ColumnEstimate::number(&bound)).map(|number| (number, number));
        if let Some((least, greatest)) = numbers.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))) {
            let distinct = is_countable(&field.ty).then(|| rows.min(greatest - least + 1.0));
            columns.insert(field.name.clone(), ColumnEstimate { distinct, range: Some((least, greatest)) });
        }
    }
    Estimate { rows, columns: Arc::new(columns) }
}
