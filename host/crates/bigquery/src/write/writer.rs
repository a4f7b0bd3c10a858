//! One thread's rows, on their way to their tables. Those of a round are gathered, so that requests are few and large.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use bytes::Bytes;
use cofferdam_data::base::Result;
use cofferdam_data::base::units::format_size;
use cofferdam_data::failure::{Failures, merge_failures};
use cofferdam_data::row::{Batch, Value, column};
use cofferdam_engine::operator::{Emitter, Gathering, Inlet, Operator, Progress};
use cofferdam_engine::transforms::errors::Catcher;
use cofferdam_engine::transforms::expression::Evaluator;

use super::cells;
use super::method::{Request, in_parallel};
use super::routing::{Destination, rejected};
use super::sink::TableSink;
use super::tables::Table;
use crate::name::TableName;

const GATHERED_BYTES: usize = 8 << 20;
/// What a request takes for each row besides its bytes, and for itself.
const ROW_OVERHEAD: usize = 6;
const REQUEST_OVERHEAD: usize = 64;

pub struct Writer {
    sink: Arc<TableSink>,
    catcher: Arc<Catcher>,
    table_function: Option<Evaluator>,
    schema_function: Option<Evaluator>,
    gathered: Gathering,
}

impl Writer {
    pub fn new(sink: Arc<TableSink>, catcher: Arc<Catcher>) -> Self {
        let table_function = match &sink.routing.destination {
            Destination::Computed(table) => Some(table.evaluator(&Default::default())),
            Destination::Fixed(_) => None,
        };
        let schema_function = sink.routing.schema_function.as_ref().map(|schema| schema.evaluator(&Default::default()));
        Self { sink, catcher, table_function, schema_function, gathered: Gathering::new(GATHERED_BYTES) }
    }

    fn write_gathered(&mut self, out: &mut dyn Emitter) -> Result<()> {
        let Some(batch) = self.gathered.take()? else { return Ok(()) };
        let batch = self.table_function.iter().try_fold(batch, |batch, function| function.arrange(batch))?;
        let mut requests = Vec::new();
        let mut failures = Failures::new();
        for (name, rows) in self.route(&batch, &mut failures)? {
            // A job that is about to fail makes no table.
            if !self.catcher.catches(&failures) {
                break;
            }
            let asked = self
                .schema_function
                .as_mut()
                .map(|function| (function, batch.slice(rows[0] as usize..rows[0] as usize + 1)));
            match self.sink.opened()?.tables.get(&name, || self.sink.routing.wanted(&name, asked))? {
                Ok(table) => requests.extend(self.encode(&batch, &rows, &table, &mut failures)?),
                Err(failure) => failures.extend(rows.iter().map(|&row| (row, failure.clone()))),
            }
        }
        let method = &self.sink.opened()?.method;
        let refused = if self.catcher.catches(&failures) {
            in_parallel(&requests, |request| method.write(request))?
        } else {
            vec![]
        };
        merge_failures(&mut failures, refused.into_iter().flatten());
        self.catcher.pass_on(&batch, &failures, out)
    }

    /// Each table's rows.
    fn route(&mut self, batch: &Batch, failures: &mut Failures) -> Result<BTreeMap<TableName, Vec<u32>>> {
        let TableSink { grant, routing, .. } = &*self.sink;
        let mut tables = BTreeMap::<_, Vec<u32>>::new();
        if let Destination::Fixed(name) = &routing.destination {
            tables.insert(name.clone(), (0..batch.rows as u32).collect());
        }
        let Some(function) = &mut self.table_function else { return Ok(tables) };
        let mut memory = grant.client.job.memory.reservation();
        let (names, failed) = function.evaluate_all(batch, &self.catcher, &mut memory)?;
        let mut named = HashMap::<String, Vec<u32>>::new();
        let sound = Batch::rows_except(batch.rows, failed.iter().map(|(row, _)| *row));
        failures.extend(failed);
        for row in sound {
            match column::value_at(&names, row as usize) {
                Value::String(name) => named.entry(name).or_default().push(row),
                other => failures.push((row, rejected(format!("{other} is not a table's name")))),
            }
        }
        for (name, rows) in named {
            match routing.resolve(&name, grant) {
                Ok(name) => tables.entry(name).or_default().extend(rows),
                Err(fault) => failures.extend(rows.into_iter().map(|row| (row, rejected(&fault)))),
            }
        }
        Ok(tables)
    }

    fn encode(&self, batch: &Batch, rows: &[u32], table: &Arc<Table>, failures: &mut Failures) -> Result<Vec<Request>> {
        let options = &self.sink.options;
        let method = &self.sink.opened()?.method;
        let records = self.sink.routing.records(batch)?;
        let mut requests = Vec::<Request>::new();
        let mut filled = 0;
        let mut encoded = Vec::new();
        for &row in rows {
            encoded.clear();
            match cells::conform(column::value_at(&records, row as usize), &table.columns, options.unknown) {
                Ok(record) => method.encode(&record, table, &mut encoded),
                Err(reason) => {
                    failures.push((row, rejected(reason)));
                    continue;
                }
            }
            let size = encoded.len() + ROW_OVERHEAD;
            if REQUEST_OVERHEAD + size > options.row_bytes {
                let [size, most] = [size, options.row_bytes].map(|bytes| format_size(bytes as u64));
                failures.push((
                    row,
                    rejected(format!("the row is too large: it takes {size}, and a request may have {most}")),
                ));
                continue;
            }
            let entry = (row, Bytes::copy_from_slice(&encoded));
            filled += size;
            match requests.last_mut() {
                Some(last) if last.rows.len() < options.request_rows && filled <= options.request_bytes => {
                    last.rows.push(entry)
                }
                _ => {
                    requests.push(Request { table: table.clone(), rows: vec![entry] });
                    filled = REQUEST_OVERHEAD + size;
                }
            }
        }
        Ok(requests)
    }
}

impl Operator for Writer {
    fn push(&mut self, _: Inlet, batch: Batch, out: &mut dyn Emitter) -> Result<()> {
        self.gathered.add(batch);
        if self.gathered.is_full() { self.write_gathered(out) } else { Ok(()) }
    }

    fn advance(&mut self, _: Progress<'_>, out: &mut dyn Emitter) -> Result<()> {
        self.write_gathered(out)
    }

    fn close(&mut self) -> Result<()> {
        self.table_function.iter_mut().chain(&mut self.schema_function).try_for_each(Evaluator::close)
    }
}
