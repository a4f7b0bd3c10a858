//! `MapToFields` and `Select`: a new row from expressions on the old one.

use std::collections::HashMap;

use cofferdam_data::base::{Mistakes, Result};
use cofferdam_data::failure::merge_failures;
use cofferdam_data::row::{Batch, Extension, Field, Schema};

use super::audit::FieldAudit;
use super::errors::{ErrorHandling, SinkChecks};
use super::expression::{Expression, Mapping, Scope};
use super::{Binder, Outputs};
use crate::graph::Node;
use crate::operator::{Collection, Passage, Port, Predicate, Projection};
use crate::registry::{FUNCTION_KEYS, TransformType};

pub const MAP_TO_FIELDS: TransformType =
    TransformType { name: "MapToFields", keys: &[&["fields", "append", "drop"], FUNCTION_KEYS], bind };
pub const SELECT: TransformType = TransformType { name: "Select", ..MAP_TO_FIELDS };

fn bind(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings()?;
    let input = binder.input()?;
    let errors = ErrorHandling::of_rows(binder, settings, &input)?;
    let scope = Scope::new(&input.schema, &errors.policy);
    let append = settings.flag("append")?;
    let dropped = settings.read("drop", |node| read_dropped(node, append, &input.schema))?.unwrap_or_default();
    binder.audit_fields(&input, dropped.iter().filter_map(|name| FieldAudit::of_own_field(name, &input.schema)));
    let entries = if append { settings.get("fields") } else { Some(settings.require("fields")?) };
    let entries = entries.map(Expression::named).transpose()?.unwrap_or_default();

    let mut fields = Vec::new();
    let mut expressions = Vec::new();
    let mut mistakes = Mistakes::default();
    for (key, node) in entries {
        let name = key.text()?;
        if append && input.schema.names().any(|old| old == name) && !dropped.iter().any(|old| old == name) {
            let clash = key.error(format!("the input already has a field `{name}`"));
            mistakes.add(clash.help("to replace it, list it under `drop`"));
        }
        let Some(expression) = mistakes.set_aside(Expression::bind(binder, node, scope))? else { continue };
        fields.push(Field::new(name, expression.ty().clone()).with_origins(expression.origins()));
        expressions.push(expression);
    }
    mistakes.into_result()?;
    let projection = expressions
        .iter()
        .fold(Projection::default(), |projection, field| projection.and(&field.projection(&input.schema)));
    binder.reads(&input, projection, append);
    let made = Schema::Fixed(fields.into());
    let extension = append.then(|| Extension::new(&input.schema, dropped, made.clone()));
    let schema = extension.as_ref().map_or(made.clone(), |extension| extension.schema.clone());
    let mut passage = passage(&input.schema, &made, &expressions, &schema);
    let checks = binder.sink_checks.insert(SinkChecks::default()).clone();
    let step = Mapping::add_step(binder, &input, expressions, &errors.catcher, move |batch, columns, failures| {
        let mapped = match &extension {
            Some(extension) => extension.apply(batch, columns)?,
            None => batch.with_columns(columns),
        };
        let made = mapped.without(failures.iter().map(|(row, _)| *row))?;
        let rejected = checks.failures(Port::MAIN, &made)?;
        if rejected.is_empty() {
            return Ok(vec![(Port::MAIN, made)]);
        }
        let rows = Batch::rows_except(mapped.rows, failures.iter().map(|(row, _)| *row));
        merge_failures(failures, rejected.into_iter().map(|(row, failure)| (rows[row as usize], failure)));
        Ok(vec![(Port::MAIN, mapped.without(failures.iter().map(|(row, _)| *row))?)])
    });
    let old_names = passage.columns.iter().map(|column| Some(input.schema.fields().get((*column)?)?.name.as_str()));
    let renamings = schema.names().zip(old_names).filter_map(|(new, old)| Some((new, old?)));
    let estimate = input.estimate.as_ref().map(|rows| rows.renamed(renamings));
    let mapped = Collection { estimate, ..input.derive(step, Port::MAIN, schema) };
    let outputs = errors.attach(binder, &input, &[step], mapped.into())?;
    // It may then be given a sink's check, which any row can fail.
    if outputs.errors.is_some() {
        passage.fails = Predicate::ALWAYS;
    }
    binder.describe(step, passage);
    Ok(outputs)
}

/// `expressions` give the fields `made`. The other fields of `output` are the input's.
fn passage(input: &Schema, made: &Schema, expressions: &[Expression], output: &Schema) -> Passage {
    let mut columns: HashMap<&str, Option<usize>> = input.names().zip((0..).map(Some)).collect();
    columns.extend(made.names().zip(expressions.iter().map(Expression::column)));
    let fails = Predicate::any(expressions.iter().map(|expression| expression.outcomes().1));
    Passage::mapping(output.names().map(|name| columns.get(name).copied().flatten()).collect(), fails)
}

fn read_dropped(node: &Node, append: bool, schema: &Schema) -> Result<Vec<String>> {
    if !append && !node.one_or_many().is_empty() {
        return Err(node.error("`drop` needs `append: true`"));
    }
    let read = |item: &Node| match item.text()? {
        name if *schema == Schema::Open || schema.names().any(|known| known == name) => Ok(name.to_owned()),
        name => Err(item.error(format!("there is no field `{name}`")).suggest(name, schema.names())),
    };
    node.one_or_many().iter().map(read).collect()
}
