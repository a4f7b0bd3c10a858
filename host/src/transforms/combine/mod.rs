//! `Combine`: aggregates for each key and window.
//!
//! [`Lift`] folds each thread's rows into partial accumulators before the shuffle, sessions included, and [`Merge`]
//! keeps those until the window closes. An accumulator is an ordinary column.

mod aggregate;
mod extremes;
mod lift;
mod lists;
mod merge;
mod sums;

use std::sync::Arc;

use self::aggregate::Aggregation;
use self::lift::Lift;
use self::merge::Merge;
use super::errors::{Catcher, ErrorHandling};
use super::expression::Language;
use super::{Binder, Outputs};
use crate::base::Result;
use crate::graph::Node;
use crate::operator::{Collection, Edge, Exchange, Outlet, Port};
use crate::row::{Field, Schema, Selector, Type};

/// What both halves of one Combine share.
struct Combine {
    key_names: Vec<String>,
    keys: Vec<Selector>,
    aggregations: Vec<Aggregation>,
    merges_windows: bool,
    catcher: Arc<Catcher>,
}

pub fn bind(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings(&["group_by", "combine", "language", "limits", "error_handling"])?;
    Language::of(settings)?;
    let input = binder.input()?;
    // A dead letter here holds either a row or a group.
    let errors = ErrorHandling::new(binder, settings, &input, Type::Any)?;

    let mut fields: Vec<Field> = Vec::new();
    let mut declare = |name: &Node, ty: &Type| match name.text()? {
        text if fields.iter().any(|field| field.name == text) => {
            Err(name.error(format!("the output has two fields `{text}`")))
        }
        text => {
            fields.push(Field::new(text, ty.clone()));
            Ok(())
        }
    };
    let (mut keys, mut aggregations) = (Vec::new(), Vec::new());
    for name in settings.require("group_by")?.one_or_many() {
        let key = input.schema.select(name.text()?).map_err(|error| error.at(name.span))?;
        declare(name, &key.ty)?;
        keys.push(key);
    }
    for (name, node) in settings.require("combine")?.entries()? {
        let aggregation = Aggregation::bind(binder, name, node, &input.schema, &errors.policy)?;
        declare(name, &aggregation.result)?;
        aggregations.push(aggregation);
    }

    let key_names = fields[..keys.len()].iter().map(|field| field.name.clone()).collect();
    let (merges_windows, catcher) = (input.windowing.merges(), errors.catcher.clone());
    let combine = Arc::new(Combine { key_names, keys, aggregations, merges_windows, catcher });
    let (shared, batch_rows) = (combine.clone(), binder.environment.batch_rows);
    let lift = binder.operator("partial", vec![input.forward()], move || Lift::new(shared.clone(), batch_rows));
    let shuffle = Edge { from: Outlet { step: lift, port: Port::MAIN }, exchange: Exchange::ByKey(combine.keys.len()) };
    let memory = binder.monitor.job.memory.clone();
    let merge = binder.operator("final", vec![shuffle], move || Merge::new(combine.clone(), &memory));

    let windowing = input.windowing.after_grouping();
    let may_have_times = windowing != crate::window::Windowing::Global;
    let output =
        Collection { windowing, may_have_times, ..input.derive(merge, Port::MAIN, Schema::Fixed(fields.into())) };
    errors.attach(binder, &input, &[lift, merge], output.into())
}
