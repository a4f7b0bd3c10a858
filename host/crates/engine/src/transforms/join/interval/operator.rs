//! One thread's part of an interval join. Its rows have the key's columns, and then a struct for each side, one of which is null.
//!
//! The *horizon* is the watermark less the allowed lateness. A row behind it is late, since its partners may be gone.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use arrow_buffer::BooleanBuffer;
use cofferdam_data::base::Result;
use cofferdam_data::row::key::Keys;
use cofferdam_data::row::{Batch, PerRow, Schema, column};
use cofferdam_data::window::END_OF_TIME;

use super::Interval;
use super::waiting::{Search, Waiting, WaitingRow, decode};
use crate::operator::{Emitter, Inlet, Operator, Port, Progress};
use crate::state::{MemoryBudget, Record, Saver, Share};
use crate::transforms::join::kind::JoinSide;
use crate::transforms::join::pairs::{Meeting, Pairing, rows_at_once, widest_row};
use crate::transforms::late::LateRows;

/// What all copies of the step share.
pub struct Spec {
    pub keys: usize,
    pub nulls_match: bool,
    pub sides: [Schema; 2],
    pub interval: Interval,
    pub lateness: i64,
    pub pairing: Pairing,
    pub late: LateRows,
}

impl Spec {
    /// The times that the partners of a row at `time` may have.
    fn partner_times(&self, side: JoinSide, time: i64) -> RangeInclusive<i64> {
        let gaps = &self.interval.gaps;
        match side {
            JoinSide::Left => time.saturating_sub(*gaps.end())..=time.saturating_sub(*gaps.start()),
            JoinSide::Right => time.saturating_add(*gaps.start())..=time.saturating_add(*gaps.end()),
        }
    }
}

pub struct IntervalJoin {
    spec: Arc<Spec>,
    waiting: Waiting,
    /// The shuffle gives small batches, which are joined together.
    arrived: Vec<Batch>,
    arrived_rows: usize,
    arrived_bytes: usize,
    horizon: i64,
    /// The most bytes of rows to work on at once.
    most_bytes: usize,
}

/// Pairs that are yet to be tested: the position of a new row, and a row that has waited.
#[derive(Default)]
struct Candidates {
    rows: Vec<u32>,
    partners: Vec<WaitingRow>,
    bytes: usize,
}

impl IntervalJoin {
    pub fn new(spec: Arc<Spec>, budget: &Arc<MemoryBudget>) -> Self {
        Self {
            spec,
            waiting: Waiting::new(budget),
            arrived: Vec::new(),
            arrived_rows: 0,
            arrived_bytes: 0,
            horizon: i64::MIN,
            most_bytes: budget.work_bytes().min(Batch::BYTES),
        }
    }

    fn join_arrived(&mut self, out: &mut dyn Emitter) -> Result<()> {
        if self.arrived.is_empty() {
            return Ok(());
        }
        let batch = Batch::concat(&std::mem::take(&mut self.arrived))?;
        self.arrived_rows = 0;
        self.arrived_bytes = 0;
        for side in JoinSide::BOTH {
            self.join_side(side, &batch, out)?;
        }
        Ok(())
    }

    fn join_side(&mut self, side: JoinSide, batch: &Batch, out: &mut dyn Emitter) -> Result<()> {
        let spec = self.spec.clone();
        let structs = batch.columns[spec.keys + side as usize].as_struct();
        let times = structs.column(spec.interval.times[side as usize]).as_primitive::<TimestampMicrosecondType>();
        let keys = &batch.columns[..spec.keys];
        let mut timely = Vec::new();
        let mut late = Vec::new();
        let mut hopeless = Vec::new();
        for row in (0..batch.rows).filter(|&row| structs.is_valid(row)) {
            if times.is_null(row) || (!spec.nulls_match && keys.iter().any(|key| key.is_null(row))) {
                hopeless.push(row as u32);
            } else if times.value(row) < self.horizon {
                late.push(row as u32);
            } else {
                timely.push(row as u32);
            }
        }
        if !late.is_empty() {
            spec.late.count(late.len() as i64);
            out.emit_to(Port::Late, batch.take(&late)?)?;
        }
        let own = batch.with_columns(structs.columns().to_vec());
        if spec.pairing.kind.gives_lone_rows(side) {
            spec.pairing.emit_lone(side, &own.take(&hopeless)?, BooleanBuffer::new_unset(hopeless.len()), out)?;
        }
        let keys = keys.iter().map(|key| column::take(key, &timely)).collect::<Result<Vec<_>>>()?;
        let rows = Batch { times: PerRow::Each(times.values().clone()), ..own }.take(&timely)?;
        self.meet(side, &Keys::of(&keys, rows.rows), &rows, out)
    }

    /// Joins `rows` with those of the other side that wait, and then has them wait too.
    fn meet(&mut self, side: JoinSide, keys: &Keys, rows: &Batch, out: &mut dyn Emitter) -> Result<()> {
        let most_pairs = rows_at_once(widest_row(rows));
        let mut matched = vec![false; rows.rows];
        let mut found = Candidates::default();
        for (row, key) in keys.iter().enumerate() {
            let mut search = Search::new(key, side.other(), self.spec.partner_times(side, rows.times.at(row)));
            loop {
                let is_over = self.waiting.find(&mut search, |partner| {
                    found.bytes += partner.bytes();
                    found.rows.push(row as u32);
                    found.partners.push(partner);
                    found.rows.len() < most_pairs && found.bytes < self.most_bytes
                })?;
                if is_over {
                    break;
                }
                self.test(side, rows, std::mem::take(&mut found), &mut matched, out)?;
            }
        }
        self.test(side, rows, found, &mut matched, out)?;
        for (row, key) in keys.iter().enumerate() {
            self.waiting.add(key, side, rows, row, matched[row])?;
        }
        Ok(())
    }

    /// Emits the pairs that match, each at the time of its later row.
    fn test(
        &mut self,
        side: JoinSide,
        rows: &Batch,
        found: Candidates,
        matched: &mut [bool],
        out: &mut dyn Emitter,
    ) -> Result<()> {
        if found.rows.is_empty() {
            return Ok(());
        }
        let Spec { pairing, sides, .. } = &*self.spec;
        let partners = decode(&found.partners, &sides[side.other() as usize])?;
        let own = rows.take(&found.rows)?;
        let times = (0..own.rows).map(|pair| own.times.at(pair).max(partners.times.at(pair))).collect();
        let own = Batch { times, ..Batch::new(own.columns, own.rows) };
        let meeting = Meeting { side, rows: &own, partners: &partners, pair_bytes: 0 };
        let mut passed = Vec::new();
        let pairs = (0..own.rows as u32).map(|pair| (pair, std::iter::once(pair)));
        pairing.emit_pairs(&meeting, pairs, &mut |pairs, _| passed.extend_from_slice(pairs), out)?;
        for pair in passed.into_iter().map(|pair| pair as usize) {
            matched[found.rows[pair] as usize] = true;
            if pairing.kind.gives_lone_rows(side.other()) {
                self.waiting.mark_matched(&found.partners[pair])?;
            }
        }
        Ok(())
    }

    /// Frees the rows of `side` whose times are before `end`, and emits those that the join gives by themselves.
    fn free(&mut self, side: JoinSide, end: i64, out: &mut dyn Emitter) -> Result<()> {
        let Spec { pairing, sides, .. } = &*self.spec;
        let are_given = pairing.kind.gives_lone_rows(side);
        loop {
            let mut freed = Vec::new();
            let mut bytes = 0;
            while freed.len() < Batch::ROWS
                && bytes < self.most_bytes
                && let Some(row) = self.waiting.take_before(side, end, are_given)?
            {
                bytes += row.bytes();
                freed.push(row);
            }
            if freed.is_empty() {
                return Ok(());
            }
            if are_given {
                let matched = freed.iter().map(WaitingRow::has_matched).collect();
                pairing.emit_lone(side, &decode(&freed, &sides[side as usize])?, matched, out)?;
            }
        }
    }
}

impl Operator for IntervalJoin {
    fn push(&mut self, inlet: Inlet, batch: Batch, out: &mut dyn Emitter) -> Result<()> {
        self.horizon = inlet.watermark.saturating_sub(self.spec.lateness).max(inlet.expired_until);
        self.arrived_rows += batch.rows;
        self.arrived_bytes += batch.bytes();
        self.arrived.push(batch);
        let is_full = self.arrived_rows >= Batch::ROWS || self.arrived_bytes >= self.most_bytes;
        if is_full { self.join_arrived(out) } else { Ok(()) }
    }

    fn advance(&mut self, progress: Progress<'_>, out: &mut dyn Emitter) -> Result<()> {
        self.join_arrived(out)?;
        let horizon = progress.watermark().saturating_sub(self.spec.lateness);
        for side in JoinSide::BOTH {
            let needed_from = *self.spec.partner_times(side.other(), horizon).start();
            self.free(side, if progress.is_finished() { END_OF_TIME } else { needed_from }, out)?;
        }
        Ok(())
    }

    fn idle_for(&self, progress: Progress<'_>) -> Duration {
        let last_partner = |side: JoinSide| *self.spec.partner_times(side, self.waiting.earliest(side)).end();
        let due = last_partner(JoinSide::Left).min(last_partner(JoinSide::Right));
        progress.time_until(due.saturating_add(self.spec.lateness).saturating_add(1), END_OF_TIME)
    }

    fn save(&mut self, saver: &mut Saver) -> Result<()> {
        self.waiting.save(saver)
    }

    fn restore(&mut self, record: &Record, share: Share) -> Result<()> {
        self.waiting.restore(record, share)
    }
}
