//! Which snapshot is read, and with which schema.

use cofferdam_data::base::{Error, Result, time};
use cofferdam_engine::graph::{Node, Settings};
use iceberg::spec::{MAIN_BRANCH, SchemaRef};

use crate::catalog::Table;
use crate::library;

pub const KEYS: [&str; 2] = ["snapshot", "as_of"];

/// The snapshot is None for a table that has never had rows. As in Spark, a branch has the table's current schema, and a
/// point in the past has the schema of its time.
pub fn choose(settings: Settings<'_>, table: &Table) -> Result<(Option<i64>, SchemaRef)> {
    let metadata = &table.metadata;
    let current_schema = metadata.current_schema().clone();
    let (node, id) = match (settings.get("snapshot"), settings.get("as_of")) {
        (Some(_), Some(node)) => return Err(node.error("give either `snapshot` or `as_of`")),
        (None, Some(node)) => (node, current_at(node, table)?),
        (Some(node), None) if node.text()? != MAIN_BRANCH => {
            let name = node.text()?;
            let id = metadata.snapshot_for_ref(name).map(|snapshot| snapshot.snapshot_id());
            if table.is_branch(name) {
                return Ok((id, current_schema));
            }
            let unknown =
                || node.error(format!("the table has no branch or tag `{name}`")).suggest(name, table.ref_names());
            (node, id.or(name.parse().ok()).ok_or_else(unknown)?)
        }
        _ => return Ok((metadata.current_snapshot_id(), current_schema)),
    };
    let snapshot = metadata.snapshot_by_id(id);
    let snapshot =
        snapshot.ok_or_else(|| node.error(format!("the table has no snapshot {id}; it may have expired")))?;
    let schema = snapshot.schema(metadata).map_err(|error| Error::invalid(library::cause(&error)).at(node.span))?;
    Ok((Some(id), schema))
}

fn current_at(node: &Node, table: &Table) -> Result<i64> {
    let micros =
        time::parse_timestamp(node.text()?).ok_or_else(|| node.expected("a time such as 2024-05-01T12:00:00Z"))?;
    let entry = table.metadata.history().iter().rfind(|entry| entry.timestamp_ms <= micros.div_euclid(1000));
    Ok(entry.ok_or_else(|| node.error("the table has no snapshot from that time or before"))?.snapshot_id)
}
