//! `Sql`: a query on the rows of each window of its inputs.

use cofferdam_data::base::Result;
use cofferdam_data::row::{Schema, Type};
use cofferdam_engine::graph::{Node, Settings};
use cofferdam_engine::operator::Collection;
use cofferdam_engine::registry::{FUNCTION_KEYS, TransformType};
use cofferdam_engine::transforms::errors::ErrorHandling;
use cofferdam_engine::transforms::late::LateRows;
use cofferdam_engine::transforms::{Binder, ErrorOutput, Outputs, window_into};

use crate::expr::Compiler;
use crate::functions::Functions;
use crate::lower::Lowering;
use crate::optimize::optimize;
use crate::session::Session;
use crate::streams;
use crate::text::SqlText;

pub const SQL: TransformType =
    TransformType { name: "Sql", keys: &[&["query", LateRows::KEY], Functions::KEYS, FUNCTION_KEYS], bind };

fn bind(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings()?;
    bind_query(binder, settings, settings.require("query")?)
}

pub fn bind_query<'a>(binder: &mut Binder<'a>, settings: Settings<'a>, query: &Node) -> Result<Outputs> {
    let text = SqlText::new(binder, query)?;
    let inputs = || binder.inputs.iter().map(|(_, rows)| rows);
    // The limits of functions, and the windows of dead letters, are those of a stream if there is one.
    let leading = inputs().find(|rows| rows.is_stream).or(inputs().next()).cloned();
    let leading = leading.unwrap_or_else(|| Collection::untimed(0, Schema::Open));
    // A dead letter holds a row of an input, a joined row or a group.
    let errors = ErrorHandling::new(binder, settings, &leading, Type::Any)?;
    let functions = Functions::bind(binder, settings, &errors.policy)?;

    let mut session = Session::new();
    session.set_inputs(binder.inputs.clone());
    for function in streams::functions().into_iter().chain(functions.scalars()) {
        session.add_function(function);
    }
    for function in functions.aggregates() {
        session.add_aggregate(function);
    }
    if !leading.is_stream && !binder.is_distributed() {
        session.fix_time();
    }
    let plan = streams::plan_windows(session.query(&text)?)
        .and_then(|plan| optimize(plan, &session, &binder.inputs))
        .and_then(streams::follow_windows)
        .map_err(|error| text.error(error))?;

    let props = session.execution_props();
    let compiler = Compiler { props: &props, functions: &functions };
    let counting = errors.count_inputs(binder);
    let lowering = Lowering::new(binder, &session, &text, compiler, &errors, &plan);
    let lowered = lowering.finish(&plan).map_err(|error| text.locate(error))?;
    let outputs = Outputs { details: plan.display_indent().to_string(), ..lowered.rows.into() };
    let mut outputs = errors.attach(binder, &leading, &[counting, lowered.fallible].concat(), outputs)?;
    if let Some(ErrorOutput { collection, .. }) = &mut outputs.errors
        && !streams::own_windows(&plan).map_err(|error| text.error(error))?.is_empty()
    {
        // A row may fail in any of the query's windows, but dead letters are all in those of the input.
        let windowing = collection.windowing;
        *collection = binder.stateless("window", collection, collection.schema.clone(), move |batch, out| {
            window_into::assign(&batch, windowing, &mut |batch| out.emit(batch))
        });
    }
    LateRows::attach(binder, lowered.late, outputs)
}
