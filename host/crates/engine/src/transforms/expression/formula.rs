//! A formula is an expression that another crate has compiled. That is how SQL gets into a transform while the engine
//! knows nothing of SQL.

use arrow_array::ArrayRef;
use cofferdam_data::base::Result;
use cofferdam_data::failure::Failures;
use cofferdam_data::row::{Batch, Type};
use cofferdam_sandbox::InstancePool;

use super::{Expression, Scope};
use crate::graph::Node;
use crate::operator::Predicate;
use crate::transforms::{Bind, Binder};

/// What a build with SQL adds to the [`Registry`](crate::registry::Registry) for `language: sql`.
#[derive(Clone, Copy)]
pub struct SqlLanguage {
    /// Binds the text of one expression.
    pub expression: fn(&mut Binder<'_>, &Node, Scope<'_>) -> Result<Expression>,
    /// Binds a Combine whose aggregates are in SQL.
    pub combine: Bind,
}

pub trait Formula: Send + Sync {
    fn ty(&self) -> &Type;

    /// The positions of the columns that it reads.
    fn columns(&self) -> &[usize];

    fn calls_functions(&self) -> bool;

    /// As [`Expression::outcomes`].
    fn outcomes(&self) -> (Predicate, Predicate);

    fn evaluator(&self, pool: &InstancePool) -> Box<dyn FormulaEvaluator>;
}

/// One thread's way to work out a [`Formula`].
pub trait FormulaEvaluator: Send {
    fn ty(&self) -> &Type;

    /// The values for some of the first rows of `batch`, at least one, with null where a row failed.
    fn evaluate(&mut self, batch: &Batch) -> Result<(ArrayRef, Failures)>;

    /// The same rows, in an order that lets calls be large.
    fn arrange(&self, batch: Batch) -> Result<Batch>;

    fn close(&mut self) -> Result<()>;
}
