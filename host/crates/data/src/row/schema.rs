//! What a collection's rows look like, and the ways to read and add fields that work for open rows too.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, new_null_array};

use super::{Batch, Field, Origins, Type, Value, any, column, key};
use crate::base::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Schema {
    /// A column for each field.
    Fixed(Arc<[Field]>),
    /// One `any` column that holds each row as a map. Fields are looked up at run time.
    Open,
}

impl Schema {
    /// The rows that values of `ty` make. What is neither a struct nor `any` becomes the field `element`.
    pub fn of(ty: &Type) -> Schema {
        match ty {
            Type::Struct(fields) => Schema::Fixed(fields.clone()),
            Type::Any => Schema::Open,
            scalar => Schema::Fixed([Field::new("element", scalar.clone())].into()),
        }
    }

    /// The columns of [`Schema::of`] the type of `values`.
    pub fn columns_of(values: &ArrayRef) -> Result<Vec<ArrayRef>> {
        const CBOR_MAPS: std::ops::RangeInclusive<u8> = 0xa0..=0xbb;
        if let Some(rows) = values.as_struct_opt() {
            return (0..rows.num_columns()).map(|index| column::field(rows, index)).collect();
        }
        let is_map = |value: Option<&[u8]>| value.and_then(<[u8]>::first).is_some_and(|head| CBOR_MAPS.contains(head));
        match values.as_binary_opt::<i64>() {
            Some(any) if !any.iter().all(is_map) => {
                Ok(vec![column::from_values(&Type::Any, column::values(values).map(Value::into_row))?])
            }
            _ => Ok(vec![values.clone()]),
        }
    }

    /// The fields that are known before the job runs.
    #[inline]
    pub fn fields(&self) -> &[Field] {
        match self {
            Schema::Fixed(fields) => fields,
            Schema::Open => &[],
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.fields().iter().map(|field| field.name.as_str())
    }

    pub fn row_type(&self) -> Type {
        match self {
            Schema::Fixed(fields) => Type::Struct(fields.clone()),
            Schema::Open => Type::Any,
        }
    }

    /// The whole rows of `batch`, as one column of [`Schema::row_type`].
    pub fn rows(&self, batch: &Batch) -> Result<ArrayRef> {
        match self {
            Schema::Fixed(_) => Ok(column::record(self.names().zip(batch.columns.clone()), batch.rows, None)?),
            Schema::Open => Ok(batch.columns[0].clone()),
        }
    }

    /// Finds a field by its name, or by a dotted path into structs and `any`.
    pub fn select(&self, name: &str) -> Result<Selector> {
        let Schema::Fixed(fields) = self else {
            return Ok(Selector { lookup: Some(name.to_owned()), ..Selector::column(0, Type::Any) });
        };
        let (column, mut rest) = find_field(fields, name)?;
        let Field { ty, origins, .. } = fields[column].clone();
        let mut selector = Selector { origins, ..Selector::column(column, ty) };
        while let Some(path) = rest.take() {
            match selector.ty.clone() {
                Type::Struct(fields) => {
                    let index;
                    (index, rest) = find_field(&fields, path)?;
                    let step = fields[index].clone();
                    selector.path.push(step.name);
                    selector.ty = step.ty;
                    selector.origins = step.origins;
                }
                Type::Any => {
                    selector.lookup = Some(path.to_owned());
                    selector.origins = Origins::default();
                }
                other => return Err(Error::invalid(format!("there is no `{name}`: {other} has no field `{path}`"))),
            }
        }
        Ok(selector)
    }
}

/// The field that `path` starts with, and the rest of the path. A name that holds a dot wins over a path.
fn find_field<'a>(fields: &[Field], path: &'a str) -> Result<(usize, Option<&'a str>)> {
    let find = |name: &str| fields.iter().position(|field| field.name == name);
    let (head, rest) =
        path.split_once('.').filter(|_| find(path).is_none()).map_or((path, None), |(head, rest)| (head, Some(rest)));
    let unknown = || {
        Error::invalid(format!("there is no field `{head}`"))
            .suggest(head, fields.iter().map(|field| &field.name))
            .for_lack_of(head)
    };
    Ok((find(head).ok_or_else(unknown)?, rest))
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Schema::Fixed(_) => self.row_type().fmt(f),
            Schema::Open => f.write_str("open rows"),
        }
    }
}

/// Reads one field from batches.
#[derive(Clone, Debug)]
pub struct Selector {
    column: usize,
    /// The way through structs.
    path: Vec<String>,
    /// The name or dotted path that is then looked up in each `any` value.
    lookup: Option<String>,
    pub ty: Type,
    pub origins: Origins,
}

impl Selector {
    /// The column at this position, which for open rows is the whole row.
    pub fn column(column: usize, ty: Type) -> Self {
        Self { column, path: Vec::new(), lookup: None, ty, origins: Origins::default() }
    }

    /// The field that holds its values, unchanged, under `name`.
    pub fn to_field(&self, name: &str) -> Field {
        Field::new(name, self.ty.clone()).with_origins(self.origins.clone())
    }

    /// The field of `schema` that it reads, or reads a part of.
    pub fn field<'a>(&self, schema: &'a Schema) -> Option<&'a str> {
        schema.names().nth(self.column)
    }

    /// The position of the column that it reads, if it reads all of that.
    pub fn position(&self) -> Option<usize> {
        (self.path.is_empty() && self.lookup.is_none()).then_some(self.column)
    }

    /// The names that lead to it in `schema`, as far as those are known before the job runs.
    pub fn names<'a>(&'a self, schema: &'a Schema) -> impl Iterator<Item = &'a str> {
        self.field(schema).into_iter().chain(self.path.iter().map(String::as_str))
    }

    /// For a field that is only found at run time: the `any` column that it is looked up in, and its name there.
    pub fn lookup(&self) -> Option<(Selector, &str)> {
        Some((Selector { lookup: None, ..self.clone() }, self.lookup.as_deref()?))
    }

    pub fn get(&self, batch: &Batch) -> Result<ArrayRef> {
        self.path.iter().chain(&self.lookup).try_fold(batch.columns[self.column].clone(), |parent, name| {
            match parent.as_struct_opt().and_then(|rows| Some((rows, rows.fields().find(name)?.0))) {
                Some((rows, index)) => column::field(rows, index),
                None if let Some(maps) = parent.as_binary_opt().filter(|_| !name.contains('.')) => {
                    any::look_up(maps, name)
                }
                None => column::from_values(&Type::Any, column::values(&parent).map(|row| look_up(row, name))),
            }
        })
    }
}

/// A key that holds a dot wins over a path, as a column's name does.
fn look_up(mut row: Value, name: &str) -> Value {
    match (row.take_field(name), name.split_once('.')) {
        (Value::Null, Some((head, rest))) => look_up(row.take_field(head), rest),
        (value, _) => value,
    }
}

/// Adds fields to rows. An added field takes the place of one with the same name.
#[derive(Clone)]
pub struct Extension {
    pub schema: Schema,
    base: Schema,
    added: Schema,
    dropped: Vec<String>,
}

impl Extension {
    pub fn new(base: &Schema, dropped: Vec<String>, added: Schema) -> Self {
        let schema = match (base, &added) {
            (Schema::Fixed(base), Schema::Fixed(added)) => {
                let mut fields: Vec<_> = base.iter().filter(|field| !dropped.contains(&field.name)).cloned().collect();
                for field in added.iter() {
                    match fields.iter_mut().find(|known| known.name == field.name) {
                        Some(known) => *known = field.clone(),
                        None => fields.push(field.clone()),
                    }
                }
                Schema::Fixed(fields.into())
            }
            _ => Schema::Open,
        };
        Self { schema, base: base.clone(), added, dropped }
    }

    /// `base` with null in the fields that will be replaced, which makes its rows cheap to copy.
    pub fn without_replaced(&self, base: &Batch) -> Result<Batch> {
        let nulls = self.added.fields().iter().map(|field| new_null_array(&field.ty.to_arrow(), base.rows));
        if self.base == Schema::Open {
            return self.apply(base, nulls.collect());
        }
        let columns = self.base.names().zip(&base.columns).map(|(name, column)| {
            if self.added.names().any(|added| added == name) {
                new_null_array(column.data_type(), base.rows)
            } else {
                column.clone()
            }
        });
        Ok(base.with_columns(columns.collect()))
    }

    pub fn apply(&self, base: &Batch, added: Vec<ArrayRef>) -> Result<Batch> {
        if self.schema != Schema::Open {
            let columns = self.schema.names().filter_map(|name| {
                let mut named = self.added.names().zip(&added).chain(self.base.names().zip(&base.columns));
                named.find(|(known, _)| *known == name).map(|(_, column)| column.clone())
            });
            return Ok(base.with_columns(columns.collect()));
        }
        let old = self.base.rows(base)?;
        let new = self.added.rows(&base.with_columns(added))?;
        let rows = (0..old.len()).map(|row| match (column::value_at(&old, row), column::value_at(&new, row)) {
            (Value::Map(mut entries), Value::Map(added)) => {
                entries.retain(|(key, _)| !self.dropped.iter().any(|name| key.as_str() == Some(name)));
                let known: HashMap<_, usize> = entries.iter().map(|(name, _)| key::encoded(name)).zip(0..).collect();
                for (name, value) in added {
                    match known.get(&key::encoded(&name)) {
                        Some(&position) => entries[position] = (name, value),
                        None => entries.push((name, value)),
                    }
                }
                Value::Map(entries)
            }
            (row, _) => row,
        });
        Ok(base.with_columns(vec![column::from_values(&Type::Any, rows)?]))
    }
}
