//! `WriteToPostgres`, `WriteToMySql` and `WriteToJdbc`.
//!
//! Each thread's [`writer`] fits rows to their [`target`], and adds them to a [`transaction`] that all of the job's sinks
//! in one database share. The [`sink`] says when that commits, and its [`mark`] makes that happen once. Where one
//! row can undo another, [`ordering`] fixes which comes last.

mod create;
mod isolate;
mod journal;
mod mark;
mod options;
mod ordering;
mod sink;
mod target;
mod transaction;
mod writer;

use std::any::Any;
use std::sync::Arc;

use cofferdam_data::base::{Error, Result};
use cofferdam_engine::context::TextDigest;
use cofferdam_engine::operator::Port;
use cofferdam_engine::registry::TransformType;
use cofferdam_engine::transforms::errors::ErrorHandling;
use cofferdam_engine::transforms::{Binder, Outputs, Shards};

use self::options::Options;
use self::sink::TableSink;
use self::transaction::Transaction;
use self::writer::Writer;
use crate::database::Database;
use crate::dialect::Dialect;
use crate::grant::{self, Grant, Subject, Use};

const KEYS: &[&[&str]] = &[
    grant::KEYS,
    grant::JDBC_KEYS,
    &["query", "error_handling"],
    &options::TABLE_KEYS,
    // Beam's keys for tuning its writer, which change nothing here.
    &["batch_size", "auto_sharding"],
];

pub const TYPES: [TransformType; 3] = [
    TransformType { name: "WriteToPostgres", keys: KEYS, bind: |binder| bind(binder, Some(Dialect::Postgres)) },
    TransformType { name: "WriteToMySql", keys: KEYS, bind: |binder| bind(binder, Some(Dialect::MySql)) },
    TransformType { name: "WriteToJdbc", keys: KEYS, bind: |binder| bind(binder, None) },
];

fn bind(binder: &mut Binder<'_>, dialect: Option<Dialect>) -> Result<Outputs> {
    let grant = Grant::find(binder, dialect, Use::Write)?;
    let input = binder.input()?;
    let options = Options::new(&grant, &input.schema)?;
    let errors = ErrorHandling::of_rows(binder, grant.settings, &input)?;
    if binder.is_distributed() {
        claim_table(binder, &grant)?;
    }
    let (rows, conflicts) = ordering::arrange(binder, &input, &options)?;
    let transaction = transaction_in(binder, &grant.database)?;
    let sink = Arc::new(TableSink::new(binder, transaction, options));
    // A new table must not get types that a later record outgrows.
    binder.environment.writes_at_once = true;
    binder.environment.appends_elsewhere |= sink.options.appends();
    binder.sink(sink.clone())?;
    let (edge, _) = binder.shard(&rows, Shards::Together(1));
    let catcher = errors.catcher.clone();
    let step = binder.operator("", vec![edge], move || Writer::new(sink.clone(), catcher.clone(), conflicts.clone()));
    errors.attach(binder, &input, &[step], input.derive(step, Port::MAIN, input.schema.clone()).into())
}

/// On a cluster each sink has a transaction of its own, so two on one table could wait for each other's locks for ever.
fn claim_table(binder: &mut Binder<'_>, grant: &Grant<'_>) -> Result<()> {
    let Subject::Table(names) = &grant.subject else { return Ok(()) };
    let name = format!("table {} {}", TextDigest::of(&format!("{:?}", grant.database.endpoint)), names[0]);
    if binder.environment.shared.insert(name, Arc::new(())).is_some() {
        let error = grant.at.error(format!("on a cluster, only one sink can write to `{}`", names[0]));
        return Err(error.help("give one sink all the rows, through a Flatten"));
    }
    Ok(())
}

/// With a transaction each, two sinks could wait for each other's locks for ever, and neither would see the other's rows.
fn transaction_in(binder: &mut Binder<'_>, database: &Arc<Database>) -> Result<Arc<Transaction>> {
    let new = || Arc::new(Transaction::new(database.clone()));
    if binder.is_task() {
        return Ok(new());
    }
    let name = format!("transaction {}", TextDigest::of(&format!("{:?}", database.endpoint)));
    let shared = binder.environment.shared.entry(name).or_insert_with(|| new() as Arc<dyn Any + Send + Sync>);
    shared.clone().downcast().map_err(|_| Error::internal("a transaction's name is taken"))
}
