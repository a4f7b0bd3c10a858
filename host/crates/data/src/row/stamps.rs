//! A batch's windows and panes as ordinary columns.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BooleanArray, Int64Array, StringArray};
use arrow_buffer::NullBuffer;

use super::{Batch, Field, Type, column};
use crate::base::Result;
use crate::window::Pane;

const PANE_FIELDS: [(&str, Type); 5] = [
    ("is_first", Type::Bool),
    ("is_last", Type::Bool),
    ("timing", Type::String),
    ("index", Type::Int64),
    ("nonspeculative_index", Type::Int64),
];

impl Batch {
    pub fn window_type() -> Type {
        Type::Struct(["start", "end"].map(|name| Field::new(name, Type::Timestamp)).into())
    }

    /// Null in the global window.
    pub fn window_column(&self) -> Result<ArrayRef> {
        let [start, end] = [&self.window_starts, &self.window_ends].map(|bound| bound.to_timestamps(self.rows));
        let bounded = NullBuffer::union(start.nulls(), end.nulls());
        Ok(column::record([("start", start), ("end", end)], self.rows, bounded)?)
    }

    pub fn pane_type() -> Type {
        Type::Struct(PANE_FIELDS.map(|(name, ty)| Field::new(name, ty)).into())
    }

    pub fn pane_column(&self) -> Result<ArrayRef> {
        let panes: Vec<Pane> = (0..self.rows).map(|row| Pane::unpack(self.panes.at(row))).collect();
        let flags = |pick: fn(&Pane) -> bool| BooleanArray::new(panes.iter().map(pick).collect(), None);
        let indexes = |pick: fn(&Pane) -> i64| Int64Array::from_iter_values(panes.iter().map(pick));
        let columns: [ArrayRef; 5] = [
            Arc::new(flags(|pane| pane.is_first)),
            Arc::new(flags(|pane| pane.is_last)),
            Arc::new(StringArray::from_iter_values(panes.iter().map(|pane| pane.timing.name()))),
            Arc::new(indexes(|pane| pane.index.into())),
            Arc::new(indexes(|pane| pane.nonspeculative_index.into())),
        ];
        Ok(column::record(PANE_FIELDS.map(|(name, _)| name).into_iter().zip(columns), self.rows, None)?)
    }
}
