//! The messages of PostgreSQL's logical replication, in version 1 of the format that its manual gives under "Logical
//! Replication Message Formats".

use bytes::Buf;
use cofferdam_data::row::time::DAY;

use super::position::Lsn;

/// Its times count from the year 2000.
const EPOCH: i64 = 10_957 * DAY;

pub enum Message<'a> {
    Begin {
        commit: Lsn,
        time: i64,
        transaction: u32,
    },
    Commit {
        end: Lsn,
    },
    /// It comes before a table's first change, and again when the table is altered.
    Columns {
        table: u32,
        names: Vec<String>,
    },
    /// An insert has only `new`, and a delete only `old`.
    Row {
        table: u32,
        old: Option<Tuple<'a>>,
        new: Option<Tuple<'a>>,
        is_whole: bool,
    },
    Truncate {
        tables: Vec<u32>,
    },
    Other,
}

pub type Tuple<'a> = Vec<Cell<'a>>;

#[derive(Clone, Copy, PartialEq)]
pub enum Cell<'a> {
    Null,
    /// A large value that an update did not change, and so did not log again.
    Unchanged,
    Text(&'a [u8]),
}

/// None if it is malformed.
pub fn parse(mut bytes: &[u8]) -> Option<Message<'_>> {
    let input = &mut bytes;
    Some(match input.try_get_u8().ok()? {
        b'B' => Message::Begin {
            commit: Lsn(input.try_get_u64().ok()?),
            time: input.try_get_i64().ok()?.checked_add(EPOCH)?,
            transaction: input.try_get_u32().ok()?,
        },
        // After the flags and the commit's own place.
        b'C' => Message::Commit { end: Lsn(input.get(9..)?.try_get_u64().ok()?) },
        b'R' => {
            let table = input.try_get_u32().ok()?;
            // The schema, the name and the replica identity.
            name(input)?;
            name(input)?;
            input.split_off(..1)?;
            let names = (0..input.try_get_u16().ok()?).map(|_| {
                // Each name is between the column's flags, and its type with the modifier.
                input.split_off(..1)?;
                let name = name(input)?;
                input.split_off(..8).map(|_| name)
            });
            Message::Columns { table, names: names.collect::<Option<_>>()? }
        }
        kind @ (b'I' | b'U' | b'D') => {
            let table = input.try_get_u32().ok()?;
            let mut old = None;
            let mut new = None;
            let mut is_whole = kind == b'I';
            while let Ok(part) = input.try_get_u8() {
                is_whole |= part == b'O';
                *(if part == b'N' { &mut new } else { &mut old }) = Some(tuple(input)?);
            }
            Message::Row { table, old, new, is_whole }
        }
        b'T' => {
            let count = input.try_get_u32().ok()?;
            input.split_off(..1)?;
            Message::Truncate { tables: (0..count).map(|_| input.try_get_u32().ok()).collect::<Option<_>>()? }
        }
        _ => Message::Other,
    })
}

fn name(input: &mut &[u8]) -> Option<String> {
    let name = input.split_off(..memchr::memchr(0, input)?)?;
    input.split_off(..1)?;
    Some(String::from_utf8_lossy(name).into_owned())
}

fn tuple<'a>(input: &mut &'a [u8]) -> Option<Tuple<'a>> {
    let cells = (0..input.try_get_u16().ok()?).map(|_| match input.try_get_u8().ok()? {
        b'n' => Some(Cell::Null),
        b'u' => Some(Cell::Unchanged),
        b't' => {
            let length = input.try_get_u32().ok()? as usize;
            input.split_off(..length).map(Cell::Text)
        }
        _ => None,
    });
    cells.collect()
}
