//! Putting a grouping together from its keys and aggregates.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_schema::DataType;
use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::{Field, Schema, Type};
use cofferdam_data::window::{Firing, PaneTime, Windowing};

use super::aggregate::{Aggregation, describe_value};
use super::fanout::Fanout;
use super::merge::FinalAggregate;
use super::partial::PartialAggregate;
use super::results::Aggregates;
use super::triggered::Triggered;
use crate::graph::{Node, Settings};
use crate::operator::{
    AggregateSignature, Collection, DefaultRow, Edge, Exchange, Outlet, Port, Projection, StateSignature,
};
use crate::state::MemoryBudget;
use crate::transforms::errors::{Catcher, ErrorHandling};
use crate::transforms::expression::{Expression, Scope};
use crate::transforms::late::LateRows;
use crate::transforms::origins;
use crate::transforms::{Binder, Outputs, retiming, window_into};

/// What all the steps of one grouping share.
pub struct Combine {
    pub key_names: Vec<String>,
    pub keys: Vec<Expression>,
    pub aggregations: Vec<Aggregation>,
    /// The types of the key's columns, and of the accumulators.
    pub key_types: Vec<DataType>,
    pub accumulator_types: Vec<DataType>,
    pub schema: Schema,
    pub windowing: Windowing,
    pub firing: Firing,
    /// Whether [`Triggered`] is its second half.
    pub is_triggered: bool,
    pub emits_default: bool,
    pub catcher: Arc<Catcher>,
    pub late: LateRows,
    pub memory: Arc<MemoryBudget>,
}

impl Combine {
    /// The period of its windows, if they overlap and can [share slices](super::slices).
    pub fn slice_period(&self) -> Option<i64> {
        let Windowing::Sliding { size, period, .. } = self.windowing else { return None };
        let depends_on_window =
            self.keys.iter().any(Expression::is_call) || self.aggregations.iter().any(Aggregation::depends_on_window);
        (size > period && !self.is_triggered && !depends_on_window).then_some(period)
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
    /// For each aggregate, what it takes of a row, if the pipeline says.
    values: Vec<Option<String>>,
    names: HashSet<String>,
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
        Ok(Self { settings, ..Self::of_part(input, errors) })
    }

    /// For one of a transform's groupings, whose dead letters the transform gathers itself.
    pub fn of_part(input: Collection, errors: ErrorHandling<'a>) -> Self {
        Self {
            input,
            emits_default: false,
            offers_default: false,
            settings: Settings::NONE,
            errors,
            fields: Vec::default(),
            keys: Vec::default(),
            aggregations: Vec::default(),
            fanout: None,
            values: Vec::default(),
            names: HashSet::default(),
        }
    }

    /// `node` is a field, a list of fields, or a mapping of names to expressions.
    pub fn group_by(&mut self, binder: &mut Binder<'_>, node: &Node) -> Result<()> {
        for (name, source) in Expression::named(node)? {
            let key = if node.is_map() {
                Expression::bind(binder, source, Scope::new(&self.input.schema, &self.errors.policy))?
            } else {
                Expression::field(self.input.schema.select(name.text()?).map_err(|error| error.at(name.span))?)
            };
            self.add_key(name.text()?, name, key)?;
        }
        Ok(())
    }

    /// With no `key`, a row of two fields is a key and a value, as a pair is in Beam.
    pub fn group_by_or_first_field(&mut self, binder: &mut Binder<'_>, key: Option<&Node>) -> Result<()> {
        match (key, self.input.schema.clone().fields()) {
            (None, [Field { name, .. }, _]) => {
                self.add_key(name, binder.config, Expression::field(self.input.schema.select(name)?))
            }
            _ => self.group_by(binder, self.settings.require("key")?),
        }
    }

    pub fn input_key(&self) -> Vec<String> {
        self.fields[..self.keys.len()].iter().map(|field| field.name.clone()).collect()
    }

    /// Keys must be added before aggregates.
    pub fn add_key(&mut self, name: &str, at: &Node, key: Expression) -> Result<()> {
        origins::check_key(key.ty(), &key.origins()).map_err(|error| error.at(at.span))?;
        self.declare(Field::new(name, key.ty().clone()).with_origins(key.origins()), at)?;
        self.keys.push(key);
        Ok(())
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
        self.add(name.text()?, name, aggregation)?;
        // A count is the same whatever it counts.
        if !super::is_count(function) {
            self.name_value(value.unwrap_or(name));
        }
        Ok(())
    }

    /// Says which setting the last aggregate's value comes from.
    pub fn name_value(&mut self, value: &Node) {
        if let Some(last) = self.values.last_mut() {
            *last = Some(describe_value(value));
        }
    }

    pub fn add(&mut self, name: &str, at: &Node, aggregation: Aggregation) -> Result<()> {
        self.declare(Field::new(name, aggregation.result.clone()), at)?;
        self.aggregations.push(aggregation);
        self.values.push(None);
        Ok(())
    }

    pub fn fan_out(&mut self, binder: &mut Binder<'_>, node: Option<&Node>) -> Result<()> {
        let key = Schema::Fixed(self.fields[..self.keys.len()].into());
        self.fanout = node.map(|node| Fanout::bind(binder, node, &key, &self.errors.policy)).transpose()?;
        Ok(())
    }

    fn declare(&mut self, field: Field, at: &Node) -> Result<()> {
        let name = &field.name;
        if !self.names.insert(name.clone()) {
            return Err(at.error(format!("the output has two fields `{name}`")));
        }
        self.fields.push(field);
        Ok(())
    }

    pub fn finish(self, binder: &mut Binder<'_>) -> Result<Outputs> {
        let schema = &self.input.schema;
        let projection = self
            .keys
            .iter()
            .map(|key| key.projection(schema))
            .chain(self.aggregations.iter().map(|each| each.projection(schema)));
        binder.reads(&self.input, projection.fold(Projection::default(), |all, more| all.and(&more)), false);
        binder.audit(&self.input, self.keys.iter().flat_map(|key| key.audits(schema)));
        binder.audit(&self.input, self.aggregations.iter().flat_map(|each| each.audits(schema)));
        let (outputs, late) = self.add_steps(binder)?;
        LateRows::attach(binder, late, outputs)
    }

    /// As [`add_steps`](Self::add_steps), for a grouping that has no dead letters.
    pub fn into_rows(self, binder: &mut Binder<'_>) -> Result<(Collection, Option<Collection>)> {
        let (outputs, late) = self.add_steps(binder)?;
        Ok((outputs.main.ok_or_else(|| Error::internal("a grouping has no output"))?, late))
    }

    /// Returns the outputs, and the late rows if they are kept.
    pub fn add_steps(self, binder: &mut Binder<'_>) -> Result<(Outputs, Option<Collection>)> {
        let key = self.input_key();
        let Self { input, emits_default, offers_default, errors, fields, keys, aggregations, values, fanout, .. } =
            self;
        let Collection { windowing, ref firing, is_stream, .. } = input;
        if is_stream && windowing == Windowing::Global && firing.trigger.is_default() {
            return Err(Error::invalid("a stream's global window never closes, so this grouping would give nothing")
                .help("give it `windowing` with a size, or with a `trigger`"));
        }
        window_into::require_windows(binder, &input)?;
        retiming::check_watermark(binder, &input)?;
        let is_triggered =
            is_stream && (!firing.fires_once() || windowing.merges() || firing.time != PaneTime::EndOfWindow);
        let (key_fields, results) = fields.split_at(key.len());
        let mut signature = StateSignature::of_windows(&input).and("key", Schema::Fixed(key_fields.into()));
        for ((field, aggregation), value) in results.iter().zip(&aggregations).zip(values) {
            signature.aggregates.push(AggregateSignature {
                name: field.name.clone(),
                encoding: aggregation.encoding.clone(),
                value,
                is_added: false,
            });
        }
        let calls_functions =
            keys.iter().any(Expression::is_call) || aggregations.iter().any(Aggregation::calls_functions);
        let accumulator_types =
            aggregations.iter().map(|aggregation| Ok(aggregation.no_accumulators()?.data_type().clone()));
        let combine = Arc::new(Combine {
            key_names: key.clone(),
            key_types: key_fields.iter().map(|field| field.ty.to_arrow()).collect(),
            accumulator_types: accumulator_types.collect::<Result<_>>()?,
            keys,
            aggregations,
            schema: input.schema.clone(),
            windowing,
            firing: firing.clone(),
            is_triggered,
            emits_default,
            catcher: errors.catcher.clone(),
            late: LateRows::new(binder, &input),
            memory: binder.job.memory.clone(),
        });

        let shared = combine.clone();
        let batch_rows = binder.environment.batch_rows;
        let partial = binder.mapping("partial", &input, calls_functions, move |pool| {
            PartialAggregate::new(shared.clone(), batch_rows, pool)
        });
        // Fanout keeps a part until its window closes, which would hide its rows from a trigger.
        let before_shuffle = fanout
            .filter(|_| !is_triggered)
            .map_or(partial, |fanout| fanout.add_steps(binder, partial, &combine, signature.clone()));
        let exchange = if key.is_empty() { Exchange::Gather } else { Exchange::ByKey(key.len()) };
        let shuffle = vec![Edge { from: Outlet { step: before_shuffle, port: Port::MAIN }, exchange }];
        let shared = combine.clone();
        let merge = if is_triggered {
            binder.stateful("final", shuffle, signature, move || Triggered::new(&shared))
        } else {
            binder.stateful("final", shuffle, signature, move || FinalAggregate::new(&shared))
        };

        let late = combine.late.collect(binder, &input, &[partial, merge]);
        let output = Collection {
            windowing: windowing.after_grouping(),
            firing: firing.after_grouping(),
            may_have_times: windowing != Windowing::Global
                || (input.may_have_times && firing.time != PaneTime::EndOfWindow),
            estimate: input.estimate.as_ref().map(|rows| rows.grouped(key.iter().map(String::as_str))),
            default: offers_default.then(|| default_row(combine)),
            key,
            ..input.derive(merge, Port::MAIN, Schema::Fixed(fields.into()))
        };
        Ok((errors.attach(binder, &input, &[partial, merge], output.into())?, late))
    }
}

/// The one row that a global combine gives for a window with no input.
fn default_row(combine: Arc<Combine>) -> DefaultRow {
    DefaultRow(Arc::new(move |window| {
        let mut aggregates = Aggregates::new(&combine);
        let (row, failures) = aggregates.of_nothing(window)?;
        aggregates.close()?;
        failures.first().map_or(Ok(row), |(_, failure)| Err(Error::failed(format!("its default failed {failure}"))))
    }))
}
