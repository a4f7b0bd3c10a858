//! The built side of a hash join, which all threads read.
//!
//! A table that fits the memory budget is one batch with an index. A larger one is cut into partitions by the hash of its keys,
//! and so are the rows that probe it. Each thread then loads one partition at a time, or a part of one if that is still too large.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use arrow_array::Array;
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use cofferdam_data::base::Result;
use cofferdam_data::row::{Batch, Value, column};
use cofferdam_data::window::Window;

use super::hashed::HashJoin;
use super::index::{Found, Index};
use super::keys::JoinKeys;
use super::kind::JoinKind;
use super::pairs::{Meeting, rows_at_once, unmatched, widest_row};
use super::partitions::{self, Partitions};
use crate::operator::{Emitter, Predicate, Sign};
use crate::state::{Reservation, Stored};

/// A column's offsets and a row's position have 32 bits.
const MOST_BYTES: usize = i32::MAX as usize;
/// Readers are told each key of a table up to this size, and only the range of a larger one's.
const LISTED_ROWS: usize = 1024;
const LISTED_BYTES: usize = 256 << 10;

pub struct Table {
    /// All its rows in order, each batch with the position of its first.
    pub rows: Vec<(usize, Stored)>,
    pub matches: Matches,
    place: Place,
    /// For `NOT IN`: the windows that have a row, each with whether one has a null key.
    null_keys: HashMap<Window, bool>,
    /// How many of `rows` have been taken to give their lone rows.
    emitted: AtomicUsize,
}

enum Place {
    Empty,
    Memory { part: Box<Part>, _memory: Reservation },
    Disk(Partitions),
}

/// Some of a table's rows, with their index.
struct Part {
    rows: Batch,
    index: Index,
    widest_row: usize,
    /// Each row's position in the table, unless these are all its rows.
    positions: Option<Vec<usize>>,
}

impl Table {
    /// `batches` have `count` rows and `bytes` in all.
    pub fn new(join: &HashJoin, batches: Vec<Stored>, count: usize, bytes: usize) -> Result<Self> {
        let kind = join.pairing().kind;
        let bytes = bytes + count * Index::ROW_BYTES;
        let mut rows = Vec::new();
        let place = if count == 0 {
            for known in &join.known_keys {
                known.get_or_init(|| Predicate::NEVER);
            }
            Place::Empty
        } else if let Some(memory) = join.memory.pin_if_room(bytes).filter(|_| bytes <= MOST_BYTES) {
            let all = Batch::concat(&batches.into_iter().map(Stored::load).collect::<Result<Vec<_>>>()?)?;
            for (known, values) in join.known_keys.iter().zip(&all.columns) {
                known.get_or_init(|| among(values));
            }
            let part = Box::new(Part::new(join, all, None));
            let piece_rows = rows_at_once(part.widest_row);
            rows.extend((0..).step_by(piece_rows).zip(part.rows.pieces(piece_rows).map(Stored::of_owner)));
            Place::Memory { part, _memory: memory }
        } else {
            let mut first = 0;
            let numbered = batches.into_iter().map(|stored| {
                let batch = stored.read()?;
                rows.push((first, stored));
                first += batch.rows;
                Ok(partitions::with_positions(batch, first))
            });
            Place::Disk(Partitions::new(join, numbered, bytes)?)
        };
        let mut null_keys = HashMap::new();
        for (_, batch) in rows.iter().filter(|_| kind == JoinKind::NullAwareAnti) {
            let batch = batch.read()?;
            for row in 0..batch.rows {
                *null_keys.entry(batch.window(row)).or_default() |= batch.columns[0].is_null(row);
            }
        }
        let matches = Matches::new(if kind.gives_lone_rows(join.built) { count } else { 0 });
        Ok(Self { rows, matches, place, null_keys, emitted: AtomicUsize::new(0) })
    }

    pub fn is_in_memory(&self) -> bool {
        !matches!(self.place, Place::Disk(_))
    }

    /// For a table that is in memory.
    pub fn join_batch(&self, join: &HashJoin, rows: &Batch, out: &mut dyn Emitter) -> Result<()> {
        let mut matched = unmatched(rows.rows);
        if let Place::Memory { part, .. } = &self.place {
            self.probe(join, part, rows, &mut matched, out)?;
        }
        self.finish(join, rows, matched, out)
    }

    pub fn join_all(&self, join: &HashJoin, batches: Vec<Stored>, out: &mut dyn Emitter) -> Result<()> {
        let Place::Disk(partitions) = &self.place else {
            for rows in batches {
                self.join_batch(join, &rows.load()?, out)?;
            }
            return Ok(());
        };
        let probing = partitions.cut_alike(join, batches.into_iter().map(Stored::load))?;
        for (partition, pieces) in probing.into_iter().enumerate().filter(|(_, pieces)| !pieces.is_empty()) {
            let mut matched: Vec<_> = pieces.iter().map(|piece| unmatched(piece.rows)).collect();
            for part in partitions.parts(join, partition) {
                let (rows, positions) = part?;
                let part = Part::new(join, rows, Some(positions));
                for (piece, matched) in pieces.iter().zip(&mut matched) {
                    self.probe(join, &part, &piece.batch.read()?, matched, out)?;
                }
            }
            if join.pairing().kind.gives_lone_rows(join.built.other()) {
                for (piece, matched) in pieces.into_iter().zip(matched) {
                    self.finish(join, &piece.batch.load()?, matched, out)?;
                }
            }
        }
        Ok(())
    }

    /// The threads that call it share the work.
    pub fn emit_lone_rows(&self, join: &HashJoin, out: &mut dyn Emitter) -> Result<()> {
        while let Some((first, rows)) = self.rows.get(self.emitted.fetch_add(1, Relaxed)) {
            let rows = rows.read()?;
            let matched = BooleanBuffer::collect_bool(rows.rows, |row| self.matches.has(first + row));
            join.pairing().emit_lone(join.built, &rows, matched, out)?;
        }
        Ok(())
    }

    /// Emits the pairs of `rows` with those of `part`, and notes the rows of either that have matched.
    fn probe(
        &self,
        join: &HashJoin,
        part: &Part,
        rows: &Batch,
        matched: &mut BooleanBufferBuilder,
        out: &mut dyn Emitter,
    ) -> Result<()> {
        let pairing = join.pairing();
        let side = join.built.other();
        let Found { rows: found, numbers } = part.index.find(&JoinKeys::of(rows, join.matching));
        let marks_rows = pairing.kind.gives_lone_rows(side);
        let marks_partners = pairing.kind.gives_lone_rows(join.built);
        let mut on_match = |rows: &[u32], partners: &[u32]| {
            for &row in if marks_rows { rows } else { &[] } {
                matched.set_bit(row as usize, true);
            }
            for &partner in if marks_partners { partners } else { &[] } {
                self.matches.add(part.position(partner));
            }
        };
        if pairing.needs_only_keys() {
            on_match(&found, &[]);
            // A key's rows are marked together, so a key that repeats on both sides is no more work than its rows.
            for partners in numbers.iter().filter(|_| marks_partners).map(|&number| part.index.rows_of(number)) {
                if partners.last().is_some_and(|&last| !self.matches.has(part.position(last))) {
                    on_match(&[], partners);
                }
            }
            return Ok(());
        }
        // A row that has one partner is copied once, so its size is no more than it was.
        let pair_bytes = part.widest_row + if part.index.has_repeated_keys() { widest_row(rows) } else { 0 };
        let meeting = Meeting { side, rows, partners: &part.rows, pair_bytes };
        let candidates =
            found.into_iter().zip(numbers).map(|(row, number)| (row, part.index.rows_of(number).iter().copied()));
        pairing.emit_pairs(&meeting, candidates, &mut on_match, out)
    }

    /// Emits the probing rows that the join gives by themselves, once they have met all of the table.
    fn finish(
        &self,
        join: &HashJoin,
        rows: &Batch,
        mut matched: BooleanBufferBuilder,
        out: &mut dyn Emitter,
    ) -> Result<()> {
        let pairing = join.pairing();
        if pairing.kind == JoinKind::NullAwareAnti {
            for row in 0..rows.rows {
                let window = if join.matching.by_window { rows.window(row) } else { Window::GLOBAL };
                if self.null_keys.get(&window).is_some_and(|&has_null| has_null || rows.columns[0].is_null(row)) {
                    matched.set_bit(row, true);
                }
            }
        }
        let side = join.built.other();
        if pairing.kind.gives_lone_rows(side) { pairing.emit_lone(side, rows, matched.finish(), out) } else { Ok(()) }
    }
}

impl Part {
    fn new(join: &HashJoin, rows: Batch, positions: Option<Vec<usize>>) -> Self {
        Self { index: Index::new(JoinKeys::of(&rows, join.matching)), widest_row: widest_row(&rows), rows, positions }
    }

    #[inline]
    fn position(&self, row: u32) -> usize {
        self.positions.as_ref().map_or(row as usize, |positions| positions[row as usize])
    }
}

/// A predicate on column 0 that holds for each of `values`.
fn among(values: &dyn Array) -> Predicate {
    if values.len() <= LISTED_ROWS && column::bytes(values, 0..values.len()) <= LISTED_BYTES {
        return Predicate::one_of(0, column::values(values));
    }
    let Some(integers) = column::integers(values) else { return Predicate::ALWAYS };
    let nulls = values.nulls();
    let present = (0..values.len()).filter(|&row| nulls.is_none_or(|nulls| nulls.is_valid(row)));
    let bound = |sign, row: Option<usize>| match row.map_or(Value::Null, |row| column::value_at(values, row)) {
        Value::Null => Predicate::NEVER,
        value => Predicate::Compare { column: 0, sign, value },
    };
    Predicate::all([
        bound(Sign::GreaterOrEqual, present.clone().min_by_key(|&row| integers[row])),
        bound(Sign::LessOrEqual, present.max_by_key(|&row| integers[row])),
    ])
}

/// A bit for each row of a table, which says that it has matched on some thread.
pub struct Matches(Vec<AtomicU64>);

impl Matches {
    fn new(rows: usize) -> Self {
        Self((0..rows.div_ceil(64)).map(|_| AtomicU64::new(0)).collect())
    }

    #[inline]
    fn has(&self, row: usize) -> bool {
        self.0[row / 64].load(Relaxed) >> (row % 64) & 1 == 1
    }

    /// It reads first, since a write would take the cache line from the other threads.
    #[inline]
    fn add(&self, row: usize) {
        if !self.has(row) {
            self.0[row / 64].fetch_or(1 << (row % 64), Relaxed);
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|word| word.load(Relaxed).to_le_bytes()).collect()
    }

    pub fn restore(&self, bytes: &[u8]) {
        for (word, saved) in self.0.iter().zip(bytes.as_chunks().0) {
            word.store(u64::from_le_bytes(*saved), Relaxed);
        }
    }
}
