//! `Combine` and its relatives: aggregates for each key and window.
//!
//! [`partial`] folds each thread's rows into partial accumulators before the shuffle, sessions included, and [`merge`]
//! keeps those until the window closes, or [`triggered`] until it fires. An accumulator is an ordinary column.

mod added;
mod aggregate;
mod any_totals;
mod batch_sizer;
mod combining;
mod extremes;
mod fanout;
mod latest;
pub mod lists;
mod merge;
mod once_each;
mod partial;
mod quantile;
mod results;
mod sandboxed;
mod slices;
mod sums;
mod triggered;
mod values;

pub use aggregate::{Aggregate, Aggregation, Builtin};
pub use combining::Combining;
pub use values::COMBINE_VALUES;

use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::Schema;
use cofferdam_data::window::Windowing;

use super::call::Language;
use super::late::LateRows;
use super::{Binder, Outputs};
use crate::graph::{Content, Node, Settings};
use crate::registry::{FUNCTION_KEYS, TransformType};

pub const COMBINE: TransformType = TransformType {
    name: "Combine",
    keys: &[&["group_by", "combine", "hot_key_fanout", LateRows::KEY], FUNCTION_KEYS],
    bind,
};

pub const COMBINE_PER_KEY: TransformType = TransformType {
    name: "CombinePerKey",
    keys: &[&["key", "value", "fn", "hot_key_fanout", LateRows::KEY], FUNCTION_KEYS],
    bind: bind_per_key,
};

pub const COMBINE_GLOBALLY: TransformType = TransformType {
    name: "CombineGlobally",
    keys: &[&["value", "fn", "fanout", "without_defaults", "as_singleton_view", LateRows::KEY], FUNCTION_KEYS],
    bind: bind_globally,
};

fn bind(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings()?;
    if binder.language()? == Language::Sql
        && let Some(first) = settings.entries("combine")?.iter().find_map(|(_, entry)| aggregate_in_sql(entry))
    {
        return (Language::sql(binder, first)?.combine)(binder);
    }
    let mut combining = Combining::new(binder, settings)?;
    combining.group_by(binder, settings.require("group_by")?)?;
    for (name, node) in settings.require("combine")?.entries()? {
        // An entry is a function, or `{value, fn}`.
        let entry = node.is_map().then(|| node.settings("an entry of `combine`", &["value", "fn"])).transpose()?;
        let function = entry.map_or(Ok(node), |entry| entry.require("fn"))?;
        combining.aggregate(binder, name, function, entry.and_then(|entry| entry.get("value")))?;
    }
    combining.fan_out(binder, settings.get("hot_key_fanout"))?;
    combining.finish(binder)
}

/// The function of an entry of `combine`, unless that is a built-in or a component's.
fn aggregate_in_sql(entry: &Node) -> Option<&Node> {
    let function = entry.get("fn").unwrap_or(entry);
    Some(function.get("type").unwrap_or(function))
        .filter(|named| named.spelling().is_some_and(|name| !aggregate::is_builtin(name)))
}

fn bind_per_key(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings()?;
    let mut combining = Combining::new(binder, settings)?;
    combining.group_by_or_first_field(binder, settings.get("key"))?;
    add_only_aggregate(binder, settings, &mut combining)?;
    combining.fan_out(binder, settings.get("hot_key_fanout"))?;
    combining.finish(binder)
}

fn bind_globally(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings()?;
    let mut combining = Combining::new(binder, settings)?;
    add_only_aggregate(binder, settings, &mut combining)?;
    combining.fan_out(binder, settings.get("fanout"))?;
    let has_defaults = !settings.flag("without_defaults")?;
    let is_view = settings.flag("as_singleton_view")?;
    let windowing = combining.input.windowing;
    if has_defaults && !is_view && windowing != Windowing::Global {
        return Err(Error::invalid(format!(
            "rows in {windowing} have no default result, since empty windows are not known"
        ))
        .help("set `without_defaults: true`, or `as_singleton_view: true` for a side input"));
    }
    combining.emits_default = has_defaults && windowing == Windowing::Global;
    combining.offers_default = has_defaults && is_view;
    combining.finish(binder)
}

/// The result takes the value's name. With no `value`, that is the one field which is not the key.
fn add_only_aggregate(binder: &mut Binder<'_>, settings: Settings<'_>, combining: &mut Combining<'_>) -> Result<()> {
    let function = settings.require("fn")?;
    let value = settings
        .get("value")
        .cloned()
        .or_else(|| only_field(&combining.input.schema, &combining.input_key(), function));
    let is_field = |value: &Node| {
        let is_name = |text: &str| text.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '.'));
        value.spelling().is_some_and(|text| is_name(text) || combining.input.schema.names().any(|name| name == text))
    };
    match value {
        Some(value) if is_field(&value) => combining.aggregate(binder, &value, function, Some(&value)),
        None if !is_count(function) => settings.require("value").map(drop),
        value => combining.aggregate(
            binder,
            &Node::new(Content::Text("value".into()), function.span),
            function,
            value.as_ref(),
        ),
    }
}

/// `count` is the one function that needs no value.
fn is_count(function: &Node) -> bool {
    function.get("type").unwrap_or(function).spelling() == Some("count")
}

/// The name of the one field that is not in `except`, as if it stood `at` a setting.
fn only_field(schema: &Schema, except: &[String], at: &Node) -> Option<Node> {
    let mut others = schema.names().filter(|name| !except.iter().any(|key| key == name));
    others.next().filter(|_| others.next().is_none()).map(|name| Node::new(Content::Text(name.to_owned()), at.span))
}
