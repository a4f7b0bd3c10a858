//! Reads the settings of `Sort`, `Limit` and `Top`.

use arrow_schema::SortOptions;
use cofferdam_data::base::Result;
use cofferdam_data::row::Selector;

use super::{Ranking, SortKey};
use crate::graph::{Graph, Node, OutputName, Settings, Transform};
use crate::operator::Collection;
use crate::registry::TransformType;
use crate::transforms::late::LateRows;
use crate::transforms::{Binder, Outputs, origins, output_schema};

pub const SORT: TransformType =
    TransformType { name: "Sort", keys: &[&["by", "reverse", "rank", LateRows::KEY]], bind: bind_sort };

pub const LIMIT: TransformType =
    TransformType { name: "Limit", keys: &[&["n", "offset", LateRows::KEY]], bind: bind_limit };

pub const TOP: TransformType =
    TransformType { name: "Top", keys: &[&["n", "by", "reverse", "group_by", "rank", LateRows::KEY]], bind: bind_top };

fn bind_sort(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings()?;
    let input = binder.input()?;
    let ranking = Ranking {
        order_by: sort_keys(binder, &input, settings.require("by")?, settings.flag("reverse")?)?,
        fetch: binder.rows_wanted,
        rank: rank(settings, &input)?,
        ..Ranking::default()
    };
    finish(binder, &input, ranking)
}

fn bind_limit(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings()?;
    let input = binder.input()?;
    let ranking = Ranking {
        fetch: Some(size(settings.require("n")?)?),
        skip: settings.read("offset", size)?.unwrap_or(0),
        ..Ranking::default()
    };
    finish(binder, &input, ranking)
}

fn bind_top(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings()?;
    let input = binder.input()?;
    let ranking = Ranking {
        fetch: Some(size(settings.require("n")?)?),
        order_by: sort_keys(binder, &input, settings.require("by")?, !settings.flag("reverse")?)?,
        group_by: settings.get("group_by").map_or(Ok(Vec::new()), |names| fields(binder, &input, names))?,
        rank: rank(settings, &input)?,
        skip: 0,
    };
    finish(binder, &input, ranking)
}

fn finish(binder: &mut Binder<'_>, input: &Collection, ranking: Ranking) -> Result<Outputs> {
    let (rows, late) = ranking.add_steps(binder, input)?;
    if let (None, Some(node)) = (&late, binder.config.get(LateRows::KEY)) {
        return Err(node
            .error("no row can be late here, since the rows are in order")
            .help("move it to the Sort or Top"));
    }
    LateRows::attach(binder, late, rows.into())
}

fn size(node: &Node) -> Result<usize> {
    Ok(usize::try_from(node.count()?).unwrap_or(usize::MAX))
}

fn rank(settings: Settings<'_>, input: &Collection) -> Result<Option<String>> {
    settings.read("rank", |node| {
        let name = node.text()?;
        if input.schema.names().any(|known| known == name) {
            return Err(node.error(format!("the rows already have a field `{name}`")));
        }
        Ok(name.to_owned())
    })
}

/// The fields that a setting names, each with its name.
pub fn fields(binder: &mut Binder<'_>, input: &Collection, names: &Node) -> Result<Vec<(String, Selector)>> {
    let mut fields = Vec::new();
    if !names.one_or_many().is_empty() {
        for name in names.distinct_names()? {
            fields.push((name.text()?.to_owned(), binder.field(input, name)?));
        }
    }
    Ok(fields)
}

/// `descending` is for the fields that do not say.
fn sort_keys(binder: &mut Binder<'_>, input: &Collection, by: &Node, descending: bool) -> Result<Vec<SortKey>> {
    let mut keys = Vec::new();
    for item in by.one_or_many() {
        let item = item.as_mapping("field");
        let settings = item.settings("a field of `by`", &["field", "descending", "nulls_first"])?;
        let name = settings.require("field")?;
        let field = binder.field(input, name).map_err(|error| match name.spelling() {
            Some(text) if text.starts_with('-') || text.to_lowercase().ends_with(" desc") => {
                error.help("write `{field: NAME, descending: true}`")
            }
            _ => error,
        })?;
        origins::check_order(&field.origins).map_err(|error| error.at(name.span))?;
        let options = SortOptions {
            descending: settings.read("descending", Node::boolean)?.unwrap_or(descending),
            nulls_first: settings.flag("nulls_first")?,
        };
        keys.push(SortKey { name: name.text()?.to_owned(), field, options });
    }
    if keys.is_empty() { Err(by.expected("a field, or a list of them")) } else { Ok(keys) }
}

/// If the transform at `position` is a Sort that only Limits read, how many of each window's first rows they need.
pub fn rows_wanted(graph: &Graph, position: usize) -> Option<usize> {
    let sort = &graph.transforms[position];
    if sort.kind.spelling() != Some(SORT.name) || sort.config.get(output_schema::KEY).is_some() {
        return None;
    }
    let late = sort.config.get(LateRows::KEY).and_then(Node::spelling);
    let mut wanted = None;
    for reader in &graph.transforms[position + 1..] {
        let is_late = |output: &OutputName| matches!(output, OutputName::Tag(tag) if Some(tag.as_str()) == late);
        if reader.sources().any(|source| source.transform == position && !is_late(&source.output)) {
            wanted = wanted.max(Some(end_of_limit(reader)?));
        }
    }
    wanted
}

fn end_of_limit(reader: &Transform) -> Option<usize> {
    if reader.kind.spelling() != Some(LIMIT.name) || reader.windowing.is_some() || reader.sources().count() != 1 {
        return None;
    }
    let offset = reader.config.get("offset").map_or(Ok(0), size).ok()?;
    Some(size(reader.config.get("n")?).ok()?.saturating_add(offset))
}
