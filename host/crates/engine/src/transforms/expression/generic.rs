//! The default language of expressions. It is Beam's `generic`, which has fields, literals and comparisons, with
//! arithmetic, `and`, `or` and `not` added. Each part is worked out for a whole column at once.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray};
use cofferdam_data::base::Result;
use cofferdam_data::failure::{Failure, Failures, merge_failures};
use cofferdam_data::row::{Batch, Selector, Type, Value, column, convert_column};

use super::arithmetic::Arithmetic;
use super::comparison::Comparison;
use super::junction::{Junction, take_for};
use crate::operator::Predicate;

#[derive(Clone)]
pub enum Generic {
    Field(Selector),
    Literal(Value, Type),
    Comparison(Box<Comparison>),
    Arithmetic(Box<Arithmetic>),
    Not(Box<Generic>),
    /// Each operand comes with the columns that it reads.
    Junction(Junction, Vec<(Generic, Vec<usize>)>),
    Record(Vec<(String, Selector)>, Type),
}

impl Generic {
    pub fn ty(&self) -> &Type {
        match self {
            Self::Field(selector) => &selector.ty,
            Self::Literal(_, ty) | Self::Record(_, ty) => ty,
            Self::Arithmetic(arithmetic) => &arithmetic.ty,
            Self::Comparison(_) | Self::Not(_) | Self::Junction(..) => &Type::Bool,
        }
    }

    fn operands(&self) -> Vec<&Self> {
        match self {
            Self::Field(_) | Self::Literal(..) | Self::Record(..) => Vec::new(),
            Self::Comparison(comparison) => comparison.operands.iter().collect(),
            Self::Arithmetic(arithmetic) => arithmetic.operands.iter().collect(),
            Self::Not(operand) => vec![operand],
            Self::Junction(_, operands) => operands.iter().map(|(operand, _)| operand).collect(),
        }
    }

    pub fn selectors(&self) -> Vec<&Selector> {
        match self {
            Self::Field(selector) => vec![selector],
            Self::Record(fields, _) => fields.iter().map(|(_, selector)| selector).collect(),
            _ => self.operands().into_iter().flat_map(Self::selectors).collect(),
        }
    }

    /// Its comparisons, but for those under `or`, which may well try a value as one kind and then as another.
    pub fn comparisons(&self) -> Vec<&Comparison> {
        match self {
            Self::Comparison(comparison) => vec![comparison],
            Self::Junction(Junction::Or, _) => Vec::new(),
            _ => self.operands().into_iter().flat_map(Self::comparisons).collect(),
        }
    }

    /// As [`Expression::outcomes`](super::Expression::outcomes).
    pub fn outcomes(&self) -> (Predicate, Predicate) {
        match self {
            Self::Field(_) | Self::Literal(..) | Self::Record(..) => (Predicate::ALWAYS, Predicate::NEVER),
            Self::Comparison(comparison) => comparison.outcomes(),
            _ if self.operands().iter().any(|operand| *operand.ty() == Type::Any) => {
                (Predicate::ALWAYS, Predicate::ALWAYS)
            }
            Self::Arithmetic(_) => (Predicate::ALWAYS, Predicate::ALWAYS),
            Self::Not(operand) => (Predicate::ALWAYS, operand.outcomes().1),
            Self::Junction(junction, operands) => {
                let (keeps, fails): (Vec<_>, Vec<_>) = operands.iter().map(|(operand, _)| operand.outcomes()).unzip();
                let keeps = if *junction == Junction::Or { Predicate::any(keeps) } else { Predicate::all(keeps) };
                (keeps, Predicate::any(fails))
            }
        }
    }

    /// The values for all rows of `batch`, with null where a row failed.
    pub fn evaluate(&self, batch: &Batch) -> Result<(ArrayRef, Failures)> {
        match self {
            Self::Field(selector) => Ok((selector.get(batch)?, Failures::new())),
            Self::Literal(value, ty) => {
                let one = column::from_values(ty, [value.clone()])?;
                Ok((column::take(&one, &vec![0; batch.rows])?, Failures::new()))
            }
            Self::Record(fields, _) => {
                let children = fields.iter().map(|(name, field)| Ok((name.as_str(), field.get(batch)?)));
                Ok((column::record(children.collect::<Result<Vec<_>>>()?, batch.rows, None)?, Failures::new()))
            }
            Self::Comparison(comparison) => comparison.evaluate(batch),
            Self::Arithmetic(arithmetic) => arithmetic.evaluate(batch),
            Self::Not(operand) => {
                let (values, failures) = operand.evaluate_as_bools(batch)?;
                Ok((Arc::new(BooleanArray::new(!values.as_boolean().values(), values.nulls().cloned())), failures))
            }
            Self::Junction(junction, operands) => {
                junction.evaluate(batch.rows, operands, |(operand, columns), rows| {
                    operand.evaluate_as_bools(&take_for(batch, columns, rows)?)
                })
            }
        }
    }

    fn evaluate_as_bools(&self, batch: &Batch) -> Result<(ArrayRef, Failures)> {
        let (values, mut failures) = self.evaluate(batch)?;
        let (bools, conversion_errors) = convert_column(&values, &Type::Bool)?;
        merge_failures(&mut failures, Failure::of_conversion_errors(conversion_errors));
        Ok((bools, failures))
    }
}
