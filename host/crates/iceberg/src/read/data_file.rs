//! Reads a Parquet file as a table's schema sees it today.
//!
//! A column is found by its id, at every depth, so it may have been renamed, moved or widened since the file was written.
//! One that the file lacks has its partition's value, or its default, or null. A file with no ids gets them from the table's
//! name mapping.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field as ArrowField};
use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::{Batch, Type, Value, column, convert_column, foreign};
use cofferdam_engine::operator::ColumnRange;
use cofferdam_files::parquet::Footer;
use cofferdam_files::read::tables::{Batches, Table as _, guarded};
use cofferdam_files::storage::InputFile;
use iceberg::spec::{MappedField, NameMapping, NestedField, NestedFieldRef, Type as IcebergType};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;

use crate::files::TableFiles;
use crate::types;

pub struct DataFile {
    files: Arc<TableFiles>,
    path: String,
    pub file: InputFile,
    pub footer: Footer,
    roots: Vec<Stored>,
    /// The values that its partition gives to columns, by id.
    pub constants: HashMap<i32, Value>,
}

/// A field of the file. The children of a list are its element, and those of a map its key and its value.
struct Stored {
    id: Option<i32>,
    children: Vec<Stored>,
}

impl Stored {
    /// `mappings` are those of the field and its siblings, and `name` is what they call it.
    fn of(field: &ArrowField, name: &str, mappings: &[&MappedField]) -> Self {
        let mapping = mappings.iter().find(|mapping| mapping.names().iter().any(|known| known == name));
        let inner: Vec<&MappedField> = mapping.iter().flat_map(|mapping| mapping.fields()).map(Arc::as_ref).collect();
        let children = match field.data_type() {
            DataType::Struct(fields) => fields.iter().map(|child| Self::of(child, child.name(), &inner)).collect(),
            DataType::List(element) => vec![Self::of(element, "element", &inner)],
            DataType::Map(entry, _) if let DataType::Struct(pair) = entry.data_type() => {
                pair.iter().zip(["key", "value"]).map(|(child, name)| Self::of(child, name, &inner)).collect()
            }
            _ => Vec::new(),
        };
        Self { id: id_of(field).or_else(|| mapping?.field_id()), children }
    }
}

fn id_of(field: &ArrowField) -> Option<i32> {
    field.metadata().get(PARQUET_FIELD_ID_META_KEY)?.parse().ok()
}

impl DataFile {
    pub fn open(files: &Arc<TableFiles>, path: &str, mapping: Option<&NameMapping>) -> Result<Self> {
        let file = files.open(path)?;
        let footer = guarded(&file, || Footer::without_arrow_schema(&file))?;
        let fields = footer.schema().fields();
        let has_ids = fields.iter().any(|field| id_of(field).is_some());
        if !has_ids && mapping.is_none() {
            return Err(file.fault("its columns have no ids, and the table has no `schema.name-mapping.default`"));
        }
        let mappings: Vec<_> = mapping.filter(|_| !has_ids).iter().flat_map(|mapping| mapping.fields()).collect();
        let roots = fields.iter().map(|field| Stored::of(field, field.name(), &mappings)).collect();
        Ok(Self { files: files.clone(), path: path.to_owned(), file, footer, roots, constants: HashMap::new() })
    }

    /// Where the file has a top-level column.
    pub fn position(&self, column: &NestedField) -> Option<usize> {
        self.roots.iter().position(|root| root.id == Some(column.id))
    }

    /// What the footer says of a column's values in a row group.
    pub fn range(&self, group: usize, column: &NestedField) -> Option<ColumnRange> {
        let ty = types::type_of(column.field_type.as_primitive_type()?);
        self.footer.ranges(self.position(column)?, &ty, group..group + 1)?.pop()
    }

    /// Starts on a row group, of which only `columns` are decoded.
    pub fn start(&self, group: usize, columns: &[NestedFieldRef], batch_rows: usize) -> Result<RowGroup> {
        let mut roots: Vec<usize> = columns.iter().filter_map(|column| self.position(column)).collect();
        roots.sort_unstable();
        roots.dedup();
        // Slow steps can keep a file open for longer than its credentials last.
        let file = self.files.reopen(&self.path, &self.file)?;
        let batches = guarded(&file, || self.footer.read(&file, group, roots.clone(), batch_rows, &Arc::default()))?;
        Ok(RowGroup { roots, batches })
    }

    pub fn next(&self, group: &mut RowGroup) -> Result<Option<RecordBatch>> {
        guarded(&self.file, || group.batches.next().transpose())
    }

    /// One of the columns that `group` was started with, from a batch of it.
    pub fn column(&self, group: &RowGroup, batch: &RecordBatch, column: &NestedField) -> Result<ArrayRef> {
        let ty = types::field_of(column)?.ty;
        let found = self.position(column).and_then(|root| Some((root, group.roots.binary_search(&root).ok()?)));
        let values = match found {
            Some((root, decoded)) => self.evolve(batch.column(decoded), &self.roots[root], column, &ty),
            None if column.required && column.initial_default.is_none() && !self.constants.contains_key(&column.id) => {
                Err(Error::failed("the table requires it, and the file lacks it"))
            }
            None => self.absent(column, &ty, batch.num_rows()),
        };
        values.map_err(|error| self.file.fault(format!("in the column `{}`, {}", column.name, error.message())))
    }

    /// Calls `visit` with `columns` of all of the file's rows, a batch at a time.
    pub fn for_each(&self, columns: &[NestedFieldRef], mut visit: impl FnMut(Batch) -> Result<()>) -> Result<()> {
        for group in 0..self.footer.row_groups().len() {
            let mut group = self.start(group, columns, Batch::ROWS)?;
            while let Some(batch) = self.next(&mut group)? {
                let values = columns.iter().map(|column| self.column(&group, &batch, column));
                visit(Batch::new(values.collect::<Result<_>>()?, batch.num_rows()))?;
            }
        }
        Ok(())
    }

    fn absent(&self, column: &NestedField, ty: &Type, rows: usize) -> Result<ArrayRef> {
        let value = match self.constants.get(&column.id) {
            Some(value) => value.clone(),
            None => types::constant(column.initial_default.as_ref(), column)?,
        };
        types::repeated(value, ty, rows)
    }

    /// `ty` is what holds `column`.
    fn evolve(&self, values: &ArrayRef, stored: &Stored, column: &NestedField, ty: &Type) -> Result<ArrayRef> {
        let nulls = values.nulls().cloned();
        match (values.data_type(), &*column.field_type, ty, &stored.children[..]) {
            (DataType::Struct(_), IcebergType::Struct(record), Type::Struct(fields), children) => {
                let mut evolved = Vec::new();
                for (child, field) in record.fields().iter().zip(fields.iter()) {
                    let child_values = match children.iter().position(|own| own.id == Some(child.id)) {
                        Some(own) => self.evolve(values.as_struct().column(own), &children[own], child, &field.ty)?,
                        None => self.absent(child, &field.ty, values.len())?,
                    };
                    evolved.push((field.name.as_str(), child_values));
                }
                Ok(column::record(evolved, values.len(), nulls)?)
            }
            (DataType::List(_), IcebergType::List(list), Type::List(item_type), [item]) => {
                let lists = values.as_list::<i32>();
                let items = self.evolve(lists.values(), item, &list.element_field, item_type)?;
                Ok(column::list(lists.offsets().clone(), items, nulls)?)
            }
            (DataType::Map(..), IcebergType::Map(map), Type::Map(key_type, value_type), [key, value]) => {
                let maps = values.as_map();
                let keys = self.evolve(maps.keys(), key, &map.key_field, key_type)?;
                let values = self.evolve(maps.values(), value, &map.value_field, value_type)?;
                Ok(column::map(maps.offsets().clone(), keys, values, nulls)?)
            }
            (_, IcebergType::Primitive(_), _, []) => widen(values, ty),
            (own, wanted, ..) => Err(Error::failed(format!("the file has {own} where the table has {wanted}"))),
        }
    }
}

/// Allows only the changes of type that Iceberg does.
fn widen(values: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    let own = foreign::type_of(&ArrowField::new("", values.data_type().clone(), true), false)?;
    match (&own, ty) {
        _ if own == *ty => foreign::adopt(values, ty),
        // These are a UUID, or text that was written without saying so.
        (Type::Bytes, Type::String) => foreign::adopt(values, ty),
        (Type::Int32, Type::Int64) | (Type::Float32, Type::Float64) | (Type::Date, Type::Timestamp) => {
            match convert_column(&foreign::adopt(values, &own)?, ty)? {
                (widened, errors) if errors.is_empty() => Ok(widened),
                (_, errors) => Err(Error::failed(&errors[0].1)),
            }
        }
        _ if *values.data_type() == DataType::Null => foreign::adopt(values, ty),
        _ => Err(Error::failed(format!("the file has {own} where the table has {ty}"))),
    }
}

/// A row group that is being read.
pub struct RowGroup {
    /// The file's top-level columns that are decoded, in order.
    roots: Vec<usize>,
    batches: Batches,
}
