//! All that a transaction has done and not yet committed, so that it can be done again in another.
//!
//! Entries are numbered in order, and each belongs to one *member*: a sink of the transaction. Their rows spill to disk
//! when memory is short, and each sink saves its own in checkpoints.

use cofferdam_data::base::{Error, Result};
use cofferdam_data::failure::Failures;
use cofferdam_data::row::{Batch, Schema};
use cofferdam_engine::context::TextDigest;
use cofferdam_engine::state::{Records, Saver, Stored};

const ROWS: &str = "rows";
const DELETE: &str = "delete";
/// The member's `committed`, the journal's `due`, and the type of the member's rows.
const PROGRESS: &str = "progress";

#[derive(Default)]
pub struct Journal {
    /// In order of number.
    pub entries: Vec<Entry>,
    pub members: Vec<Member>,
    next: u64,
    /// The entries with lower numbers are those of the next commit.
    pub due: u64,
}

pub struct Entry {
    pub number: u64,
    pub member: usize,
    /// None for the deletion of all the table's rows.
    pub rows: Option<Stored>,
}

#[derive(Default)]
pub struct Member {
    /// The database is known to have its entries with lower numbers.
    pub committed: u64,
    /// The checkpoint has those with lower numbers, or none if it has others.
    saved: Option<u64>,
    /// Rows that the database took once, and refused when they were written again. They are yet to be dead letters.
    pub refused: Vec<Refused>,
}

pub struct Refused {
    /// That of the entry which had them.
    pub number: u64,
    pub rows: Batch,
    pub failures: Failures,
}

impl Journal {
    pub fn push(&mut self, member: usize, rows: Option<Stored>) {
        self.entries.push(Entry { number: self.next, member, rows });
        self.next += 1;
    }

    /// Makes all entries so far part of the next commit.
    pub fn make_due(&mut self) {
        self.due = self.next;
    }

    /// How many entries the next commit has.
    pub fn due_count(&self) -> usize {
        self.entries.partition_point(|entry| entry.number < self.due)
    }

    /// Forgets the entries of `member` whose numbers are below `committed`.
    pub fn confirm(&mut self, member: usize, committed: u64) {
        if committed > self.members[member].committed {
            self.entries.retain(|entry| entry.member != member || entry.number >= committed);
            self.members[member].committed = committed;
            self.members[member].saved = None;
        }
    }

    /// Moves some rows of the entry at `position` to its member's refused ones. `kept` are the others.
    pub fn refuse(&mut self, position: usize, kept: Stored, rows: Batch, failures: Failures) {
        let entry = &mut self.entries[position];
        entry.rows = Some(kept);
        self.members[entry.member].refused.push(Refused { number: entry.number, rows, failures });
        self.members[entry.member].saved = None;
    }

    pub fn take_refused(&mut self, member: usize) -> Vec<Refused> {
        let member = &mut self.members[member];
        if !member.refused.is_empty() {
            member.saved = None;
        }
        std::mem::take(&mut member.refused)
    }

    pub fn save(&mut self, member: usize, schema: &Schema, saver: &mut Saver) -> Result<()> {
        let own = &mut self.members[member];
        let is_settled = !self.entries.iter().any(|entry| entry.member == member);
        let saved = own.saved.replace(self.next).filter(|_| !saver.is_whole() && !is_settled);
        if saved.is_none() {
            saver.start_afresh();
            // A later run tries these again, and so makes their dead letters.
            for refused in &own.refused {
                saver.rows(ROWS, refused.number, &refused.rows)?;
            }
        }
        for entry in self.entries.iter().filter(|entry| entry.member == member && entry.number >= saved.unwrap_or(0)) {
            match &entry.rows {
                Some(rows) => saver.stored(ROWS, entry.number, rows)?,
                None => saver.note(DELETE, entry.number)?,
            }
        }
        saver.note(PROGRESS, (own.committed, self.due, TextDigest::of(&schema.to_string())))
    }

    /// Returns whether there were any records.
    pub fn restore(
        &mut self,
        member: usize,
        schema: &Schema,
        saved: Records<'_>,
        store: impl Fn(Batch) -> Result<Stored>,
    ) -> Result<bool> {
        let mut has_records = false;
        for record in saved {
            let record = record?;
            has_records = true;
            if record.kind == PROGRESS {
                let (committed, due, rows): (u64, u64, TextDigest) = record.note()?;
                if rows != TextDigest::of(&schema.to_string())
                    && self.entries.iter().any(|entry| entry.member == member)
                {
                    return Err(Error::invalid(
                        "the checkpoint has rows that are yet to be written, with other fields",
                    )
                    .help("run the job as it was and stop it, and then change it"));
                }
                self.members[member].committed = committed;
                self.due = self.due.max(due);
                self.next = self.next.max(due);
                continue;
            }
            let rows = match record.kind.as_str() {
                ROWS => Some(store(record.rows()?)?),
                DELETE => None,
                _ => return Err(record.unknown()),
            };
            let number = record.note()?;
            self.entries.push(Entry { number, member, rows });
            self.next = self.next.max(number + 1);
        }
        self.entries.sort_by_key(|entry| entry.number);
        Ok(has_records)
    }
}
