//! `ReadFromPostgresCDC`: a table's rows, and then each change to them.
//!
//! The changes come from a logical replication slot, which [`setup`] makes before the snapshot is taken. So the slot has
//! every transaction that the snapshot lacks, and the [`feed`] passes over those that it has. [`pgoutput`] reads the slot's
//! messages, and the [`stream`] moves the slot on once a checkpoint no longer needs what is behind.

mod feed;
mod pgoutput;
mod position;
mod rows;
mod setup;
mod stream;

use std::sync::Arc;

use cofferdam_data::base::Result;
use cofferdam_data::row::Schema;
use cofferdam_engine::graph::Node;
use cofferdam_engine::outage::Patience;
use cofferdam_engine::registry::TransformType;
use cofferdam_engine::transforms::{Binder, Outputs};
use cofferdam_files::read::{self, timing::Timing};

use self::setup::{Slot, Table};
use self::stream::{ChangeStream, Spec};
use crate::columns::Column;
use crate::dialect::Dialect;
use crate::grant::{self, Grant, Use};

pub const READ_FROM_POSTGRES_CDC: TransformType = TransformType {
    name: "ReadFromPostgresCDC",
    keys: &[grant::KEYS, &["slot", "publication", "snapshot", "keep_slot", Timing::KEY, "error_handling"]],
    bind,
};

fn bind(binder: &mut Binder<'_>) -> Result<Outputs> {
    if binder.config.get("table").is_none() {
        return Err(binder.config.error(format!("{} needs the key `table`", binder.kind)));
    }
    let grant = Grant::find(binder, Some(Dialect::Postgres), Use::Follow)?;
    let slot = Slot::new(&grant)?;
    grant.database.outage.be_patient(Patience::Start);
    let table = binder.environment.inferred_schemas.of_transform(binder.transform, || Table::describe(&grant))?;
    let schema = Schema::Fixed(table.relation.columns.iter().map(Column::field).chain(rows::added_fields()).collect());
    let takes_snapshot = grant.settings.read("snapshot", Node::boolean)?.unwrap_or(true);
    let spec = Spec {
        takes_snapshot,
        // Without a snapshot, a new job has only the slot to go on from.
        keeps_slot: grant.settings.read("keep_slot", Node::boolean)?.unwrap_or(!takes_snapshot),
        is_preview: binder.environment.is_preview,
        batch_rows: binder.environment.batch_rows.min(schema.row_type().rows_at_once()),
        database: grant.database,
        table,
        slot,
    };
    read::add_stream(binder, grant.settings, (schema, true), |delivery, timing| {
        ChangeStream::new(Arc::new(spec), delivery, timing)
    })
}
