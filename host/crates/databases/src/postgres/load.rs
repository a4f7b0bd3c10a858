//! Writing rows to PostgreSQL. `COPY` cannot update, so an upsert copies them to a temporary table first.

use std::pin::pin;

use bytes::Bytes;
use cofferdam_data::row::key;
use futures_util::SinkExt;

use super::{PostgresSession, copy, statement};
use crate::cells::Cells;
use crate::dialect::Dialect::Postgres;
use crate::name::TableName;
use crate::session::{Load, Method, Reply, Session};

/// The server works on one message while the next is made.
const MESSAGE_BYTES: usize = 64 << 10;
/// The temporary table's column for each row's position.
const POSITION: &str = "cofferdam_position";

pub async fn run(session: &mut PostgresSession, load: &Load, cells: &Cells) -> Reply<()> {
    let names = Vec::from_iter(load.columns.iter().map(|column| column.name.as_str()));
    match &load.method {
        Method::Insert(table) => {
            let sql = format!("COPY {} ({}) FROM STDIN", table.sql(Postgres), Postgres.quote_all(names));
            copy_in(session, sql, cells, false).await
        }
        Method::Upsert(table, key) => upsert(session, table, &names, key, cells).await,
        Method::Statement(sql) => statement::run(session, sql, cells).await,
    }
}

async fn copy_in(session: &mut PostgresSession, sql: String, cells: &Cells, is_numbered: bool) -> Reply<()> {
    let statement = session.prepared(sql).await?;
    let mut sink = pin!(session.client.copy_in::<_, Bytes>(&statement).await?);
    let mut message = Vec::new();
    for row in 0..cells.rows {
        for cell in cells.row(row) {
            copy::write_cell(cell, &mut message);
            message.push(b'\t');
        }
        if is_numbered {
            message.extend_from_slice(itoa::Buffer::new().format(row).as_bytes());
        } else {
            message.pop();
        }
        message.push(b'\n');
        if message.len() >= MESSAGE_BYTES {
            sink.feed(std::mem::replace(&mut message, Vec::with_capacity(2 * MESSAGE_BYTES)).into()).await?;
        }
    }
    sink.feed(message.into()).await?;
    sink.finish().await?;
    Ok(())
}

async fn upsert(
    session: &mut PostgresSession,
    table: &TableName,
    names: &[&str],
    key: &[String],
    cells: &Cells,
) -> Reply<()> {
    let table = table.sql(Postgres);
    let columns = Postgres.quote_all(names);
    let staging = format!("pg_temp.cofferdam_{:016x}", key::hash(format!("{table} {columns}").as_bytes()));
    // After this first TRUNCATE, the one below frees the space at once. Alone, it would keep that until the commit.
    let create = format!(
        "CREATE TEMPORARY TABLE IF NOT EXISTS {staging} AS SELECT {columns}, 0 AS {POSITION} FROM {table} WITH NO DATA; \
         TRUNCATE {staging}"
    );
    session.execute(&create).await?;
    copy_in(session, format!("COPY {staging} FROM STDIN"), cells, true).await?;

    let others = names.iter().filter(|name| !key.iter().any(|own| own == *name)).map(|name| Postgres.quote(name));
    let changes = Vec::from_iter(others.map(|name| format!("{name} = EXCLUDED.{name}")));
    let action = if changes.is_empty() { "NOTHING".into() } else { format!("UPDATE SET {}", changes.join(", ")) };
    let key = Postgres.quote_all(key);
    // One statement may change a row only once, so each key's last row stands for the others.
    let insert = format!(
        "INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE \
         SELECT DISTINCT ON ({key}) {columns} FROM {staging} ORDER BY {key}, {POSITION} DESC \
         ON CONFLICT ({key}) DO {action}; TRUNCATE {staging}"
    );
    session.execute(&insert).await
}
