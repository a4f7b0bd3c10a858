//! `GroupByKey`, `GroupBy` and `CoGroupByKey`. Each is a combine that gathers rows into lists.

use arrow_array::{Array, ArrayRef, BooleanArray};
use cofferdam_data::base::{Error, Result, Span};
use cofferdam_data::row::{Batch, Field, Schema, Selector, Type, column, convert_column};

use super::audit::{Audit, FieldAudit, KeyAudit, check_key_types};
use super::combine::{Aggregation, Combining};
use super::expression::Expression;
use super::late::LateRows;
use super::{Binder, Outputs, flatten, origins, window_into};
use crate::graph::Node;
use crate::operator::Collection;
use crate::registry::{FUNCTION_KEYS, TransformType};

pub const GROUP_BY_KEY: TransformType = TransformType {
    name: "GroupByKey",
    keys: &[&["key", "value", LateRows::KEY], FUNCTION_KEYS],
    bind: bind_group_by_key,
};

pub const GROUP_BY: TransformType = TransformType {
    name: "GroupBy",
    keys: &[&["key", "aggregate_field", LateRows::KEY], FUNCTION_KEYS],
    bind: bind_group_by,
};

pub const CO_GROUP_BY_KEY: TransformType =
    TransformType { name: "CoGroupByKey", keys: &[&["key", LateRows::KEY]], bind: bind_co_group_by_key };

/// The key's fields, and `values`: a list of the field `value`, or else of all the other fields.
fn bind_group_by_key(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings()?;
    let mut combining = Combining::new(binder, settings)?;
    combining.group_by_or_first_field(binder, settings.get("key"))?;
    let schema = combining.input.schema.clone();
    let values = match settings.get("value") {
        Some(value) => Aggregation::gather_setting(value, &schema)?,
        None => Aggregation::gather_rest(&schema, &combining.input_key()),
    };
    combining.add("values", binder.config, values)?;
    if let Some(value) = settings.get("value") {
        combining.name_value(value);
    }
    combining.finish(binder)
}

/// Like `GroupByKey`, but a key may be computed and `values` has whole rows. `aggregate_field` gives aggregates instead.
fn bind_group_by(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings()?;
    let mut combining = Combining::new(binder, settings)?;
    combining.group_by(binder, settings.require("key")?)?;
    let Some(aggregates) = settings.get("aggregate_field") else {
        combining.add("values", binder.config, Aggregation::gather_rest(&combining.input.schema, &[]))?;
        return combining.finish(binder);
    };
    for node in aggregates.one_or_many() {
        let aggregate = node.settings("`aggregate_field`", &["field", "fn", "dest"])?;
        let field = aggregate.require("field")?;
        let function = aggregate.require("fn")?;
        let dest = if field.spelling().is_some() {
            aggregate.get("dest").unwrap_or(field)
        } else {
            aggregate.require("dest")?
        };
        combining.aggregate(binder, dest, function, Some(field))?;
    }
    combining.finish(binder)
}

/// The key's fields, and for each input a list of its other fields, under the input's name.
fn bind_co_group_by_key(binder: &mut Binder<'_>) -> Result<Outputs> {
    let key = binder.settings()?.require("key")?;
    let names: Vec<String> =
        key.distinct_names()?.iter().map(|name| name.text().map(str::to_owned)).collect::<Result<_>>()?;
    check_windows(binder, &binder.inputs)?;
    let mut sides = Vec::new();
    for (alias, rows) in binder.inputs.clone() {
        let mut keys = Vec::new();
        for name in key.one_or_many() {
            let field = input_field(binder, &alias, &rows, name)?;
            keys.push(SideKey { fields: vec![field], label: format!("`{alias}.{}`", name.text()?), span: name.span });
        }
        sides.push(Side { name: alias, rows, keys, left_out: names.clone() });
    }
    for (position, name) in key.one_or_many().iter().enumerate() {
        let keys = sides.iter().map(|side| &side.keys[position]);
        let fields: Vec<_> = keys.map(|key| key.fields[0].to_field(&key.label)).collect();
        check_key_fields(binder, &fields).map_err(|error| error.at(name.span))?;
    }
    let (rows, late) = co_group(binder, &names, sides)?;
    LateRows::attach(binder, late, rows.into())
}

/// Refuses fields of several inputs that can never be equal. Each has its name for messages.
pub fn check_key_fields(binder: &Binder<'_>, fields: &[Field]) -> Result<()> {
    origins::reconcile_keys(&binder.environment.inferred_schemas, fields)?;
    check_key_types(fields)
}

/// The field that a setting names in one of several inputs.
pub fn input_field(binder: &mut Binder<'_>, alias: &str, rows: &Collection, name: &Node) -> Result<Selector> {
    let field =
        rows.schema.select(name.text()?).map_err(|error| error.prefixed(&format!("in `{alias}`")).at(name.span))?;
    binder.audit_fields(rows, FieldAudit::of(&field, &rows.schema).map(|audit| audit.in_input(alias)));
    Ok(field)
}

/// The binder must have several inputs. Rows meet only in the same window, so those that are `grouped` must have the same
/// windowing.
pub fn check_windows(binder: &Binder<'_>, grouped: &[(String, Collection)]) -> Result<()> {
    let [(first, rows), others @ ..] = grouped else { return binder.input().map(drop) };
    match others.iter().find(|(_, other)| other.windowing != rows.windowing) {
        _ if binder.inputs.len() == 1 => Err(Error::invalid(format!("{} needs several inputs", binder.kind))
            .help("name them, as in `input: {orders: A, users: B}`")),
        Some((name, other)) => {
            Err(Error::invalid(format!("`{first}` is in {}, but `{name}` is in {}", rows.windowing, other.windowing))
                .help("give this transform `windowing`, which applies to all its inputs"))
        }
        None => Ok(()),
    }
}

/// One input of [`co_group`].
pub struct Side {
    pub name: String,
    pub rows: Collection,
    pub keys: Vec<SideKey>,
    /// The fields that its lists do without.
    pub left_out: Vec<String>,
}

/// One field of the key, as one side has it.
pub struct SideKey {
    /// Its value is the first of these that is not null.
    pub fields: Vec<Selector>,
    /// What messages call it, and the setting that they point at.
    pub label: String,
    pub span: Span,
}

/// A row for each key and window: the key under `key_names`, then a list of each side's rows. A late row, if
/// those are kept, has the key and one row in place of its side's list.
pub fn co_group(
    binder: &mut Binder<'_>,
    key_names: &[String],
    sides: Vec<Side>,
) -> Result<(Collection, Option<Collection>)> {
    let side_names: Vec<String> = sides.iter().map(|side| side.name.clone()).collect();
    if let Some(clash) = side_names.iter().find(|name| key_names.contains(name)) {
        return Err(Error::invalid(format!("`{clash}` is the name of both an input and a key")));
    }
    let mut audits: Vec<Box<dyn Audit>> = Vec::new();
    for column in 0..key_names.len() {
        let keys: Vec<_> = sides.iter().map(|side| &side.keys[column]).collect();
        if keys.iter().flat_map(|key| &key.fields).any(|field| field.ty.has_any()) {
            let names = keys.iter().map(|key| key.label.clone()).collect();
            audits.push(Box::new(KeyAudit { column, names, span: keys[0].span }));
        }
    }
    // Once they are united, an input without timestamps would hide among the others until the job runs.
    for side in &sides {
        window_into::refuse_untimed(&side.rows)?;
    }
    let tagged: Vec<_> = sides.into_iter().map(|side| tag(binder, key_names, side)).collect();
    let united = flatten::union(binder, &tagged)?;
    let mut combining = Combining::infallible(binder, united.clone())?;
    for name in key_names {
        combining.add_key(name, binder.config, Expression::field(united.schema.select(name)?))?;
    }
    for name in &side_names {
        combining.add(name, binder.config, Aggregation::gather_present(united.schema.select(name)?))?;
    }
    let (outputs, late) = combining.add_steps(binder)?;
    let groups = outputs.main.ok_or_else(|| Error::internal("a combine has no output"))?;
    binder.audit(&groups, audits);
    Ok((groups, late))
}

/// A side's key, and its row in a field of the side's name. In the union of all sides, that is null for the others.
pub(super) fn tag(
    binder: &mut Binder<'_>,
    key_names: &[String],
    Side { name, rows, keys, left_out }: Side,
) -> Collection {
    let keys: Vec<Vec<Selector>> = keys.into_iter().map(|key| key.fields).collect();
    let fields = rows.schema.fields().iter().cloned().enumerate();
    let kept: Vec<(usize, Field)> = fields.filter(|(_, field)| !left_out.contains(&field.name)).collect();
    let is_open = rows.schema == Schema::Open;
    let row_type =
        if is_open { Type::Any } else { Type::Struct(kept.iter().map(|(_, field)| field.clone()).collect()) };
    let united =
        |key: &Vec<Selector>| key.iter().map(|field| field.ty.clone()).reduce(|a, b| a.unite(&b)).unwrap_or(Type::Any);
    let key_types: Vec<Type> = keys.iter().map(united).collect();
    let key_fields = key_names.iter().zip(&key_types).zip(&keys).map(|((name, ty), key)| {
        Field::new(name, ty.clone()).with_origins(key.iter().flat_map(|field| field.origins.iter().cloned()).collect())
    });
    let schema = Schema::Fixed(key_fields.chain([Field::new(name, row_type)]).collect());
    binder.stateless("tag", &rows, schema, move |batch, out| {
        let mut columns =
            keys.iter().zip(&key_types).map(|(key, ty)| first_present(&batch, key, ty)).collect::<Result<Vec<_>>>()?;
        let fields = kept.iter().map(|(index, field)| (field.name.as_str(), batch.columns[*index].clone()));
        columns.push(if is_open { batch.columns[0].clone() } else { column::record(fields, batch.rows, None)? });
        out.emit(batch.with_columns(columns))
    })
}

/// For each row, the first of `fields` that is not null. They all fit `ty`.
pub fn first_present(batch: &Batch, fields: &[Selector], ty: &Type) -> Result<ArrayRef> {
    let (own, _) = convert_column(&fields[0].get(batch)?, ty)?;
    match own.nulls().filter(|_| fields.len() > 1) {
        Some(present) => {
            let later = first_present(batch, &fields[1..], ty)?;
            Ok(arrow_select::zip::zip(&BooleanArray::new(present.inner().clone(), None), &own, &later)?)
        }
        None => Ok(own),
    }
}
