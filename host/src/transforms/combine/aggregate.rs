//! One entry of `combine`: a built-in or a sandboxed CombineFn, on one value of each row.

use std::sync::Arc;

use arrow_array::ArrayRef;

use super::{extremes, lists, sums};
use crate::base::{Error, Result};
use crate::graph::Node;
use crate::operator::Failures;
use crate::row::{Batch, Field, Nulls, Schema, Selector, Type, Value, check_fit, column};
use crate::sandbox::wire::Declared;
use crate::sandbox::{Combiner, FunctionKind};
use crate::state::Groups;
use crate::transforms::Binder;
use crate::transforms::call::{FunctionSpec, Usage, fit};
use crate::transforms::errors::Policy;
use crate::window::Window;

/// A CombineFn over many groups at once. It keeps nothing between calls.
pub trait Aggregate: Send {
    /// An accumulator for each group of `values`, and the rows that it rejects.
    fn add(&mut self, values: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)>;

    /// One accumulator for each group of `accumulators`, and the groups that failed.
    fn merge(&mut self, accumulators: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)>;

    /// The result of each merged accumulator, and those that failed.
    fn extract(&mut self, accumulators: &ArrayRef, _windows: &[Window]) -> Result<(ArrayRef, Failures)> {
        Ok((accumulators.clone(), Failures::new()))
    }

    /// An accumulator that nothing was added to. A built-in has none, since its result is known.
    fn create(&mut self, _window: Window) -> Result<Option<ArrayRef>> {
        Ok(None)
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
    /// The result for no values.
    pub empty: Value,
    pub make: MakeAggregate,
}

impl Builtin {
    pub fn new(input: Type, result: Type, empty: Value, aggregate: impl Aggregate + Clone + Sync + 'static) -> Self {
        Self { input, result, empty, make: Box::new(move || Box::new(aggregate.clone())) }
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
    empty: Value,
    pub result: Type,
    pub make: MakeAggregate,
}

enum ValueSource {
    Field(Selector),
    /// Several fields as a struct. `count` needs none.
    Struct(Vec<(String, Selector)>),
}

impl Aggregation {
    /// `value` is what the pipeline gave, or else the name of a field to fall back on, which `count` does not need.
    pub fn bind(
        binder: &mut Binder<'_>,
        function: &Node,
        value: Result<&Node, &Node>,
        schema: &Schema,
        policy: &Policy,
    ) -> Result<Self> {
        let builtin = match function.get("type") {
            Some(_) => Some(function.settings("a built-in function", &["type"])?.require("type")?),
            None => Some(function).filter(|function| !function.is_map()),
        };
        let value = match value {
            Err(_) if super::is_count(function) => ValueSource::Struct(vec![]),
            Ok(node) | Err(node) => ValueSource::parse(node, schema)?,
        };
        let found = value.ty();
        if let Some(builtin) = builtin {
            let unsuited = || {
                builtin.error(format!("`{}` cannot combine values of {found}", builtin.spelling().unwrap_or_default()))
            };
            let builtin = builtin.choice("combine function", &BUILTINS)?(&found).ok_or_else(unsuited)?;
            return Ok(Self::builtin(value, builtin));
        }
        let spec = FunctionSpec::parse(function, &[])?;
        let function = spec.bind(binder, found.clone(), policy, Usage::of(&[FunctionKind::Combine]))?;
        check_fit(&found, &function.input().ty).map_err(|reason| {
            Error::invalid(format!("the value does not suit `{}`: {reason}", function.info.name)).at(spec.name.span)
        })?;
        let (input, result, label) =
            (function.input().clone(), function.result_type().clone(), Some(function.label.clone()));
        Ok(Self {
            value,
            input,
            label,
            result,
            empty: Value::Null,
            make: Box::new(move || Box::new(Combiner::new(function.clone()))),
        })
    }

    fn builtin(value: ValueSource, Builtin { input, result, empty, make }: Builtin) -> Self {
        Self { value, input: Declared { ty: input, nulls: Nulls::default() }, label: None, result, empty, make }
    }

    /// A list of the value that a setting names.
    pub fn gather_setting(value: &Node, schema: &Schema) -> Result<Self> {
        ValueSource::parse(value, schema).map(|value| Self::gather(value, lists::gather))
    }

    /// A list of the rows, without the fields in `except` unless the rows are open.
    pub fn gather_rest(schema: &Schema, except: &[String]) -> Self {
        let fields = schema.fields().iter().enumerate().filter(|(_, field)| !except.contains(&field.name));
        let fields = fields.map(|(index, field)| (field.name.clone(), Selector::column(index, field.ty.clone())));
        match schema {
            Schema::Open => Self::gather(ValueSource::Field(Selector::column(0, Type::Any)), lists::gather),
            Schema::Fixed(_) => Self::gather(ValueSource::Struct(fields.collect()), lists::gather),
        }
    }

    /// A list of a field's values that are not null.
    pub fn gather_present(field: Selector) -> Self {
        Self::gather(ValueSource::Field(field), lists::gather_present)
    }

    fn gather(value: ValueSource, add: lists::Add) -> Self {
        let ty = value.ty();
        Self::builtin(value, lists::collecting(ty.clone(), Type::list(ty), add))
    }

    /// The result for no values at all, and its failure if it has one.
    pub fn of_nothing(&self, aggregate: &mut dyn Aggregate, window: Window) -> Result<(ArrayRef, Failures)> {
        match aggregate.create(window)? {
            Some(accumulator) => aggregate.extract(&accumulator, &[window]),
            None => Ok((column::from_values(&self.result, self.empty.clone().convert(&self.result))?, Failures::new())),
        }
    }

    pub fn rows_at_once(&self) -> usize {
        self.input.ty.rows_at_once()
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
