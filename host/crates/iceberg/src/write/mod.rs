//! `WriteToIceberg`. A row passes [`admission`], gets its [`partitions`], and waits among the [`pending`] rows. Those are
//! written to [`data_files`], which [`manifests`] list, and a [`commit`] adds those to the table. The [`sink`] says when.

mod admission;
mod commit;
mod creation;
mod data_files;
mod layout;
mod manifests;
mod metrics;
mod partitions;
mod pending;
mod sink;
mod stored;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use cofferdam_data::base::Result;
use cofferdam_data::row::Batch;
use cofferdam_engine::graph::{Node, Settings};
use cofferdam_engine::operator::{Emitter, Inlet, Operator, Port};
use cofferdam_engine::registry::TransformType;
use cofferdam_engine::tenancy::Access;
use cofferdam_engine::transforms::errors::{Catcher, ErrorHandling};
use cofferdam_engine::transforms::{Binder, Outputs};

use self::admission::Given;
use self::creation::Creation;
use self::sink::TableSink;
use crate::grant::Reach;
use crate::picks::Picks;
use crate::{catalog, grant};

/// Beam's keys that tune how it spreads the work, which have no effect here.
const TUNING_KEYS: [&str; 2] = ["distribution_mode", "autosharding"];

pub const WRITE_TO_ICEBERG: TransformType = TransformType {
    name: "WriteToIceberg",
    keys: &[
        &grant::KEYS,
        &Picks::KEYS,
        &creation::KEYS,
        &TUNING_KEYS,
        &["only", "mode", "triggering_frequency_seconds", "snapshot_properties", "error_handling"],
    ],
    bind,
};

/// Each commit adds a snapshot and a file for each partition, which all later readers pay for.
const COMMIT_INTERVAL: Duration = Duration::from_secs(60);

pub struct Options {
    given: Given,
    creation: Creation,
    /// The least time between two commits of a stream.
    interval: Duration,
    snapshot_properties: HashMap<String, String>,
}

fn bind(binder: &mut Binder<'_>) -> Result<Outputs> {
    if let Some(mode) = binder.config.get("mode").filter(|mode| mode.spelling() != Some("append")) {
        return Err(mode.expected("`append`").help("append the changes, and merge them with the table's own engine"));
    }
    let settings = binder.settings()?;
    let input = binder.input()?;
    settings.read("distribution_mode", |node| node.choice("distribution mode", &[("none", ()), ("hash", ())]))?;
    settings.flag("autosharding")?;
    let catalog = catalog::bind(binder, settings, Access::Write)?;
    check_properties(settings, &catalog.files().grant.reach)?;
    let errors = ErrorHandling::of_rows(binder, settings, &input)?;
    let given = Given::bind(binder, settings, &input)?;
    let options = Options {
        creation: Creation::new(settings, &given)?,
        given,
        interval: settings.read("triggering_frequency_seconds", seconds)?.unwrap_or(COMMIT_INTERVAL),
        snapshot_properties: text_map(settings, "snapshot_properties")?,
    };
    let sink = Arc::new(TableSink::new(catalog, options));
    // A table's types cannot be taken back, so the readers must be sure of theirs before the first row.
    binder.environment.writes_at_once = true;
    binder.environment.appends_elsewhere = true;
    binder.sink(sink.clone())?;
    let catcher = errors.catcher.clone();
    let step =
        binder.operator("", vec![input.forward()], move || Writer { sink: sink.clone(), catcher: catcher.clone() });
    errors.attach(binder, &input, &[step], input.derive(step, Port::MAIN, input.schema.clone()).into())
}

fn check_properties(settings: Settings<'_>, reach: &Reach) -> Result<()> {
    // A summary has its operation beside its properties, and with two of them nobody could open the table.
    if let Some(node) = settings.get("snapshot_properties").and_then(|properties| properties.get("operation")) {
        return Err(node.error("the property `operation` is Iceberg's own").help("give it another name"));
    }
    // The catalog would write to such a place with its own credentials, before the table's folder could be checked.
    for (node, _) in settings.entries("table_properties")? {
        let name = node.text()?;
        if matches!(reach, Reach::Granted { .. }) && (name.ends_with("location") || name.ends_with(".path")) {
            return Err(node.error(format!("`{name}` cannot be set on a server, since it moves the table's files")));
        }
    }
    Ok(())
}

fn seconds(node: &Node) -> Result<Duration> {
    Duration::try_from_secs_f64(node.number()?).map_err(|_| node.expected("a number of seconds"))
}

fn text_map(settings: Settings<'_>, key: &str) -> Result<HashMap<String, String>> {
    settings.entries(key)?.iter().map(|(name, value)| Ok((name.text()?.to_owned(), value.text()?.to_owned()))).collect()
}

struct Writer {
    sink: Arc<TableSink>,
    catcher: Arc<Catcher>,
}

impl Operator for Writer {
    fn push(&mut self, _: Inlet, batch: Batch, out: &mut dyn Emitter) -> Result<()> {
        let (rows, failures) = self.sink.admit(&batch)?;
        self.catcher.divert_failures(&batch, &failures, out)?;
        let failed = || failures.iter().map(|(row, _)| *row);
        if failures.len() < batch.rows {
            self.sink.add(rows.without(failed())?)?;
            out.emit(batch.without(failed())?)?;
        }
        Ok(())
    }
}
