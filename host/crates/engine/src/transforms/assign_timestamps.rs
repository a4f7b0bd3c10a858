//! `AssignTimestamps`: sets each row's event time. A number counts seconds since the epoch, or the `unit` that is set.
//! As in Beam's Python SDK, a row moves to the windows of its new time.

use std::sync::Arc;

use cofferdam_data::base::Result;
use cofferdam_data::failure::{Failure, merge_failures};
use cofferdam_data::row::{Batch, PerRow, TimeUnit, Type};

use super::errors::{Catcher, ErrorHandling};
use super::event_times::{self, EventTimes};
use super::expression::{Expression, Mapping, Scope};
use super::{Binder, Outputs, window_into};
use crate::operator::{Collection, Port};
use crate::registry::{FUNCTION_KEYS, TransformType};

pub const ASSIGN_TIMESTAMPS: TransformType =
    TransformType { name: "AssignTimestamps", keys: &[&["timestamp", TimeUnit::KEY], FUNCTION_KEYS], bind };

fn bind(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings()?;
    let input = binder.input()?;
    let errors = ErrorHandling::of_rows(binder, settings, &input)?;
    let scope = Scope::new(&input.schema, &errors.policy);
    let node = settings.require("timestamp")?;
    let timestamp = Expression::bind_as(binder, node, scope, &Type::Timestamp)?;
    let unit = event_times::read_unit(settings)?;
    event_times::check_unit(unit, &timestamp.origins()).map_err(|error| error.at(node.span))?;
    binder.reads(&input, timestamp.projection(&input.schema), true);
    let timed = add_step(binder, &input, timestamp, unit, &errors.catcher);
    binder.environment.retiming_steps.push(timed.outlet.step);
    let windowed = window_into::apply(binder, "window", &timed, input.windowing.before_grouping());
    errors.attach(binder, &input, &[timed.outlet.step], windowed.into())
}

/// Gives each row the time that `timestamp` works out. Its window stays as it was.
pub fn add_step(
    binder: &mut Binder<'_>,
    input: &Collection,
    timestamp: Expression,
    unit: Option<TimeUnit>,
    catcher: &Arc<Catcher>,
) -> Collection {
    let event_times = EventTimes::new(unit, &binder.monitor);
    let step = Mapping::add_step(binder, input, vec![timestamp], catcher, move |batch, values, failures| {
        let (times, conversion_errors) = event_times.of(&values[0])?;
        merge_failures(failures, Failure::of_conversion_errors(conversion_errors));
        let timed = Batch { times: PerRow::Each(times), ..batch.clone() };
        Ok(vec![(Port::MAIN, timed.without(failures.iter().map(|(row, _)| *row))?)])
    });
    Collection { may_have_times: true, ..input.derive(step, Port::MAIN, input.schema.clone()) }
}
