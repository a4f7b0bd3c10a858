//! One value for each row: an expression of the generic language, a formula in SQL, or a function's result.

mod arithmetic;
mod comparison;
mod formula;
mod generic;
mod junction;
mod mapping;
mod parse;

use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use cofferdam_data::failure::Failures;

pub use formula::{Formula, FormulaEvaluator, SqlLanguage};
pub use junction::{Junction, take_for};
pub use mapping::{MOST_MADE, Mapping, evaluate_together, too_large};

use cofferdam_data::base::Result;
use cofferdam_data::row::{Batch, Field, Origins, Schema, Selector, Type, check_fit, column};
use cofferdam_sandbox::{FunctionKind, InstancePool};

use self::generic::Generic;
use super::Binder;
use super::audit::{Audit, FieldAudit};
use super::call::{Call, Caller, FunctionSpec, Language, Usage};
use super::errors::{Catcher, Policy};
use crate::graph::Node;
use crate::operator::{Predicate, Projection};
use crate::state::Reservation;

/// What the expressions of one transform share.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub schema: &'a Schema,
    pub policy: &'a Policy,
    pub usage: Usage<'a>,
}

impl<'a> Scope<'a> {
    pub fn new(schema: &'a Schema, policy: &'a Policy) -> Self {
        Self { schema, policy, usage: Usage::of(&[FunctionKind::Map, FunctionKind::Filter]) }
    }
}

#[derive(Clone)]
pub enum Expression {
    Generic(Generic),
    Formula(Arc<dyn Formula>),
    Call(Call),
}

impl Expression {
    pub fn bind(binder: &mut Binder<'_>, node: &Node, scope: Scope<'_>) -> Result<Self> {
        let language = binder.language()?;
        let source = match node.entries() {
            Ok([(key, source)]) if key.spelling() == Some("expression") => source,
            _ => node,
        };
        if language == Language::Generic && !FunctionSpec::is_function(source) {
            if source.is_map() {
                source.settings("an expression", &["expression", "callable", "path", "name"])?;
            }
            return parse::parse(source, scope.schema).map(Self::Generic).map_err(|error| error.at(source.span));
        }
        // Which other values count as true is for the language to say.
        let suits = |found: &Generic| scope.usage.inline_kind != FunctionKind::Filter || *found.ty() == Type::Bool;
        match parse::in_any_language(source, scope.schema).filter(suits) {
            Some(generic) => Ok(Self::Generic(generic)),
            None if language == Language::Sql && (!node.is_map() || node.get("expression").is_some()) => {
                (Language::sql(binder, source)?.expression)(binder, node, scope)
            }
            None => Call::bind(binder, node, scope.schema, scope.policy, scope.usage).map(Self::Call),
        }
    }

    /// Each name and expression of a mapping. A field's name, alone or in a list, stands for both.
    pub fn named(node: &Node) -> Result<Vec<(&Node, &Node)>> {
        if node.is_map() {
            return Ok(node.entries()?.iter().map(|(name, expression)| (name, expression)).collect());
        }
        if node.one_or_many().is_empty() {
            return Ok(Vec::new());
        }
        Ok(node.distinct_names()?.iter().map(|name| (name, name)).collect())
    }

    pub fn field(selector: Selector) -> Self {
        Self::Generic(Generic::Field(selector))
    }

    /// A struct of several fields.
    pub fn record(fields: Vec<(String, Selector)>) -> Self {
        let ty = Type::Struct(fields.iter().map(|(name, field)| Field::new(name, field.ty.clone())).collect());
        Self::Generic(Generic::Record(fields, ty))
    }

    /// Binds an expression whose results must convert to `wanted`.
    pub fn bind_as(binder: &mut Binder<'_>, node: &Node, scope: Scope<'_>, wanted: &Type) -> Result<Self> {
        let expression = Self::bind(binder, node, scope)?;
        let found = expression.ty();
        check_fit(found, wanted)
            .map_err(|_| node.error(format!("this gives {found}, and {} needs {wanted}", binder.kind)))?;
        Ok(expression)
    }

    pub fn ty(&self) -> &Type {
        match self {
            Self::Generic(generic) => generic.ty(),
            Self::Formula(formula) => formula.ty(),
            Self::Call(call) => call.function.result_type(),
        }
    }

    /// The origins of the field that it passes on, if that is all that it does.
    pub fn origins(&self) -> Origins {
        match self {
            Self::Generic(Generic::Field(selector)) => selector.origins.clone(),
            _ => Origins::default(),
        }
    }

    /// The position of the column that it passes on, if that is all that it does.
    pub fn column(&self) -> Option<usize> {
        match self {
            Self::Generic(Generic::Field(selector)) => selector.position(),
            _ => None,
        }
    }

    /// Two predicates: one that holds for every row for which it is true, and one for every row that may fail in it or
    /// reach a function.
    pub fn outcomes(&self) -> (Predicate, Predicate) {
        match self {
            Self::Generic(generic) => generic.outcomes(),
            Self::Formula(formula) => formula.outcomes(),
            Self::Call(_) => (Predicate::ALWAYS, Predicate::ALWAYS),
        }
    }

    pub fn projection(&self, schema: &Schema) -> Projection {
        match self {
            Self::Formula(formula) => {
                let fields = formula.columns().iter().filter_map(|&column| schema.fields().get(column));
                Projection { fields: fields.map(|field| field.name.clone()).collect(), quotes_rows: self.is_call() }
            }
            Self::Call(call) => call.projection(schema),
            Self::Generic(generic) => {
                let fields = generic.selectors().into_iter().filter_map(|selector| selector.field(schema));
                Projection { fields: fields.map(str::to_owned).collect(), quotes_rows: false }
            }
        }
    }

    /// The checks of it that have to wait for rows of `schema`.
    pub fn audits(&self, schema: &Schema) -> Vec<Box<dyn Audit>> {
        let fields = match self {
            Self::Call(call) => FieldAudit::of_call(call, schema),
            Self::Formula(_) => Vec::new(),
            Self::Generic(generic) => {
                generic.selectors().into_iter().filter_map(|field| FieldAudit::of(field, schema)).collect()
            }
        };
        let mut audits: Vec<_> = fields.into_iter().map(|field| Box::new(field) as Box<dyn Audit>).collect();
        if let Self::Generic(generic) = self {
            for comparison in generic.comparisons().into_iter().filter(|comparison| comparison.needs_audit()) {
                audits.push(Box::new(comparison.clone()));
            }
        }
        audits
    }

    /// Whether it calls a function.
    pub fn is_call(&self) -> bool {
        match self {
            Self::Generic(_) => false,
            Self::Formula(formula) => formula.calls_functions(),
            Self::Call(_) => true,
        }
    }

    pub fn evaluator(&self, pool: &InstancePool) -> Evaluator {
        match self {
            Self::Generic(generic) => Evaluator::Generic(generic.clone()),
            Self::Formula(formula) => Evaluator::Formula(formula.evaluator(pool)),
            Self::Call(call) => Evaluator::Call(Box::new(call.caller(pool))),
        }
    }
}

pub enum Evaluator {
    Generic(Generic),
    Formula(Box<dyn FormulaEvaluator>),
    Call(Box<Caller>),
}

impl Evaluator {
    pub fn is_formula(&self) -> bool {
        matches!(self, Self::Formula(_))
    }

    /// The values for all rows of `batch`, which is not empty. After a failure that ends the job they are null.
    pub fn evaluate_all(
        &mut self,
        batch: &Batch,
        catcher: &Catcher,
        memory: &mut Reservation,
    ) -> Result<(ArrayRef, Failures)> {
        let mut pieces = Vec::new();
        let mut failures = Failures::new();
        let mut done = 0;
        while done < batch.rows {
            // A slice costs something for each column, and a wide row may have an expression for each.
            let (values, failed) =
                if done == 0 { self.evaluate(batch)? } else { self.evaluate(&batch.slice(done..batch.rows))? };
            if matches!(self, Self::Call(_)) || values.len() < batch.rows {
                memory.grow(column::bytes(&values, 0..values.len()))?;
            }
            let is_fatal = !catcher.catches(&failed);
            failures.extend(failed.into_iter().map(|(row, failure)| (done as u32 + row, failure)));
            done += values.len();
            pieces.push(values);
            if is_fatal {
                pieces.push(arrow_array::new_null_array(pieces[0].data_type(), batch.rows - done));
                break;
            }
        }
        Ok((column::concat(&Type::Any, &pieces)?, failures))
    }

    /// The same rows, in an order that lets calls be large.
    pub fn arrange(&self, batch: Batch) -> Result<Batch> {
        match self {
            Self::Generic(_) => Ok(batch),
            Self::Formula(formula) => formula.arrange(batch),
            Self::Call(caller) => caller.arrange(batch),
        }
    }

    pub fn close(&mut self) -> Result<()> {
        match self {
            Self::Generic(_) => Ok(()),
            Self::Formula(formula) => formula.close(),
            Self::Call(caller) => caller.close(),
        }
    }

    /// As [`evaluate`](Self::evaluate), but with null for the rows that an `earlier` function has deferred. Those will come again.
    pub fn evaluate_undeferred(&mut self, batch: &Batch, earlier: &Failures) -> Result<(ArrayRef, Failures)> {
        let mut deferred = earlier
            .iter()
            .filter(|(row, failure)| failure.kind.is_deferral() && (*row as usize) < batch.rows)
            .peekable();
        if matches!(self, Self::Generic(_)) || deferred.peek().is_none() {
            return self.evaluate(batch);
        }
        let rows = Batch::rows_except(batch.rows, deferred.map(|(row, _)| *row));
        let (values, failures) = self.evaluate(&batch.take(&rows)?)?;
        let length = rows.get(values.len()).map_or(batch.rows, |&next| next as usize);
        let failures = failures.into_iter().map(|(row, failure)| (rows[row as usize], failure));
        Ok((column::scatter(&values, &rows[..values.len()], length)?, failures.collect()))
    }

    /// The values for some of the first rows of `batch`, at least one, with null where a row failed.
    pub fn evaluate(&mut self, batch: &Batch) -> Result<(ArrayRef, Failures)> {
        match self {
            Self::Generic(generic) => generic.evaluate(batch),
            Self::Formula(formula) => formula.evaluate(batch),
            Self::Call(caller) => {
                let processed = caller.process(batch)?;
                let output = &processed.outputs[0];
                Ok((column::scatter(&output.values, &output.parents, processed.rows)?, processed.failures))
            }
        }
    }
}
