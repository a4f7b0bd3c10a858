//! A sink's row in the table `cofferdam_commits`, which says how much of its [journal](super::journal) the database has.
//!
//! It changes in the same transaction as the rows, so after a crash or a lost connection it tells whether that committed.
//! Each transaction first locks it. So one that a dead process has left must end before its successor can read the mark.

use cofferdam_data::base::Error;

use super::create;
use crate::dialect::Dialect;
use crate::name::TableName;
use crate::relation::Relation;
use crate::session::{Reply, Session};

const TABLE: &str = "cofferdam_commits";
const DEFINITION: &str = "sink varchar(100) PRIMARY KEY, entries bigint NOT NULL";

pub struct Mark {
    name: TableName,
    /// The table and the row's key, as SQL.
    table: String,
    sink: String,
}

impl Mark {
    /// The table is beside `target`. A sink that `is_new` is in no checkpoint, and so has committed nothing.
    pub async fn open(
        session: &mut dyn Session,
        dialect: Dialect,
        target: Option<&TableName>,
        sink: &str,
        is_new: bool,
    ) -> Reply<Self> {
        let name = TableName { schema: target.and_then(|target| target.schema.clone()), table: TABLE.into() };
        let mark = Self { table: name.sql(dialect), sink: dialect.literal(sink), name };
        // A user who may not create tables can have this one made beforehand.
        if Relation::of_table(session, dialect, std::slice::from_ref(&mark.name)).await?.is_none() {
            let created = create::table(session, dialect, &mark.name, DEFINITION).await;
            created.map_err(|fault| {
                fault.during(&format!(
                    "create `{} ({DEFINITION})`, which keeps each commit from being made twice",
                    mark.name
                ))
            })?;
        }
        if is_new {
            let or_reset = match dialect {
                Dialect::Postgres => "ON CONFLICT (sink) DO UPDATE SET entries = 0",
                Dialect::MySql => "ON DUPLICATE KEY UPDATE entries = 0",
            };
            session
                .execute(&format!("INSERT INTO {} (sink, entries) VALUES ({}, 0) {or_reset}", mark.table, mark.sink))
                .await?;
        }
        Ok(mark)
    }

    /// Locks the row, and returns the number of the first entry that is not committed. It fails unless that is `expected`.
    pub async fn lock(&self, session: &mut dyn Session, expected: std::ops::RangeInclusive<u64>) -> Reply<u64> {
        let query = format!("SELECT entries FROM {} WHERE sink = {} FOR UPDATE", self.table, self.sink);
        let found = session.first_row(&query).await?.and_then(|row| row.concat().parse::<u64>().ok());
        let error = match found {
            Some(found) if expected.contains(&found) => return Ok(found),
            Some(found) if found > *expected.end() => {
                Error::failed(format!("`{}` has commits of this job that its checkpoint does not know", self.name))
                    .help("another copy of the job is running, or the checkpoint folder is an old copy")
            }
            _ => Error::failed(format!("`{}` lacks commits that this job has made", self.name))
                .help("it is another database, or it has lost what it committed, or the job's row there was deleted"),
        };
        Err(error.into())
    }

    pub async fn set(&self, session: &mut dyn Session, entries: u64) -> Reply<()> {
        session.execute(&format!("UPDATE {} SET entries = {entries} WHERE sink = {}", self.table, self.sink)).await
    }
}
