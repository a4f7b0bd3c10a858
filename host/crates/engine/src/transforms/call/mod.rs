//! Using a sandboxed function from a transform.

mod caller;
pub mod dependencies;
mod inline;
mod input;
mod language;
mod load;
mod source;
mod spec;
mod usage;

use std::sync::Arc;

pub use caller::Caller;
pub use input::{InputMap, fit};
pub use language::Language;
pub use source::CodeSource;
pub use spec::FunctionSpec;
pub use usage::Usage;

use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::{Field, Nulls, Schema, Selector, TimeUnit, Type};
use cofferdam_sandbox::wire::Declared;
use cofferdam_sandbox::{Function, InstancePool};

use super::errors::Policy;
use super::{Binder, event_times};
use crate::graph::Node;
use crate::operator::Projection;

/// A function that is called on rows, and how its input is made from them.
#[derive(Clone)]
pub struct Call {
    pub function: Arc<Function>,
    pub is_expression: bool,
    /// For the function's input, then for its key if it takes one.
    inputs: Arc<[(InputMap, Declared)]>,
    /// That of the numbers which it takes as timestamps.
    unit: TimeUnit,
}

impl Call {
    pub fn bind(
        binder: &mut Binder<'_>,
        node: &Node,
        schema: &Schema,
        policy: &Policy,
        usage: Usage<'_>,
    ) -> Result<Self> {
        let spec = FunctionSpec::parse(
            node,
            binder.language()?,
            if usage.by_position { &[TimeUnit::KEY] } else { &["inputs", TimeUnit::KEY] },
        )?;
        // An expression names its fields.
        let usage = Usage { by_position: usage.by_position && !spec.is_expression(), ..usage };
        let sources = InputMap::sources(node.get("inputs"), schema)?;
        let offered = InputMap::offered(&sources, schema);
        let element = InputMap::element(&sources).map(|selector| selector.ty.clone());
        let function = spec.bind_with_element(binder, offered, element, policy, usage)?;
        let name = &function.info.name;
        let at_name = |error: Error| error.at(spec.name.span);
        if let Some(need) = function.need_of_par_do().filter(|_| usage.tags.is_none()) {
            return Err(spec.name.error(format!("`{name}` takes {need}, which only the `fn` of a ParDo gets")));
        }
        let element = InputMap::struct_element(&sources, &function.input().ty).filter(|_| !spec.is_expression());
        let input = if usage.takes_event_time && sources.is_empty() && function.input().ty == Type::Timestamp {
            if !binder.input()?.may_have_times {
                let error = Error::invalid(format!("`{name}` takes the event time, but these rows have none"));
                return Err(at_name(error.help("put AssignTimestamps before it")));
            }
            Ok(InputMap::EventTime)
        } else if usage.by_position {
            InputMap::by_position(name, function.input(), schema)
        } else if let Some(selector) = element {
            InputMap::of_value(name, &function.input().ty, selector.clone())
        } else {
            InputMap::new(name, function.input(), sources, schema)
        };
        let mut inputs = vec![(input.map_err(at_name)?, function.input().clone())];
        if let Some(wanted) = function.key() {
            inputs
                .push((InputMap::of_key(name, wanted, &key_fields(binder)?, schema).map_err(at_name)?, wanted.clone()));
        }
        let unit = event_times::read_unit(spec.settings)?;
        for (input, declared) in &inputs {
            for field in input.taken_as_times(&declared.ty) {
                event_times::check_unit(unit, &field.origins).map_err(at_name)?;
            }
        }
        Ok(Self {
            inputs: inputs.into(),
            function,
            is_expression: spec.is_expression(),
            unit: unit.unwrap_or_default(),
        })
    }

    /// A call on batches whose one column holds all that `function` takes.
    pub fn on_values(function: Arc<Function>, ty: Type) -> Result<Self> {
        let input = InputMap::of_value(&function.info.name, &function.input().ty, Selector::column(0, ty))?;
        let inputs = [(input, function.input().clone())].into();
        Ok(Self { function, is_expression: false, inputs, unit: TimeUnit::default() })
    }

    /// The same function on batches of the key's fields, which are `schema`, and then a timer.
    pub fn for_timers(&self, key: &[String], schema: &Schema) -> Result<Self> {
        let fields = [("family", Type::Int32), ("tag", Type::String), ("time", Type::Timestamp)];
        let ty = Type::Struct(fields.map(|(name, ty)| Field::new(name, ty)).into());
        let timer = InputMap::Value(Selector::column(key.len(), ty.clone()));
        let mut inputs = vec![(timer, Declared { ty, nulls: Nulls::default() })];
        if let Some(wanted) = self.function.key() {
            inputs.push((InputMap::of_key(&self.function.info.name, wanted, key, schema)?, wanted.clone()));
        }
        Ok(Self { inputs: inputs.into(), ..self.clone() })
    }

    pub fn projection(&self, schema: &Schema) -> Projection {
        let fields = self.inputs.iter().flat_map(|(input, _)| input.fields(schema));
        Projection { fields: fields.map(str::to_owned).collect(), quotes_rows: true }
    }

    pub fn inputs(&self) -> impl Iterator<Item = &InputMap> {
        self.inputs.iter().map(|(input, _)| input)
    }

    pub fn caller(&self, pool: &InstancePool) -> Caller {
        Caller::new(self.clone(), pool)
    }
}

/// The transform's `key`, or else that of the grouping before it.
pub fn key_fields(binder: &Binder<'_>) -> Result<Vec<String>> {
    match binder.config.get("key") {
        Some(key) => key.one_or_many().iter().map(|name| name.text().map(str::to_owned)).collect(),
        None => Ok(binder.input()?.key),
    }
}
