//! One entry of `combine`: a built-in or a sandboxed CombineFn, on one value of each row.

use std::sync::Arc;

use arrow_array::{ArrayRef, new_empty_array};
use cofferdam_data::base::{Error, Result};
use cofferdam_data::failure::{Failures, merge_failures};
use cofferdam_data::row::{Nulls, PerRow, Schema, Selector, Type, Value, check_fit, column, json};
use cofferdam_data::window::Window;
use cofferdam_sandbox::wire::Declared;
use cofferdam_sandbox::{Combiner, Function, FunctionKind, InstancePool};

use super::sandboxed::InSql;
use super::{extremes, latest, lists, once_each, quantile, sums};
use crate::context::TextDigest;
use crate::graph::{Node, Settings};
use crate::operator::Projection;
use crate::state::Groups;
use crate::transforms::audit::Audit;
use crate::transforms::call::{FunctionSpec, Language, Usage, fit};
use crate::transforms::errors::Policy;
use crate::transforms::expression::{Evaluator, Expression, Scope};
use crate::transforms::{Binder, origins};

/// A CombineFn over many groups at once. It keeps nothing between calls.
pub trait Aggregate: Send {
    /// An accumulator for each group of `values`, and the rows that it rejects.
    fn add(&mut self, values: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)>;

    /// As [`add`](Self::add), with each row's event time.
    fn add_timed(&mut self, values: &ArrayRef, _times: &PerRow, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        self.add(values, groups)
    }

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

    /// Accumulators from a checkpoint of any format, in the form that `add` gives.
    fn upgrade(&self, saved: &ArrayRef) -> Result<ArrayRef> {
        Ok(saved.clone())
    }

    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

pub type MakeAggregate = Box<dyn Fn(&InstancePool) -> Box<dyn Aggregate> + Send + Sync>;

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
        Self { input, result, empty, make: Box::new(move |_| Box::new(aggregate.clone())) }
    }
}

/// Whether `name` is that of a built-in combine function.
pub fn is_builtin(name: &str) -> bool {
    BUILTINS.iter().any(|(known, _)| *known == name)
}

/// Gives none for a type that the built-in cannot take.
type ForType = fn(&Type) -> Option<Builtin>;

const BUILTINS: [(&str, ForType); 13] = [
    ("sum", sums::sum),
    ("min", extremes::min),
    ("max", extremes::max),
    ("mean", sums::mean),
    ("count", sums::count),
    ("any", extremes::any),
    ("all", extremes::all),
    ("group", lists::group),
    ("concat", lists::concat),
    ("count_distinct", once_each::count_distinct),
    ("latest", latest::latest),
    ("median", quantile::median),
    // Its `q` is read as it is bound.
    ("quantile", quantile::median),
];

pub struct Aggregation {
    value: Expression,
    input: Declared,
    /// The function's name and digest, if it is sandboxed.
    label: Option<Arc<str>>,
    /// Whether its function may see the window, as through a side input.
    sees_window: bool,
    empty: Value,
    /// What the meaning of its accumulators depends on.
    pub encoding: String,
    pub result: Type,
    pub make: MakeAggregate,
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
        let language = binder.language()?;
        let value = match value {
            Err(_) if super::is_count(function) => Expression::record(vec![]),
            Err(name) => fields(name, schema)?,
            Ok(node) if is_computed(node, schema, language) => {
                Expression::bind(binder, node, Scope::new(schema, policy))?
            }
            Ok(node) => fields(node, schema)?,
        };
        let found = value.ty().clone();
        let named = function.get("type").unwrap_or(function);
        let is_builtin = named.spelling().is_some_and(is_builtin);
        let settings =
            |owner, keys| if function.is_map() { function.settings(owner, keys) } else { Ok(Settings::NONE) };
        let spec = if named.is_map() {
            FunctionSpec::parse(function, language, &[])?
        } else if is_builtin || language == Language::Generic {
            let is_code = named.spelling().is_some_and(|text| text.contains(['.', ' ', '(']) || text.ends_with("Fn"));
            let builtin = named.choice("combine function", &BUILTINS);
            let builtin = builtin.map_err(|error| if is_code { Language::suggest(error) } else { error })?;
            let builtin = if named.spelling() == Some("quantile") {
                quantile::quantile(&found, quantile::read_fraction(function)?)
            } else {
                settings("a built-in function", &["type"])?;
                builtin(&found)
            };
            match named.spelling() {
                Some("min" | "max") => origins::check_order(&value.origins()).map_err(|error| error.at(named.span))?,
                Some("count_distinct") => {
                    origins::check_key(&found, &value.origins()).map_err(|error| error.at(named.span))?
                }
                Some("latest") => latest::check_times(binder, named)?,
                _ => {}
            }
            let unsuited =
                || named.error(format!("`{}` cannot combine values of {found}", named.spelling().unwrap_or_default()));
            return Ok(Self::builtin(named.text()?, value, builtin.ok_or_else(unsuited)?));
        } else {
            let settings = settings("a combine function", &["type", "config", "args", "output_type"])?;
            FunctionSpec::of_type(named, settings, language.interpreter(named)?)
        };
        let function = spec.bind(binder, found, policy, Usage::of(&[FunctionKind::Combine]))?;
        Self::sandboxed(function, value).map_err(|error| error.at(spec.name.span))
    }

    /// A CombineFn that has been bound to the type of `value`.
    pub fn sandboxed(function: Arc<Function>, value: Expression) -> Result<Self> {
        check_fit(value.ty(), &function.input().ty)
            .map_err(|reason| Error::invalid(format!("the value does not suit `{}`: {reason}", function.info.name)))?;
        let input = function.input().clone();
        let result = function.result_type().clone();
        let label = Some(function.label.clone());
        Ok(Self {
            value,
            input,
            label,
            sees_window: function.depends_on_window(),
            result,
            empty: Value::Null,
            encoding: format!("a function with the fingerprint {}", function.fingerprint()),
            make: Box::new(move |pool| Box::new(Combiner::in_pool(function.clone(), pool))),
        })
    }

    /// The same CombineFn as SQL wants an aggregate: it never sees a null, it gives null for no values, and its results are of
    /// the type that was planned.
    pub fn for_sql(mut self, result: Type) -> Self {
        self.input.nulls.forbidden = false;
        self.result = result.clone();
        let make = self.make;
        Self { make: Box::new(move |pool| Box::new(InSql { inner: make(pool), result: result.clone() })), ..self }
    }

    /// The built-in that a pipeline calls `name`.
    pub fn named(name: &str, value: Expression) -> Result<Self> {
        if matches!(name, "min" | "max") {
            origins::check_order(&value.origins())?;
        }
        let builtin = BUILTINS.iter().find(|(known, _)| *known == name).and_then(|(_, builtin)| builtin(value.ty()));
        let unsuited = || Error::invalid(format!("`{name}` cannot combine values of {}", value.ty()));
        let builtin = builtin.ok_or_else(unsuited)?;
        Ok(Self::builtin(name, value, builtin))
    }

    /// The same, with another result for no values.
    pub fn with_empty(self, empty: Value) -> Self {
        Self { empty, ..self }
    }

    /// `name` stands for the form of its accumulators in a checkpoint.
    pub fn builtin(name: &str, value: Expression, Builtin { input, result, empty, make }: Builtin) -> Self {
        let encoding = if name == "count" { "`count`".to_owned() } else { format!("`{name}` of {input}") };
        Self {
            value,
            input: Declared { ty: input, nulls: Nulls::default() },
            label: None,
            sees_window: false,
            result,
            empty,
            encoding,
            make,
        }
    }

    /// A list of the value that a setting names.
    pub fn gather_setting(value: &Node, schema: &Schema) -> Result<Self> {
        fields(value, schema).map(|value| Self::gather(value, lists::gather))
    }

    /// A list of the rows, without the fields in `except` unless the rows are open.
    pub fn gather_rest(schema: &Schema, except: &[String]) -> Self {
        let fields = schema.fields().iter().enumerate().filter(|(_, field)| !except.contains(&field.name));
        let fields = fields.map(|(index, field)| (field.name.clone(), Selector::column(index, field.ty.clone())));
        match schema {
            Schema::Open => Self::gather(Expression::field(Selector::column(0, Type::Any)), lists::gather),
            Schema::Fixed(_) => Self::gather(Expression::record(fields.collect()), lists::gather),
        }
    }

    /// A list of a field's values that are not null.
    pub fn gather_present(field: Selector) -> Self {
        Self::gather(Expression::field(field), lists::gather_present)
    }

    fn gather(value: Expression, add: lists::Add) -> Self {
        let ty = value.ty().clone();
        Self::builtin("group", value, lists::collecting(ty.clone(), Type::list(ty), add))
    }

    /// The result for no values at all, and its failure if it has one.
    pub fn of_nothing(&self, aggregate: &mut dyn Aggregate, window: Window) -> Result<(ArrayRef, Failures)> {
        match aggregate.create(window)? {
            Some(accumulator) => aggregate.extract(&accumulator, &[window]),
            None => Ok((column::from_values(&self.result, self.empty.clone().convert(&self.result))?, Failures::new())),
        }
    }

    pub fn projection(&self, schema: &Schema) -> Projection {
        self.value.projection(schema).and(&Projection { quotes_rows: self.label.is_some(), ..Projection::default() })
    }

    pub fn audits(&self, schema: &Schema) -> Vec<Box<dyn Audit>> {
        self.value.audits(schema)
    }

    pub fn rows_at_once(&self) -> usize {
        self.input.ty.rows_at_once()
    }

    /// One thread's way to work out each row's value.
    pub fn evaluator(&self, pool: &InstancePool) -> Evaluator {
        self.value.evaluator(pool)
    }

    pub fn calls_functions(&self) -> bool {
        self.label.is_some() || self.value.is_call()
    }

    /// Whether the same rows may give another accumulator in another window.
    pub fn depends_on_window(&self) -> bool {
        self.sees_window || self.value.is_call()
    }

    /// A column of no accumulators, which has their type.
    pub fn no_accumulators(&self) -> Result<ArrayRef> {
        let no_values = new_empty_array(&self.input.ty.to_arrow());
        Ok((self.make)(&InstancePool::default()).add(&no_values, &Groups::consecutive(std::iter::empty()))?.0)
    }

    /// The values that its evaluator gave, as the function wants them, and the rows that failed or do not fit.
    pub fn fit(&self, (values, mut failures): (ArrayRef, Failures)) -> Result<(ArrayRef, Failures)> {
        let (values, mut conversion_errors) = fit(&values, &self.input)?;
        conversion_errors.iter_mut().for_each(|(_, failure)| failure.function = self.label.clone());
        merge_failures(&mut failures, conversion_errors);
        Ok((values, failures))
    }
}

/// Whether a `value` is an expression. Otherwise it names a field, or the fields of a struct.
fn is_computed(node: &Node, schema: &Schema, language: Language) -> bool {
    // A struct's field may be called `path` too.
    let is_file = |path: &str| [".wasm", ".py", ".js"].iter().any(|ending| path.ends_with(ending));
    node.spelling().is_some_and(|text| language != Language::Generic || schema.select(text).is_err())
        || node.get("expression").or(node.get("callable")).is_some()
        || node
            .get("ref")
            .and_then(Node::spelling)
            .is_some_and(|name| node.get("name").is_some() && schema.select(name).is_err())
        || node.get("path").and_then(Node::spelling).is_some_and(is_file)
}

fn fields(node: &Node, schema: &Schema) -> Result<Expression> {
    let select = |name: &Node| schema.select(name.text()?).map_err(|error| error.at(name.span));
    if node.spelling().is_some() {
        return select(node).map(Expression::field);
    }
    let named =
        Expression::named(node)?.into_iter().map(|(name, column)| Ok((name.text()?.to_owned(), select(column)?)));
    named.collect::<Result<_>>().map(Expression::record)
}

/// What an aggregate's `value` is, in words that stay the same while it does. Another build of a function is the same
/// value, and a text that is not a plain name is only a digest, since it may be long or hold a secret.
pub fn describe_value(value: &Node) -> String {
    let is_component = FunctionSpec::is_component(value, Language::Generic);
    let identity = value.get("expression").or(value.get("name").filter(|_| is_component)).unwrap_or(value);
    let mut text =
        identity.spelling().map_or_else(|| json::to_string(&identity.to_value()), |text| text.trim().to_owned());
    text.extend(value.get("inputs").map(|inputs| json::to_string(&inputs.to_value())));
    if text.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '.')) {
        format!("`{text}`")
    } else {
        format!("the expression #{}", TextDigest::of(&text))
    }
}
