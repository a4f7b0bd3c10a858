//! Putting a grouping together from its keys and aggregates.

use std::sync::Arc;

use super::aggregate::Aggregation;
use super::fanout::Fanout;
use super::lift::Lift;
use super::merge::Merge;
use crate::base::{Error, Result};
use crate::graph::{Node, Settings};
use crate::operator::{Collection, DefaultRow, Edge, Exchange, Failures, Outlet, Port, merge_failures};
use crate::row::{Batch, Field, PerRow, Schema, Selector, Type};
use crate::state::MemoryBudget;
use crate::transforms::errors::{Catcher, ErrorHandling};
use crate::transforms::expression::{Expression, Scope};
use crate::transforms::{Binder, Outputs};
use crate::window::{Pane, Window, Windowing};

/// What all the steps of one grouping share.
pub struct Combine {
    pub key_names: Vec<String>,
    pub keys: Vec<Expression>,
    pub aggregations: Vec<Aggregation>,
    pub merges_windows: bool,
    pub emits_default: bool,
    pub catcher: Arc<Catcher>,
    pub memory: Arc<MemoryBudget>,
}

impl Combine {
    /// The one row that a global combine gives for no input.
    pub fn default_row(&self, window: Window) -> Result<(Batch, Failures)> {
        let (mut columns, mut failures) = (Vec::new(), Failures::new());
        for aggregation in &self.aggregations {
            let mut aggregate = (aggregation.make)();
            let (result, failed) = aggregation.of_nothing(aggregate.as_mut(), window)?;
            aggregate.close()?;
            columns.push(result);
            merge_failures(&mut failures, failed);
        }
        let (times, panes) = (PerRow::Same(window.last_instant()), PerRow::Same(Pane::ONLY.pack()));
        Ok((Batch { times, panes, ..Batch::new(columns, 1) }, failures))
    }
}

pub struct Combining<'a> {
    pub input: Collection,
    /// Gives a row even when there is no input.
    pub emits_default: bool,
    /// Gives a side input a value in windows that have no input.
    pub offers_default: bool,
    settings: Settings<'a>,
    errors: ErrorHandling<'a>,
    /// Those of the key, then those of the aggregates.
    fields: Vec<Field>,
    keys: Vec<Expression>,
    aggregations: Vec<Aggregation>,
    fanout: Option<Fanout>,
}

impl<'a> Combining<'a> {
    pub fn new(binder: &Binder<'a>, settings: Settings<'a>) -> Result<Self> {
        Self::with_input(binder, settings, binder.input()?)
    }

    /// For a grouping inside another transform, which runs no function.
    pub fn infallible(binder: &Binder<'a>, input: Collection) -> Result<Self> {
        Self::with_input(binder, Settings::NONE, input)
    }

    fn with_input(binder: &Binder<'a>, settings: Settings<'a>, input: Collection) -> Result<Self> {
        // A dead letter here holds either a row or a group.
        let errors = ErrorHandling::new(binder, settings, &input, Type::Any)?;
        Scope::new(settings, &input.schema, &errors.policy)?;
        let (fields, keys, aggregations) = Default::default();
        Ok(Self {
            input,
            emits_default: false,
            offers_default: false,
            settings,
            errors,
            fields,
            keys,
            aggregations,
            fanout: None,
        })
    }

    /// `node` is a field, a list of fields, or a mapping of names to expressions.
    pub fn group_by(&mut self, binder: &mut Binder<'_>, node: &Node) -> Result<()> {
        for (name, source) in Expression::named(node)? {
            let key = match node.is_map() {
                true => Expression::bind(
                    binder,
                    source,
                    Scope::new(self.settings, &self.input.schema, &self.errors.policy)?,
                )?,
                false => {
                    Expression::field(self.input.schema.select(name.text()?).map_err(|error| error.at(name.span))?)
                }
            };
            self.add_key(name.text()?, name, key)?;
        }
        Ok(())
    }

    /// With no `key`, a row of two fields is a key and a value, as a pair is in Beam.
    pub fn group_by_or_first_field(&mut self, binder: &mut Binder<'_>, key: Option<&Node>) -> Result<()> {
        match (key, self.input.schema.clone().fields()) {
            (None, [Field { name, ty }, _]) => {
                self.add_key(name, binder.config, Expression::field(Selector::column(0, ty.clone())))
            }
            _ => self.group_by(binder, self.settings.require("key")?),
        }
    }

    pub fn input_key(&self) -> Vec<String> {
        self.fields[..self.keys.len()].iter().map(|field| field.name.clone()).collect()
    }

    /// Keys must be added before aggregates.
    pub fn add_key(&mut self, name: &str, at: &Node, key: Expression) -> Result<()> {
        self.declare(name, at, key.ty().clone()).map(|()| self.keys.push(key))
    }

    /// Adds the field `name`: `function` of `value`, or else of the input's field of that name.
    pub fn aggregate(
        &mut self,
        binder: &mut Binder<'_>,
        name: &Node,
        function: &Node,
        value: Option<&Node>,
    ) -> Result<()> {
        let aggregation =
            Aggregation::bind(binder, function, value.ok_or(name), &self.input.schema, &self.errors.policy)?;
        self.add(name.text()?, name, aggregation)
    }

    pub fn add(&mut self, name: &str, at: &Node, aggregation: Aggregation) -> Result<()> {
        self.declare(name, at, aggregation.result.clone()).map(|()| self.aggregations.push(aggregation))
    }

    pub fn fan_out(&mut self, binder: &mut Binder<'_>, node: Option<&Node>) -> Result<()> {
        let key = Schema::Fixed(self.fields[..self.keys.len()].into());
        self.fanout = node.map(|node| Fanout::bind(binder, node, &key, &self.errors.policy)).transpose()?;
        Ok(())
    }

    fn declare(&mut self, name: &str, at: &Node, ty: Type) -> Result<()> {
        if self.fields.iter().any(|field| field.name == name) {
            return Err(at.error(format!("the output has two fields `{name}`")));
        }
        self.fields.push(Field::new(name, ty));
        Ok(())
    }

    pub fn finish(self, binder: &mut Binder<'_>) -> Result<Outputs> {
        let key = self.input_key();
        let Self { input, emits_default, offers_default, errors, fields, keys, aggregations, fanout, .. } = self;
        let (catcher, memory) = (errors.catcher.clone(), binder.monitor.job.memory.clone());
        let merges_windows = input.windowing.merges();
        let combine = Arc::new(Combine {
            key_names: key.clone(),
            keys,
            aggregations,
            merges_windows,
            emits_default,
            catcher,
            memory,
        });

        let (shared, batch_rows) = (combine.clone(), binder.environment.batch_rows);
        let lift = binder.operator("partial", vec![input.forward()], move || Lift::new(shared.clone(), batch_rows));
        let partial = fanout.map_or(lift, |fanout| fanout.add_steps(binder, lift, &combine));
        let exchange = if key.is_empty() { Exchange::Gather } else { Exchange::ByKey(key.len()) };
        let (shuffle, shared) = (Edge { from: Outlet { step: partial, port: Port::MAIN }, exchange }, combine.clone());
        let merge = binder.operator("final", vec![shuffle], move || Merge::new(shared.clone()));

        let default = offers_default.then(|| {
            DefaultRow(Arc::new(move |window| match combine.default_row(window)? {
                (row, failures) if failures.is_empty() => Ok(row),
                (_, failures) => Err(Error::failed(format!("its default failed {}", failures[0].1))),
            }))
        });
        let windowing = input.windowing.after_grouping();
        let rows = input.derive(merge, Port::MAIN, Schema::Fixed(fields.into()));
        let output = Collection { windowing, may_have_times: windowing != Windowing::Global, key, default, ..rows };
        errors.attach(binder, &input, &[lift, merge], output.into())
    }
}
