//! Makes a join's output from the positions of rows whose keys are equal, however those were found.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use arrow_schema::DataType;
use cofferdam_data::base::Result;
use cofferdam_data::row::{Batch, column};

use super::kind::{JoinKind, JoinSide};
use crate::context::JobContext;
use crate::operator::Emitter;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinColumn {
    Left(usize),
    Right(usize),
    /// Whether the left row has a partner, in a join of the kind [`Mark`](JoinKind::Mark).
    Mark,
}

impl JoinColumn {
    pub(super) fn of(side: JoinSide, position: usize) -> Self {
        if side == JoinSide::Left { Self::Left(position) } else { Self::Right(position) }
    }

    /// Its position among the columns of `side`, if it is one of those.
    pub(super) fn position_in(self, side: JoinSide) -> Option<usize> {
        match (self, side) {
            (Self::Left(position), JoinSide::Left) | (Self::Right(position), JoinSide::Right) => Some(position),
            _ => None,
        }
    }
}

/// What two rows must satisfy to match, besides having equal keys.
pub trait Residual: Send + Sync {
    /// The columns of the pairs that it tests.
    fn columns(&self) -> Vec<JoinColumn>;

    fn can_fail(&self) -> bool;

    /// Which of `pairs` match. Null is false. The dead letters of those that fail go to `out`.
    fn test(&self, pairs: &Batch, out: &mut dyn Emitter) -> Result<BooleanArray>;
}

/// The part of a join that follows the matching of keys. Its columns are those of the batches that it is given.
#[derive(Clone)]
pub struct Pairing {
    pub kind: JoinKind,
    pub residual: Option<Arc<dyn Residual>>,
    pub tested: Vec<Option<JoinColumn>>,
    /// None for a column that no later step uses, which is null.
    pub output: Vec<Option<JoinColumn>>,
    pub types: Vec<DataType>,
    pub job: Arc<JobContext>,
}

/// Some rows of one side, and the rows of the other that they may match.
pub struct Meeting<'a> {
    pub side: JoinSide,
    /// Pairs have the times and windows of these.
    pub rows: &'a Batch,
    pub partners: &'a Batch,
    /// The most bytes that a pair can take.
    pub pair_bytes: usize,
}

impl Pairing {
    /// Whether all that counts is that a key has a partner, and not which.
    pub fn needs_only_keys(&self) -> bool {
        !self.kind.gives_pairs() && self.residual.is_none()
    }

    /// The same, for batches that have only the columns `kept` of each side, after `first` others.
    pub fn narrowed(&self, kept: &[Vec<usize>; 2], first: usize) -> Self {
        let moved = |column: &Option<JoinColumn>| {
            let place = |side: JoinSide, position| {
                let place = kept[side as usize].iter().position(|&kept| kept == position)?;
                Some(JoinColumn::of(side, first + place))
            };
            match (*column)? {
                JoinColumn::Left(position) => place(JoinSide::Left, position),
                JoinColumn::Right(position) => place(JoinSide::Right, position),
                JoinColumn::Mark => Some(JoinColumn::Mark),
            }
        };
        Self {
            tested: self.tested.iter().map(moved).collect(),
            output: self.output.iter().map(moved).collect(),
            ..self.clone()
        }
    }

    /// The columns of each side that it uses.
    pub fn used(&self) -> [Vec<usize>; 2] {
        JoinSide::BOTH.map(|side| {
            let columns = self.output.iter().chain(&self.tested).flatten();
            let mut used: Vec<usize> = columns.filter_map(|column| column.position_in(side)).collect();
            used.sort_unstable();
            used.dedup();
            used
        })
    }

    /// Tests and emits the pairs of each row with its `candidates`. A key can have very many, so they are made a batch at a
    /// time. `on_match` hears of the rows and partners that have matched.
    pub fn emit_pairs<Partners: Iterator<Item = u32>>(
        &self,
        meeting: &Meeting<'_>,
        candidates: impl Iterator<Item = (u32, Partners)>,
        on_match: &mut dyn FnMut(&[u32], &[u32]),
        out: &mut dyn Emitter,
    ) -> Result<()> {
        let most = rows_at_once(meeting.pair_bytes);
        let mut rows = Vec::with_capacity(most);
        let mut partners = Vec::with_capacity(most);
        for (row, of_row) in candidates {
            for partner in of_row {
                rows.push(row);
                partners.push(partner);
                if rows.len() == most {
                    self.emit_some(meeting, &mut rows, &mut partners, on_match, out)?;
                }
            }
        }
        if rows.is_empty() { Ok(()) } else { self.emit_some(meeting, &mut rows, &mut partners, on_match, out) }
    }

    /// Leaves `rows` and `partners` empty.
    fn emit_some(
        &self,
        meeting: &Meeting<'_>,
        rows: &mut Vec<u32>,
        partners: &mut Vec<u32>,
        on_match: &mut dyn FnMut(&[u32], &[u32]),
        out: &mut dyn Emitter,
    ) -> Result<()> {
        // Very many pairs may be tested while none is emitted.
        self.job.check_running()?;
        if let Some(residual) = &self.residual {
            let passes = residual.test(&self.gather(&self.tested, meeting, rows, partners)?, out)?;
            let passing = column::true_rows(&passes);
            *rows = passing.iter().map(|&pair| rows[pair as usize]).collect();
            *partners = passing.iter().map(|&pair| partners[pair as usize]).collect();
        }
        on_match(rows, partners);
        if self.kind.gives_pairs() && !rows.is_empty() {
            out.emit(self.gather(&self.output, meeting, rows, partners)?)?;
        }
        rows.clear();
        partners.clear();
        Ok(())
    }

    /// Emits those of `rows` that the join gives by themselves, once all their pairs have been tried.
    pub fn emit_lone(&self, side: JoinSide, rows: &Batch, matched: BooleanBuffer, out: &mut dyn Emitter) -> Result<()> {
        let own = with_only(rows, &self.output, side);
        let own = match self.kind {
            JoinKind::Mark => own,
            JoinKind::Semi => own.filter(&matched.clone().into())?,
            _ => own.filter(&(!&matched).into())?,
        };
        let mut of_side = own.columns.iter().cloned();
        let columns = self.output.iter().zip(&self.types).filter_map(|(wanted, ty)| match wanted {
            Some(JoinColumn::Mark) => Some(Arc::new(BooleanArray::from(matched.clone())) as ArrayRef),
            Some(wanted) if wanted.position_in(side).is_some() => of_side.next(),
            _ => Some(column::nulls(ty, own.rows)),
        });
        out.emit(own.with_columns(columns.collect()))
    }

    fn gather(
        &self,
        columns: &[Option<JoinColumn>],
        meeting: &Meeting<'_>,
        rows: &[u32],
        partners: &[u32],
    ) -> Result<Batch> {
        let mut pairs = with_only(meeting.rows, columns, meeting.side).take(rows)?;
        let of_partners = with_only(meeting.partners, columns, meeting.side.other()).take(partners)?;
        let mut own = std::mem::take(&mut pairs.columns).into_iter();
        let mut other = of_partners.columns.into_iter();
        let columns = columns.iter().enumerate().filter_map(|(position, wanted)| match wanted {
            Some(wanted) if wanted.position_in(meeting.side).is_some() => own.next(),
            Some(_) => other.next(),
            None => Some(column::nulls(&self.types[position], rows.len())),
        });
        pairs.columns = columns.collect();
        Ok(pairs)
    }
}

/// Those of `columns` that are of `side`, whose rows are `rows`.
fn with_only(rows: &Batch, columns: &[Option<JoinColumn>], side: JoinSide) -> Batch {
    let positions = columns.iter().flatten().filter_map(|column| column.position_in(side));
    rows.with_columns(positions.map(|position| rows.columns[position].clone()).collect())
}

/// A flag for each row, to be set when it matches.
pub fn unmatched(rows: usize) -> BooleanBufferBuilder {
    let mut flags = BooleanBufferBuilder::new(rows);
    flags.append_n(rows, false);
    flags
}

/// How many rows of this size go in one batch.
pub fn rows_at_once(row_bytes: usize) -> usize {
    (Batch::BYTES / row_bytes.max(1)).clamp(1, Batch::ROWS)
}

/// At least the bytes of the largest row.
pub fn widest_row(rows: &Batch) -> usize {
    rows.columns.iter().map(|values| column::widest(values)).sum()
}
