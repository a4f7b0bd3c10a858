//! Writing rows to MySQL, many in each `INSERT`.
//!
//! `LOAD DATA LOCAL` is off on a server with default settings, and where it is on, it turns a bad value into a warning and
//! stores another in its place.

use cofferdam_data::base::units::format_size;
use mysql_async::prelude::Queryable;
use mysql_async::{Params, Value};

use super::MySqlSession;
use crate::cells::Cells;
use crate::dialect::Dialect::MySql;
use crate::session::{Fault, Load, Method, Reply};

const STATEMENT_BYTES: usize = 1 << 20;
/// What a packet needs besides its values.
const PACKET_OVERHEAD: usize = 1024;
/// The error of a subquery that gives several rows, which is the only one that an expression can raise at will.
const SEVERAL_ROWS: u16 = 1242;

pub async fn run(session: &mut MySqlSession, load: &Load, cells: &Cells) -> Reply<()> {
    let names = Vec::from_iter(load.columns.iter().map(|column| column.name.as_str()));
    let (table, ending) = match &load.method {
        Method::Insert(table) => (table, String::new()),
        Method::Upsert(table, key) => (table, on_duplicate(&names, key)),
        Method::Statement(sql) => return run_statement(session, sql, cells).await,
    };
    let opening = format!("INSERT INTO {} ({}) VALUES ", table.sql(MySql), MySql.quote_all(names));
    let mut values = Vec::new();
    let mut tuple = Vec::new();
    let mut row = 0;
    while row < cells.rows {
        values.clear();
        while row < cells.rows {
            write_tuple(load, cells, row, &mut tuple);
            check_size(session, opening.len() + tuple.len() + ending.len())?;
            if !values.is_empty() && values.len() + tuple.len() > STATEMENT_BYTES.min(session.packet_bytes / 2) {
                break;
            }
            values.extend_from_slice(&tuple);
            row += 1;
        }
        let statement = [opening.as_bytes(), &values[1..], ending.as_bytes()].concat();
        match session.connection.query_drop(statement).await {
            Err(mysql_async::Error::Server(refusal)) if refusal.code == SEVERAL_ROWS && !ending.is_empty() => {
                return Err(Fault::Data("a row with another key has the same value in a unique column".into()));
            }
            done => done?,
        }
    }
    Ok(())
}

/// A comma, and the row's values in parentheses.
fn write_tuple(load: &Load, cells: &Cells, row: usize, out: &mut Vec<u8>) {
    out.clear();
    out.extend_from_slice(b",(");
    for (index, (cell, column)) in cells.row(row).zip(&load.columns).enumerate() {
        if index > 0 {
            out.push(b',');
        }
        MySql.write_literal(cell, &column.kind, out);
    }
    out.push(b')');
}

/// MySQL updates whichever row has the same value in any unique index. So the first change fails if that row's key is
/// another.
fn on_duplicate(names: &[&str], key: &[String]) -> String {
    let quoted_key = Vec::from_iter(key.iter().map(|name| MySql.quote(name)));
    let is_same = Vec::from_iter(quoted_key.iter().map(|name| format!("{name} = VALUES({name})"))).join(" AND ");
    let first = &quoted_key[0];
    let guard = format!("{first} = IF({is_same} OR (SELECT 1 UNION ALL SELECT 2), {first}, NULL)");
    let others = names.iter().filter(|name| !key.iter().any(|own| own == *name)).map(|name| MySql.quote(name));
    let changes = Vec::from_iter([guard].into_iter().chain(others.map(|name| format!("{name} = VALUES({name})"))));
    format!(" ON DUPLICATE KEY UPDATE {}", changes.join(", "))
}

async fn run_statement(session: &mut MySqlSession, sql: &str, cells: &Cells) -> Reply<()> {
    let statement = session.connection.prep(sql).await?;
    for row in 0..cells.rows {
        check_size(session, cells.row(row).flatten().map(<[u8]>::len).sum())?;
        let values = cells.row(row).map(|cell| cell.map_or(Value::NULL, |text| Value::Bytes(text.to_vec())));
        session.connection.exec_drop(&statement, Params::Positional(values.collect())).await?;
    }
    Ok(())
}

/// The server closes a connection that sends more than it allows.
fn check_size(session: &MySqlSession, bytes: usize) -> Reply<()> {
    if bytes + PACKET_OVERHEAD <= session.packet_bytes {
        return Ok(());
    }
    let [size, most] = [bytes, session.packet_bytes].map(|bytes| format_size(bytes as u64));
    Err(Fault::Data(format!("the row takes {size} to send, and the server's `max_allowed_packet` is {most}")))
}
