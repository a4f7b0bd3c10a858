//! `Flatten`: the rows of several collections as one. Fields are united by name, and a missing one is null.

use arrow_array::new_null_array;
use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::{Batch, Field, Schema, Type, convert_column};

use super::{Binder, InferredSchemas, Outputs, origins};
use crate::operator::{Collection, Passage, Port, Predicate};
use crate::registry::TransformType;

pub const FLATTEN: TransformType = TransformType { name: "Flatten", keys: &[], bind };

pub const FLATTEN_WITH: TransformType = TransformType { name: "FlattenWith", keys: &[&["others"]], bind: bind_with };

fn bind(binder: &mut Binder<'_>) -> Result<Outputs> {
    unite_inputs(binder)
}

/// `FlattenWith` names its other inputs in `others`, so it can stand in a chain.
fn bind_with(binder: &mut Binder<'_>) -> Result<Outputs> {
    binder.settings()?.require("others")?;
    unite_inputs(binder)
}

fn unite_inputs(binder: &mut Binder<'_>) -> Result<Outputs> {
    let inputs: Vec<_> = binder.inputs.iter().map(|(_, input)| input.clone()).collect();
    Ok(union(binder, &inputs)?.into())
}

pub fn union(binder: &mut Binder<'_>, inputs: &[Collection]) -> Result<Collection> {
    let [first, others @ ..] = inputs else {
        return Ok(Collection::untimed(binder.pass_through("", vec![]), Schema::Open));
    };
    if others.is_empty() {
        return Ok(first.clone());
    }
    if let Some(other) = others.iter().find(|other| other.windowing != first.windowing) {
        return Err(Error::invalid(format!(
            "cannot flatten rows in {} with rows in {}",
            first.windowing, other.windowing
        ))
        .help("give them the same windows first, with WindowInto"));
    }
    // Only a stream's firing has any effect but on the time of a group.
    let firing = inputs.iter().find(|input| input.is_stream).unwrap_or(first).firing.clone();
    if let Some(other) = inputs.iter().find(|other| other.is_stream && other.firing != firing) {
        return Err(Error::invalid(format!("cannot flatten a stream with {firing} and one with {}", other.firing))
            .help("give them the same `windowing` first"));
    }
    let mut schema = first.schema.clone();
    for other in others {
        schema = unite(&binder.environment.inferred_schemas, &schema, &other.schema)?;
    }
    let edges = inputs.iter().map(|input| {
        if input.schema == schema {
            input.forward()
        } else {
            let from = input.schema.clone();
            let to = schema.clone();
            binder
                .stateless("widen", input, to.clone(), move |batch, out| out.emit(widen(&batch, &from, &to)?))
                .forward()
        }
    });
    let edges = edges.collect();
    let may_have_times = inputs.iter().any(|input| input.may_have_times);
    let key = if others.iter().all(|other| other.key == first.key) { first.key.clone() } else { Vec::new() };
    let is_stream = inputs.iter().any(|input| input.is_stream);
    let rows: Option<f64> = inputs.iter().map(|input| Some(input.estimate.as_ref()?.rows)).sum();
    let step = binder.pass_through("flatten", edges);
    binder.describe(step, Passage::filter(Predicate::ALWAYS, Predicate::NEVER, schema.fields().len()));
    Ok(Collection {
        estimate: first.estimate.as_ref().zip(rows).map(|(estimate, rows)| estimate.with_rows(rows)),
        may_have_times,
        key,
        firing,
        is_stream,
        ..first.derive(step, Port::MAIN, schema)
    })
}

fn unite(inferred_schemas: &InferredSchemas, a: &Schema, b: &Schema) -> Result<Schema> {
    let (Schema::Fixed(a), Schema::Fixed(b)) = (a, b) else { return Ok(Schema::Open) };
    let mut fields: Vec<Field> = a.to_vec();
    for field in b.iter() {
        match fields.iter_mut().find(|known| known.name == field.name) {
            Some(known) => {
                origins::reconcile(inferred_schemas, known, field)?;
                known.ty = known.ty.unite(&field.ty);
                known.origins = known.origins.unite(&field.origins);
            }
            None => fields.push(field.clone()),
        }
    }
    Ok(Schema::Fixed(fields.into()))
}

/// `to` is a union with `from` in it, so every value fits.
fn widen(batch: &Batch, from: &Schema, to: &Schema) -> Result<Batch> {
    let Schema::Fixed(fields) = to else {
        return Ok(batch.with_columns(vec![convert_column(&from.rows(batch)?, &Type::Any)?.0]));
    };
    let columns = fields.iter().map(|field| match from.names().position(|name| name == field.name) {
        Some(index) => Ok(convert_column(&batch.columns[index], &field.ty)?.0),
        None => Ok(new_null_array(&field.ty.to_arrow(), batch.rows)),
    });
    Ok(batch.with_columns(columns.collect::<Result<_>>()?))
}
