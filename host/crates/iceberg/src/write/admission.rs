//! Fits rows to a table's columns, by name. A row that the table cannot hold is refused here, before any of it is written.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::ArrayRef;
use cofferdam_data::base::{Error, Result};
use cofferdam_data::failure::{Failure, FailureKind, Failures};
use cofferdam_data::row::{
    Batch, ConversionErrors, Field, Schema, Selector, Type, Value, check_fit, column, convert_column,
};
use cofferdam_engine::graph::Settings;
use cofferdam_engine::operator::Collection;
use cofferdam_engine::transforms::Binder;
use cofferdam_files::write::{fields_of, fit, unknown_field};

use super::layout::Layout;
use super::stored;
use crate::picks::Picks;
use crate::types;

/// The part of the input's rows that is written.
#[derive(Clone)]
pub struct Given {
    /// The field that is written in place of the row.
    only: Option<Selector>,
    schema: Schema,
    picks: Picks,
}

impl Given {
    pub fn bind(binder: &mut Binder<'_>, settings: Settings<'_>, input: &Collection) -> Result<Self> {
        let mut given = Self { only: None, schema: input.schema.clone(), picks: Picks::new(settings)? };
        if let Some(node) = settings.get("only") {
            if Picks::KEYS.iter().any(|key| settings.get(key).is_some()) {
                return Err(node.error("give only one of `keep`, `drop` and `only`"));
            }
            let only = binder.field(input, node)?;
            if !matches!(only.ty, Type::Struct(_) | Type::Any) {
                return Err(node.error(format!("`only` must name a struct, and this is {}", only.ty)));
            }
            given.schema = Schema::of(&only.ty);
            given.only = Some(only);
        }
        if given.schema != Schema::Open {
            given.picks.check(&Vec::from_iter(given.schema.names()), "the rows have no field")?;
        }
        Ok(given)
    }

    /// None for open rows.
    pub fn fields(&self) -> Option<Vec<Field>> {
        let picked = self.schema.fields().iter().filter(|field| self.picks.has(&field.name));
        (self.schema != Schema::Open).then(|| picked.cloned().collect())
    }
}

pub struct Admission {
    given: Given,
    pub layout: Arc<Layout>,
    /// What each column is in a row that lacks it.
    defaults: Vec<Value>,
}

impl Admission {
    /// It fails if no row could fit.
    pub fn new(given: Given, layout: Arc<Layout>) -> Result<Self> {
        if let Some(fields) = given.fields() {
            check_fields(&fields, &layout)?;
        }
        let defaults = layout.columns().iter().map(|column| types::constant(column.write_default.as_ref(), column));
        Ok(Self { defaults: defaults.collect::<Result<_>>()?, given, layout })
    }

    /// Gives the keys of each row's partition, followed by the table's columns. The rows that failed are still among them.
    pub fn admit(&self, batch: &Batch) -> Result<(Batch, Failures)> {
        let mut errors = ConversionErrors::new();
        let given = match &self.given.only {
            Some(only) => Schema::columns_of(&only.get(batch)?)?,
            None => batch.columns.clone(),
        };
        let columns = match self.given.schema {
            Schema::Open => self.of_open(&given[0], &mut errors)?,
            Schema::Fixed(_) => self.of_fixed(&given, batch.rows, &mut errors)?,
        };
        for (values, column) in columns.iter().zip(self.layout.columns()) {
            stored::check(values, column, &mut errors);
        }
        // A refused row may hold anything, so only the others get a partition.
        let sound = Batch::rows_except(batch.rows, in_order(&mut errors).iter().map(|(row, _)| *row));
        let of_sound =
            columns.iter().map(|values| column::take_or_share(values, &sound)).collect::<Result<Vec<_>>>()?;
        let mut unplaced = ConversionErrors::new();
        let mut keys = self.layout.partitioner.keys(&of_sound, &mut unplaced)?;
        if sound.len() < batch.rows {
            keys = keys.iter().map(|key| column::scatter(key, &sound, batch.rows)).collect::<Result<_>>()?;
        }
        errors.extend(unplaced.into_iter().map(|(row, reason)| (sound[row as usize], reason)));
        let rejected = |reason| Failure::new(FailureKind::Rejected, format!("the table cannot hold the row: {reason}"));
        let failures = in_order(&mut errors).iter().map(|(row, reason)| (*row, rejected(reason))).collect();
        Ok((Batch::new([keys, columns].concat(), batch.rows), failures))
    }

    fn of_fixed(&self, given: &[ArrayRef], rows: usize, errors: &mut ConversionErrors) -> Result<Vec<ArrayRef>> {
        let picked =
            self.given.schema.fields().iter().zip(given).filter(|(field, _)| self.given.picks.has(&field.name));
        let picked: HashMap<&str, _> =
            picked.map(|(field, values)| (field.name.as_str(), (&field.ty, values))).collect();
        let mut columns = Vec::new();
        for (field, default) in self.layout.fields.iter().zip(&self.defaults) {
            columns.push(match picked.get(field.name.as_str()) {
                None => types::repeated(default.clone(), &field.ty, rows)?,
                Some((_, values)) if *values.data_type() == field.ty.to_arrow() => ArrayRef::clone(values),
                Some((ty, values)) if ty.is_number() && field.ty.is_number() && !may_round(ty, &field.ty) => {
                    let (converted, failed) = convert_column(values, &field.ty)?;
                    errors.extend(failed.into_iter().map(|(row, reason)| (row, in_field(field, &reason))));
                    converted
                }
                Some((_, values)) => fitted(column::values(values), field, errors)?,
            });
        }
        Ok(columns)
    }

    fn of_open(&self, rows: &ArrayRef, errors: &mut ConversionErrors) -> Result<Vec<ArrayRef>> {
        let fields = &self.layout.fields;
        let positions: HashMap<&str, usize> = fields.iter().map(|field| field.name.as_str()).zip(0..).collect();
        let mut cells: Vec<_> = self.defaults.iter().map(|default| vec![default.clone(); rows.len()]).collect();
        for (row, value) in column::values(rows).enumerate() {
            if !matches!(value, Value::Map(_)) {
                errors.push((row as u32, format!("it is {}, which has no fields", value.kind())));
            }
            for (name, value) in fields_of(value).filter(|(name, _)| self.given.picks.has(name)) {
                match positions.get(name.as_str()) {
                    Some(&position) => cells[position][row] = value,
                    None if value.is_null() => {}
                    None => errors.push((row as u32, unknown_field(&name))),
                }
            }
        }
        fields.iter().zip(cells).map(|(field, values)| fitted(values, field, errors)).collect()
    }
}

fn check_fields(fields: &[Field], layout: &Layout) -> Result<()> {
    for Field { name, ty, .. } in fields {
        let Some(column) = layout.fields.iter().find(|column| column.name == *name) else {
            return Err(Error::invalid(format!("the rows have a field `{name}`, which the table lacks"))
                .help("add the column to the table, or list the field in `drop`"));
        };
        // Any value can be written as text, which a reader may have taken for a number.
        if column.ty != Type::String {
            check_fit(ty, &column.ty).map_err(|reason| Error::invalid(format!("in the column `{name}`, {reason}")))?;
        }
    }
    for column in layout.columns().iter().filter(|column| column.required && column.write_default.is_none()) {
        if fields.iter().all(|field| field.name != column.name) {
            return Err(Error::invalid(format!("the table requires `{}`, which the rows lack", column.name)));
        }
    }
    Ok(())
}

fn fitted(values: impl IntoIterator<Item = Value>, field: &Field, errors: &mut ConversionErrors) -> Result<ArrayRef> {
    let fitted = (0..).zip(values).map(|(row, value)| {
        check_floats(&value, &field.ty).and_then(|()| fit(value, &field.ty)).unwrap_or_else(|reason| {
            errors.push((row, in_field(field, &reason)));
            Value::Null
        })
    });
    column::from_values(&field.ty, fitted)
}

/// Whether [`convert_column`] would round some of these numbers.
fn may_round(from: &Type, to: &Type) -> bool {
    matches!((from, to), (_, Type::Float32) | (Type::Decimal { .. }, Type::Float64))
}

/// Refuses a number that [`fit`] would round to a float.
fn check_floats(value: &Value, ty: &Type) -> Result<(), String> {
    match (value, ty) {
        (Value::List(items), Type::List(element)) => {
            for item in items {
                check_floats(item, element)?;
            }
        }
        (Value::Map(entries), Type::Map(key_type, value_type)) => {
            for (key, value) in entries {
                check_floats(key, key_type)?;
                check_floats(value, value_type)?;
            }
        }
        (Value::Map(entries), Type::Struct(fields)) => {
            for (key, value) in entries {
                if let Some(field) =
                    fields.iter().find(|field| matches!(key, Value::String(name) if *name == field.name))
                {
                    check_floats(value, &field.ty).map_err(|reason| in_field(field, &reason))?;
                }
            }
        }
        (Value::String(text), Type::Float32) if let Ok(number) = Value::parse(text, &Type::Float64) => {
            check_floats(&number, ty)?;
        }
        (Value::Int(_) | Value::Float(_) | Value::Decimal(_), Type::Float32 | Type::Float64)
            if value.as_exact_float().is_none_or(|wide| *ty == Type::Float32 && Value::narrowed(wide).is_none()) =>
        {
            return Err(format!("{value} does not fit {ty}"));
        }
        _ => {}
    }
    Ok(())
}

fn in_field(field: &Field, reason: &str) -> String {
    format!("field `{}`: {reason}", field.name)
}

/// Keeps each row's first error.
fn in_order(errors: &mut ConversionErrors) -> &ConversionErrors {
    errors.sort_by_key(|(row, _)| *row);
    errors.dedup_by_key(|(row, _)| *row);
    errors
}
