//! `AssignTimestamps`: sets each row's event time. A number is seconds since the epoch.
//! As in Beam's Python SDK, a row moves to the windows of its new time.

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;

use super::errors::ErrorHandling;
use super::expression::{Expression, Mapping, Scope};
use super::{Binder, Outputs, window_into};
use crate::base::Result;
use crate::operator::{Collection, Failure, Port, merge_failures};
use crate::row::{Batch, PerRow, Type, column, convert_column, dates};
use crate::window::Window;

pub fn bind(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings(&["timestamp", "language", "side_inputs", "limits", "error_handling"])?;
    let input = binder.input()?;
    let errors = ErrorHandling::of_rows(binder, settings, &input)?;
    let scope = Scope::new(&input.schema, &errors.policy);
    let timestamp = Expression::bind_as(binder, settings.require("timestamp")?, scope, &Type::Timestamp)?;
    binder.reads(&input, timestamp.needs(&input.schema), true);
    let step = Mapping::add_step(binder, &input, vec![timestamp], &errors.catcher, |batch, values, failures| {
        let (times, _) = convert_column(&values[0], &Type::Timestamp)?;
        let times = times.as_primitive::<TimestampMicrosecondType>();
        let unusable = (0..).zip(times).filter(|(_, time)| !time.is_some_and(Window::is_real_time)).map(|(row, _)| {
            let value = column::value_at(&values[0], row as usize);
            let doubt = value.as_str().map(dates::doubt).filter(|doubt| !doubt.is_empty());
            let reason = doubt.unwrap_or("; expected seconds since the epoch, or ISO 8601".into());
            (row, Failure::invalid(format!("{value} is not a time{reason}")))
        });
        merge_failures(failures, unusable);
        let timed = Batch { times: PerRow::Each(times.values().clone()), ..batch.clone() };
        Ok(vec![(Port::MAIN, timed.without(failures.iter().map(|(row, _)| *row))?)])
    });
    let timed = Collection { may_have_times: true, ..input.derive(step, Port::MAIN, input.schema.clone()) };
    let windowed = window_into::apply(binder, "window", &timed, input.windowing.before_grouping());
    errors.attach(binder, &input, &[step], windowed.into())
}
