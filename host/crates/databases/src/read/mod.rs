//! `ReadFromPostgres`, `ReadFromMySql` and `ReadFromJdbc`.
//!
//! A table is cut into [`parts`], which the threads read in one [`snapshot`]. The [`scan`] keeps that promise through an
//! outage.

pub mod parts;
mod scales;
pub mod scan;
mod snapshot;
mod source;

use std::sync::{Arc, Mutex};

use cofferdam_data::base::Result;
use cofferdam_data::row::Schema;
use cofferdam_engine::outage::Patience;
use cofferdam_engine::registry::TransformType;
use cofferdam_engine::transforms::{Binder, InferredSchema, Outputs};

use self::parts::Partitioning;
use self::snapshot::Snapshot;
use self::source::TableSource;
use crate::columns::Column;
use crate::dialect::Dialect;
use crate::grant::{self, Grant, Use};
use crate::relation::Relation;

const KEYS: &[&[&str]] = &[
    grant::KEYS,
    grant::JDBC_KEYS,
    &["query", "partition_column", "num_partitions", "error_handling"],
    // Beam's keys for tuning its driver, which change nothing here.
    &["fetch_size", "disable_auto_commit", "output_parallelization"],
];

pub const TYPES: [TransformType; 3] = [
    TransformType { name: "ReadFromPostgres", keys: KEYS, bind: |binder| bind(binder, Some(Dialect::Postgres)) },
    TransformType { name: "ReadFromMySql", keys: KEYS, bind: |binder| bind(binder, Some(Dialect::MySql)) },
    TransformType { name: "ReadFromJdbc", keys: KEYS, bind: |binder| bind(binder, None) },
];

/// What outlives each binding of a job.
struct Described {
    relation: Arc<Relation>,
    /// In a cluster's coordinator, the snapshot that the tasks read.
    exported: Mutex<Option<Snapshot>>,
}

impl InferredSchema for Described {}

fn bind(binder: &mut Binder<'_>, dialect: Option<Dialect>) -> Result<Outputs> {
    let grant = Grant::find(binder, dialect, Use::Read)?;
    let describe = || {
        let relation =
            scales::infer(&grant.database, Relation::of(&grant)?).map_err(|error| error.at(grant.at.span))?;
        Ok(Described { relation: Arc::new(relation), exported: Mutex::default() })
    };
    let described = binder.environment.inferred_schemas.of_transform(binder.transform, describe)?;
    let relation = &described.relation;
    grant.database.outage.be_patient(Patience::Bounded);
    let partitioning = Partitioning::new(binder, &grant, relation)?;
    let schema = Schema::Fixed(relation.columns.iter().map(Column::field).collect());
    let batch_rows = binder.environment.batch_rows.min(schema.row_type().rows_at_once());
    cofferdam_files::read::add_bounded(binder, grant.settings, schema, |delivery| {
        TableSource::new(grant.database, described, partitioning, batch_rows, delivery)
    })
}
