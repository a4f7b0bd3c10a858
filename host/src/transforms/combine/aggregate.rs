//! One entry of `combine`: a built-in or a sandboxed CombineFn, on one value of each row.

use std::sync::Arc;

use arrow_array::ArrayRef;

use super::{extremes, lists, sums};
use crate::base::{Error, Result};
use crate::graph::Node;
use crate::operator::Failures;
use crate::row::{Batch, Field, Nulls, Schema, Selector, Type, check_fit, column};
use crate::sandbox::wire::Declared;
use crate::sandbox::{Combiner, FunctionKind};
use crate::state::Groups;
use crate::transforms::Binder;
use crate::transforms::call::{FunctionSpec, Usage, fit};
use crate::transforms::errors::Policy;

/// A CombineFn over many groups at once. It keeps nothing between calls.
pub trait Aggregate: Send {
    /// An accumulator for each group of `values`, and the rows that it rejects.
    fn add(&mut self, values: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)>;

    /// One accumulator for each group of `accumulators`, and the groups that failed.
    fn merge(&mut self, accumulators: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)>;

    /// The result of each merged accumulator, and those that failed.
    fn extract(&mut self, accumulators: &ArrayRef) -> Result<(ArrayRef, Failures)> {
        Ok((accumulators.clone(), Failures::new()))
    }

    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

pub type MakeAggregate = Box<dyn Fn() -> Box<dyn Aggregate> + Send + Sync>;

/// A built-in for one type of value.
pub struct Builtin {
    /// What values are converted to before they are added.
    pub input: Type,
    pub result: Type,
    pub make: MakeAggregate,
}

impl Builtin {
    pub fn new(input: Type, result: Type, aggregate: impl Aggregate + Clone + Sync + 'static) -> Option<Self> {
        Some(Self { input, result, make: Box::new(move || Box::new(aggregate.clone())) })
    }
}

/// Gives none for a type that the built-in cannot take.
type ForType = fn(&Type) -> Option<Builtin>;

const BUILTINS: [(&str, ForType); 9] = [
    ("sum", sums::sum),
    ("min", extremes::min),
    ("max", extremes::max),
    ("mean", sums::mean),
    ("count", sums::count),
    ("any", extremes::any),
    ("all", extremes::all),
    ("group", lists::group),
    ("concat", lists::concat),
];

pub struct Aggregation {
    value: ValueSource,
    input: Declared,
    /// The function's name and digest, if it is sandboxed.
    label: Option<Arc<str>>,
    pub result: Type,
    pub make: MakeAggregate,
}

enum ValueSource {
    Field(Selector),
    /// Several fields as a struct. `count` needs none.
    Struct(Vec<(String, Selector)>),
}

impl Aggregation {
    /// `node` is a function, or `{value, fn}`. With no `value`, the field `name` is the value.
    pub fn bind(binder: &mut Binder<'_>, name: &Node, node: &Node, schema: &Schema, policy: &Policy) -> Result<Self> {
        let (function, value) = match node.is_map() {
            true => {
                let settings = node.settings("an entry of `combine`", &["value", "fn"])?;
                (settings.require("fn")?, settings.get("value"))
            }
            false => (node, None),
        };
        let builtin = match function.get("type") {
            Some(_) => Some(function.settings("a built-in function", &["type"])?.require("type")?),
            None => Some(function).filter(|function| !function.is_map()),
        };
        let value = match value {
            None if builtin.and_then(Node::spelling) == Some("count") => ValueSource::Struct(vec![]),
            _ => ValueSource::parse(value.unwrap_or(name), schema)?,
        };
        let found = value.ty();
        if let Some(builtin) = builtin {
            let unsuited = || {
                builtin.error(format!("`{}` cannot combine values of {found}", builtin.spelling().unwrap_or_default()))
            };
            let Builtin { input, result, make } =
                builtin.choice("combine function", &BUILTINS)?(&found).ok_or_else(unsuited)?;
            return Ok(Self {
                value,
                input: Declared { ty: input, nulls: Nulls::default() },
                label: None,
                result,
                make,
            });
        }
        let spec = FunctionSpec::parse(function, &[])?;
        let function =
            spec.bind(binder, found.clone(), policy, Usage { kinds: &[FunctionKind::Combine], partitions: None })?;
        check_fit(&found, &function.input().ty).map_err(|reason| {
            Error::invalid(format!("the value does not suit `{}`: {reason}", function.info.name)).at(spec.name.span)
        })?;
        let (input, result, label) =
            (function.input().clone(), function.result_type().clone(), Some(function.label.clone()));
        Ok(Self { value, input, label, result, make: Box::new(move || Box::new(Combiner::new(function.clone()))) })
    }

    /// Each row's value as the function wants it, and the rows whose value does not fit.
    pub fn values(&self, batch: &Batch) -> Result<(ArrayRef, Failures)> {
        let values = match &self.value {
            ValueSource::Field(selector) => selector.get(batch)?,
            ValueSource::Struct(fields) => {
                let children = fields.iter().map(|(name, selector)| Ok((name.as_str(), selector.get(batch)?)));
                column::record(children.collect::<Result<Vec<_>>>()?, batch.rows, None)?
            }
        };
        let (values, mut failures) = fit(&values, &self.input)?;
        failures.iter_mut().for_each(|(_, failure)| failure.function = self.label.clone());
        Ok((values, failures))
    }
}

impl ValueSource {
    fn parse(node: &Node, schema: &Schema) -> Result<Self> {
        let select = |name: &Node| schema.select(name.text()?).map_err(|error| error.at(name.span));
        let named = |name: &Node, column: &Node| Ok((name.text()?.to_owned(), select(column)?));
        match (node.items(), node.is_map()) {
            (Ok(names), _) => names.iter().map(|name| named(name, name)).collect::<Result<_>>().map(Self::Struct),
            (_, true) => node
                .entries()?
                .iter()
                .map(|(name, column)| named(name, column))
                .collect::<Result<_>>()
                .map(Self::Struct),
            _ => select(node).map(Self::Field),
        }
    }

    fn ty(&self) -> Type {
        match self {
            Self::Field(selector) => selector.ty.clone(),
            Self::Struct(fields) => {
                Type::Struct(fields.iter().map(|(name, field)| Field::new(name, field.ty.clone())).collect())
            }
        }
    }
}

impl Aggregate for Combiner {
    fn add(&mut self, values: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        let (accumulators, mut failures) = Combiner::add(self, &lists::gather(values, groups)?)?;
        failures.iter_mut().for_each(|(index, _)| *index = groups.rows[*index as usize]);
        Ok((accumulators, failures))
    }

    fn merge(&mut self, accumulators: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        Combiner::merge(self, &lists::join(accumulators, groups)?)
    }

    fn extract(&mut self, accumulators: &ArrayRef) -> Result<(ArrayRef, Failures)> {
        Combiner::extract(self, accumulators)
    }

    fn close(&mut self) -> Result<()> {
        Combiner::close(self)
    }
}
