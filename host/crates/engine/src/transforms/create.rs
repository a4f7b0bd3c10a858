//! `Create`: rows that are written in the pipeline itself.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::row::{Batch, Inference, Schema, Type, Value, column, json, key};

use super::{Binder, Outputs};
use crate::graph::Node;
use crate::operator::{Collection, Emitter, Estimate, Fingerprint, Position, Source, Work};
use crate::registry::TransformType;
use crate::splits::SplittableSource;

pub const CREATE: TransformType = TransformType { name: "Create", keys: &[&["elements", "reshuffle"]], bind };

pub const IMPULSE: TransformType = TransformType { name: "Impulse", keys: &[], bind: bind_impulse };

fn bind(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings()?;
    // Rows are dealt to all threads anyway.
    settings.flag("reshuffle")?;
    let elements = settings.require("elements")?;
    let (schema, batch) = rows(elements.items()?, elements)?;
    let digest = key::hash(json::to_string(&elements.to_value()).as_bytes());
    let source = InMemory { digest: Some(digest), ..InMemory::new(&[batch], binder.environment.batch_rows) };
    Ok(binder.source(schema, source)?.into())
}

/// Rows that another transform's settings spell, beside its inputs.
pub fn constant(binder: &mut Binder<'_>, schema: Schema, rows: &Batch) -> Collection {
    let source = InMemory::new(std::slice::from_ref(rows), binder.environment.batch_rows);
    Collection::untimed(binder.step("values", Vec::new(), Work::Source(Arc::new(source))), schema)
}

/// The rows that `elements` spell, in the narrowest schema that holds them all.
pub fn rows<'a>(elements: impl IntoIterator<Item = &'a Node>, at: &Node) -> Result<(Schema, Batch)> {
    let rows: Vec<Value> = elements.into_iter().map(Node::to_value).map(Value::into_row).collect();
    let mut inference = Inference::default();
    rows.iter().for_each(|row| inference.observe(row));
    let ty = inference.finish();
    let rows = rows.into_iter().map(|row| row.convert(&ty).map_err(|reason| at.error(reason)));
    let rows = rows.collect::<Result<Vec<_>>>()?;
    let count = rows.len();
    Ok((Schema::of(&ty), Batch::new(Schema::columns_of(&column::from_values(&ty, rows)?)?, count)))
}

/// `Impulse`: one row, whose `element` is no bytes.
fn bind_impulse(binder: &mut Binder<'_>) -> Result<Outputs> {
    let batch = Batch::new(vec![column::from_values(&Type::Bytes, [Value::Bytes(vec![])])?], 1);
    Ok(binder.source(Schema::of(&Type::Bytes), InMemory::new(&[batch], 1))?.into())
}

/// Hands out batches that are already in memory.
pub struct InMemory {
    pieces: Mutex<VecDeque<Batch>>,
    rows: usize,
    /// Of the `elements` that the rows were made from.
    digest: Option<u64>,
}

impl InMemory {
    pub fn new(batches: &[Batch], batch_rows: usize) -> Self {
        let pieces = batches.iter().flat_map(|batch| batch.pieces(batch_rows)).collect();
        Self { pieces: Mutex::new(pieces), rows: batches.iter().map(|batch| batch.rows).sum(), digest: None }
    }
}

impl SplittableSource for InMemory {}

impl Source for InMemory {
    fn read(&self, out: &mut dyn Emitter) -> Result<bool> {
        let piece = sync::lock(&self.pieces).pop_front();
        piece.map_or(Ok(false), |piece| out.emit(piece).map(|()| true))
    }

    fn estimate(&self) -> Option<Estimate> {
        Some(Estimate::of_rows(self.rows as f64))
    }

    fn has_order(&self) -> bool {
        true
    }

    fn fingerprints(&self) -> Result<Vec<Fingerprint>> {
        let of_digest = |contents| Fingerprint { name: "`elements`".into(), key: String::new(), contents };
        Ok(self.digest.map(of_digest).into_iter().collect())
    }

    /// Each row is a part.
    fn position(&self) -> Position {
        let left: usize = sync::lock(&self.pieces).iter().map(|piece| piece.rows).sum();
        Position { identity: self.rows.to_string(), begun: self.rows - left, unfinished: Vec::new() }
    }

    fn seek(&self, position: &Position) -> Result<()> {
        if position.identity != self.rows.to_string() {
            return Err(Error::invalid(format!("it had {} rows, and now has {}", position.identity, self.rows)));
        }
        let mut pieces = sync::lock(&self.pieces);
        let mut skipped = 0;
        while skipped < position.begun
            && let Some(piece) = pieces.pop_front()
        {
            let start = position.begun - skipped;
            skipped += piece.rows;
            if start < piece.rows {
                pieces.push_front(piece.slice(start..piece.rows));
            }
        }
        Ok(())
    }
}
