//! `LookupInPostgres` and `LookupInMySql`, which add to each row the one that has its key in a table or a query.
//!
//! The engine's [asynchronous step](cofferdam_engine::async_io) batches, caches and retries. A request is a key as a
//! condition in SQL, and a call is one `SELECT` for each. So the database says which keys are equal, by its own collations.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use cofferdam_data::base::{Result, sync};
use cofferdam_data::failure::{Failure, FailureKind};
use cofferdam_data::row::{Batch, ConversionErrors, Extension, Field, Schema, Selector, Type, Value, column};
use cofferdam_engine::async_io::{self, Batching, Caching, Call, Done, Options, Outcome, Prepared, Request, Service};
use cofferdam_engine::graph::Node;
use cofferdam_engine::operator::{Collection, Port};
use cofferdam_engine::outage::Patience;
use cofferdam_engine::registry::TransformType;
use cofferdam_engine::transforms::errors::ErrorHandling;
use cofferdam_engine::transforms::{Binder, Outputs};
use cofferdam_files::network;

use crate::cells::{self, Cells};
use crate::columns::{self, Column, Kind};
use crate::database::Database;
use crate::dialect::Dialect;
use crate::grant::{self, Grant, Use};
use crate::relation::Relation;
use crate::session::{Fault, Purpose, Reply, Session};

const KEYS: &[&[&str]] = &[grant::KEYS, &["query", "key", "fields", "into", "cache", "error_handling"], async_io::KEYS];
const TIMEOUT: Duration = Duration::from_secs(120);
/// A longer union would take more of the server's stack than it may have.
const MOST_KEYS_IN_QUERY: usize = 200;
/// No index holds a longer key, and a batch of them must fit in one of MySQL's packets.
const MOST_KEY_BYTES: usize = 16 << 10;

pub const TYPES: [TransformType; 2] = [
    TransformType { name: "LookupInPostgres", keys: KEYS, bind: |binder| bind(binder, Dialect::Postgres) },
    TransformType { name: "LookupInMySql", keys: KEYS, bind: |binder| bind(binder, Dialect::MySql) },
];

struct Lookup {
    key: Vec<(Column, Selector)>,
    finder: Arc<Finder>,
    found: Type,
    extension: Extension,
}

struct Finder {
    database: Arc<Database>,
    relation: Arc<Relation>,
    columns: Vec<Column>,
    idle: Mutex<Vec<Box<dyn Session>>>,
}

fn bind(binder: &mut Binder<'_>, dialect: Dialect) -> Result<Outputs> {
    let grant = Grant::find(binder, Some(dialect), Use::Read)?;
    let settings = grant.settings;
    let input = binder.input()?;
    let defaults = Options {
        concurrency: 4,
        batch: Some(Batching { wait: Duration::from_millis(10), ..Batching::of(100) }),
        // A stream's row may come seconds after the row that it names, and a cached miss would hide that one.
        cache: (!input.is_stream).then(|| Caching::of(Duration::from_secs(60))),
        ..Options::default()
    };
    let options = defaults.read(settings, &input)?;
    let key = settings.require("key")?;
    if input.is_stream {
        grant.database.outage.be_patient(Patience::Start);
    }
    let relation = binder.environment.inferred_schemas.of_transform(binder.transform, || Relation::of(&grant))?;
    let key = read_key(binder, &input, key, &relation)?;
    let picked =
        settings.read("fields", |node| node.distinct_names()?.iter().map(|name| pick(&relation, name)).collect())?;
    let columns: Vec<Column> = picked.unwrap_or_else(|| relation.columns.clone());

    let found = Type::Struct(columns.iter().map(Column::field).collect());
    let into = settings.read("into", Node::text)?.unwrap_or("match");
    let extension = Extension::new(&input.schema, Vec::new(), Schema::Fixed([Field::new(into, found.clone())].into()));
    let schema = extension.schema.clone();
    let system = grant.database.endpoint.shown();
    let finder = Arc::new(Finder { database: grant.database, relation, columns, idle: Mutex::default() });
    let errors = ErrorHandling::of_rows(binder, settings, &input)?;
    let step =
        async_io::add_step(binder, &input, system, options, &errors.catcher, Lookup { key, finder, found, extension });
    errors.attach(binder, &input, &[step], input.derive(step, Port::MAIN, schema).into())
}

fn pick(relation: &Relation, name: &Node) -> Result<Column> {
    let position = columns::require(&relation.columns, name.text()?, &relation.shown());
    Ok(relation.columns[position.map_err(|error| error.at(name.span))?].clone())
}

/// `key` maps columns to fields, or names those that are called the same.
fn read_key(
    binder: &mut Binder<'_>,
    input: &Collection,
    key: &Node,
    relation: &Relation,
) -> Result<Vec<(Column, Selector)>> {
    let pairs: Vec<(&Node, &Node)> = if key.is_map() {
        key.entries()?.iter().map(|(column, field)| (column, field)).collect()
    } else {
        key.distinct_names()?.iter().map(|name| (name, name)).collect()
    };
    if pairs.is_empty() {
        return Err(key.expected("at least one column"));
    }
    let mut parts = Vec::new();
    for (column, field) in pairs {
        let mut column = pick(relation, column)?;
        // A key that is too long or too exact for the column is no mistake, only one that the table lacks.
        match column.kind {
            Kind::Text { .. } | Kind::Bytes { .. } | Kind::Timestamp { .. } => {
                column.kind = Kind::of(&column.kind.ty())
            }
            _ => {}
        }
        parts.push((column, binder.field(input, field)?));
    }
    Ok(parts)
}

impl Lookup {
    fn request(&self, key: &Cells, row: usize) -> Prepared {
        let dialect = self.finder.database.dialect;
        let mut condition = Vec::new();
        for (cell, (column, _)) in key.row(row).zip(&self.key) {
            if cell.is_none_or(|text| dialect == Dialect::Postgres && text.contains(&0)) {
                return Prepared::Reply(Value::Null);
            }
            let joint = if condition.is_empty() { "" } else { " AND " };
            condition.extend_from_slice(format!("{joint}{} = ", dialect.quote(&column.name)).as_bytes());
            dialect.write_literal(cell, &column.kind, &mut condition);
        }
        if condition.len() > MOST_KEY_BYTES {
            return Prepared::Failed(Failure::invalid("the key is longer than 16 KiB"));
        }
        Prepared::Request(Request { payload: condition, ..Request::default() })
    }
}

impl Service for Lookup {
    fn prepare(&self, rows: &Batch) -> Result<Vec<Prepared>> {
        let mut errors = ConversionErrors::new();
        let mut columns = Vec::new();
        for (column, field) in &self.key {
            columns.push(cells::encode(&field.get(rows)?, column, self.finder.database.dialect, &mut errors));
        }
        let key = Cells { columns, rows: rows.rows };
        let mut prepared = Vec::from_iter((0..rows.rows).map(|row| self.request(&key, row)));
        for (row, reason) in errors {
            prepared[row as usize] = Prepared::Failed(Failure::invalid(reason));
        }
        Ok(prepared)
    }

    fn start(&self, call: Call, done: Done) -> Result<()> {
        let finder = self.finder.clone();
        network::runtime()?.spawn(async move { done.send(finder.attempt(&call.requests).await) });
        Ok(())
    }

    fn output(&self, rows: &Batch, replies: Vec<Value>) -> Result<Batch> {
        self.extension.apply(rows, vec![column::from_values(&self.found, replies)?])
    }
}

type Found = Result<Value, Failure>;

impl Finder {
    async fn attempt(&self, requests: &[Request]) -> Outcome {
        let retry = |fault, cause: String| Outcome::Retry {
            fault,
            failure: Failure::new(FailureKind::Error, cause),
            after: None,
        };
        match tokio::time::timeout(TIMEOUT, self.find_all(requests)).await {
            Ok(Ok(found)) => Outcome::Replies(found),
            Ok(Err(Fault::Data(cause))) => Outcome::Refused(Failure::invalid(cause)),
            Ok(Err(Fault::Transient(cause))) => {
                sync::lock(&self.idle).clear();
                retry(async_io::Fault::Unreachable, cause)
            }
            Ok(Err(fault)) => Outcome::Fatal(fault.into_error()),
            Err(_) => retry(async_io::Fault::Unanswered, "the database does not answer".into()),
        }
    }

    async fn find_all(&self, requests: &[Request]) -> Reply<Vec<Found>> {
        let idle = sync::lock(&self.idle).pop();
        let mut session = match idle {
            Some(session) => session,
            None => self.database.connect(Purpose::Values).await?,
        };
        let mut found = vec![Ok(Value::Null); requests.len()];
        session.execute("START TRANSACTION READ ONLY").await?;
        let mut reply = Ok(());
        for (requests, found) in requests.chunks(MOST_KEYS_IN_QUERY).zip(found.chunks_mut(MOST_KEYS_IN_QUERY)) {
            reply = self.find(session.as_mut(), requests, found).await;
            if reply.is_err() {
                break;
            }
        }
        if matches!(reply, Ok(()) | Err(Fault::Data(_))) && session.execute("ROLLBACK").await.is_ok() {
            sync::lock(&self.idle).push(session);
        }
        reply.map(|()| found)
    }

    async fn find(&self, session: &mut dyn Session, requests: &[Request], found: &mut [Found]) -> Reply<()> {
        let dialect = self.database.dialect;
        let names = dialect.quote_all(self.columns.iter().map(|column| &column.name));
        let selects = requests.iter().enumerate().map(|(number, request)| {
            let condition = String::from_utf8_lossy(&request.payload);
            format!("(SELECT {names}, {number} AS cofferdam_key FROM {} WHERE {condition} LIMIT 2)", self.relation.sql)
        });
        session.open(&Vec::from_iter(selects).join(" UNION ALL ")).await?;
        let width = self.columns.len();
        loop {
            let cells = session.fetch(width + 1, Batch::ROWS).await?;
            if cells.rows == 0 {
                return Ok(());
            }
            let (batch, errors) = cells::decode(&cells, &self.columns, dialect)?;
            for row in 0..cells.rows {
                let number = cells.get(row, width).and_then(|text| str::from_utf8(text).ok()?.parse::<usize>().ok());
                let Some(slot) = number.and_then(|number| found.get_mut(number)) else { continue };
                let values = batch.columns.iter().map(|values| column::value_at(values, row));
                *slot = match errors.iter().find(|(failed, _)| *failed as usize == row) {
                    _ if !matches!(slot, Ok(Value::Null)) => {
                        Err(Failure::invalid(format!("{} has several rows with this key", self.relation.shown())))
                    }
                    Some((_, reason)) => Err(Failure::invalid(reason)),
                    None => Ok(Value::record(self.columns.iter().map(|column| column.name.as_str()).zip(values))),
                };
            }
        }
    }
}
