//! `Filter`: the rows for which `keep` is true.

use arrow_array::cast::AsArray;
use cofferdam_data::base::Result;
use cofferdam_data::failure::{Failure, merge_failures};
use cofferdam_data::row::{Type, convert_column};
use cofferdam_sandbox::FunctionKind;

use super::errors::ErrorHandling;
use super::expression::{Expression, Mapping, Scope};
use super::{Binder, Outputs};
use crate::operator::{Collection, Passage, Port, Predicate};
use crate::registry::{FUNCTION_KEYS, TransformType};

pub const FILTER: TransformType = TransformType { name: "Filter", keys: &[&["keep"], FUNCTION_KEYS], bind };

fn bind(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings()?;
    let input = binder.input()?;
    let errors = ErrorHandling::of_rows(binder, settings, &input)?;
    let mut scope = Scope::new(&input.schema, &errors.policy);
    scope.usage.inline_kind = FunctionKind::Filter;
    let keep = Expression::bind_as(binder, settings.require("keep")?, scope, &Type::Bool)?;
    binder.reads(&input, keep.projection(&input.schema), true);
    let (keeps, fails) = keep.outcomes();
    let estimate = input.estimate.as_ref().map(|rows| rows.filtered(&keeps, &input.schema));
    // A value of another type may not convert.
    let fails = if *keep.ty() == Type::Bool { fails } else { Predicate::ALWAYS };
    let step = Mapping::add_step(binder, &input, vec![keep], &errors.catcher, |batch, values, failures| {
        let (keep, conversion_errors) = convert_column(&values[0], &Type::Bool)?;
        merge_failures(failures, Failure::of_conversion_errors(conversion_errors));
        Ok(vec![(Port::MAIN, batch.filter(keep.as_boolean())?)])
    });
    binder.describe(step, Passage::filter(keeps, fails, input.schema.fields().len()));
    let kept = Collection { estimate, ..input.derive(step, Port::MAIN, input.schema.clone()) };
    errors.attach(binder, &input, &[step], kept.into())
}
