//! Fixes which of several rows with one `upsert_on` key stands.
//!
//! Where the rows have an order, they are written in it, and the last stands. Rows that have passed a shuffle have none, and
//! nothing says which of two was meant. In a bounded job, those are sorted by key and then by their other fields. The first of each key is
//! written, and each that differs from it is rejected, so that none is lost in silence.

use arrow_schema::SortOptions;
use cofferdam_data::base::Result;
use cofferdam_data::failure::Failures;
use cofferdam_data::row::key::Keys;
use cofferdam_data::row::{Batch, Selector};
use cofferdam_data::window::Window;
use cofferdam_engine::operator::Collection;
use cofferdam_engine::transforms::Binder;
use cofferdam_engine::transforms::order::{self, SortKey};

use super::options::Options;
use super::target::rejected;
use crate::grant::Subject;

const CONFLICT: &str = "another row has the same `upsert_on` key and other values, and these rows have no order to say which \
    is the last; put a Sort before the writer";

/// Returns the rows to write, and what finds the conflicts among them if they have no order.
pub fn arrange(
    binder: &mut Binder<'_>,
    input: &Collection,
    options: &Options,
) -> Result<(Collection, Option<Conflicts>)> {
    // A statement of the user's may be an upsert too, with a key that only the database knows.
    let order_matters = !options.key.is_empty() || matches!(options.subject, Subject::Query(_));
    if !order_matters || order::keep_input_order(binder, input) || input.is_stream {
        return Ok((input.clone(), None));
    }
    let mut keys = Vec::new();
    for name in &options.key {
        keys.push(SortKey { name: name.clone(), field: input.schema.select(name)?, options: SortOptions::default() });
    }
    let key = Vec::from_iter(keys.iter().map(|key| key.field.clone()));
    let conflicts = (!key.is_empty()).then_some(Conflicts { key, first: None });
    Ok((order::sort_by_keys(binder, input, keys)?, conflicts))
}

/// Looks at rows that are sorted by window and key. A later window's row takes the place of an earlier one's.
#[derive(Clone)]
pub struct Conflicts {
    key: Vec<Selector>,
    first: Option<First>,
}

/// The first row of the latest window and key, with its key and all its fields encoded.
#[derive(Clone)]
struct First {
    window: Window,
    key: Vec<u8>,
    fields: Vec<u8>,
}

impl Conflicts {
    pub fn find(&mut self, batch: &Batch) -> Result<Failures> {
        let key_columns = self.key.iter().map(|field| field.get(batch)).collect::<Result<Vec<_>>>()?;
        let keys = Keys::of(&key_columns, batch.rows);
        let fields = Keys::of(&batch.columns, batch.rows);
        let mut failures = Failures::new();
        for (row, (key, fields)) in keys.iter().zip(fields.iter()).enumerate() {
            // A null key is rejected later, for that reason.
            if key_columns.iter().any(|column| column.is_null(row)) {
                continue;
            }
            let window = batch.window(row);
            match self.first.as_ref().filter(|first| first.window == window && first.key == key) {
                Some(first) if first.fields == fields => {}
                Some(_) => failures.push((row as u32, rejected(CONFLICT))),
                None => self.first = Some(First { window, key: key.to_vec(), fields: fields.to_vec() }),
            }
        }
        Ok(failures)
    }
}
