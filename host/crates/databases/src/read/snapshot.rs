//! Sessions that all see a database as it was at one moment.
//!
//! PostgreSQL exports a transaction's snapshot, which any other session can import while that transaction lasts. MySQL
//! cannot, so its sessions all start their transactions while one more keeps writers out of the table.

use std::sync::Mutex;

use cofferdam_data::base::sync;

use crate::database::Database;
use crate::dialect::Dialect;
use crate::postgres::literal;
use crate::relation::Relation;
use crate::session::{Fault, Purpose, Reply, Session, one_row};

const BEGIN: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
const MYSQL_BEGIN: &str =
    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY";

#[derive(Default)]
pub struct Snapshot {
    /// The name under which PostgreSQL has exported it.
    pub export: Option<String>,
    /// Which transactions it sees, in PostgreSQL's `xmin:xmax:running`.
    pub transactions: String,
    idle: Mutex<Vec<Box<dyn Session>>>,
}

impl Snapshot {
    /// It is exported if there are several `parts`, or if it `is_for_others`.
    pub async fn take(database: &Database, relation: &Relation, parts: usize, is_for_others: bool) -> Reply<Self> {
        match database.dialect {
            Dialect::Postgres => Self::of_postgres(database, relation, parts > 1 || is_for_others).await,
            Dialect::MySql => Self::of_mysql(database, relation, parts).await,
        }
    }

    /// One that another process holds.
    pub fn exported(export: String) -> Self {
        Self { export: Some(export), ..Self::default() }
    }

    async fn of_postgres(database: &Database, relation: &Relation, is_shared: bool) -> Reply<Self> {
        let mut session = database.connect(Purpose::Scan).await?;
        // A table that is emptied and filled again looks empty to a snapshot from before, so the lock must come first. One
        // statement in the default isolation does that by itself.
        let begin = if can_be_locked(session.as_mut(), relation).await? {
            format!("{BEGIN}; LOCK TABLE {} IN ACCESS SHARE MODE", relation.sql)
        } else if is_shared {
            BEGIN.into()
        } else {
            "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY".into()
        };
        session.execute(&begin).await?;
        let export = if is_shared { "pg_export_snapshot()" } else { "NULL" };
        let [export, transactions] =
            one_row(session.as_mut(), &format!("SELECT {export}, txid_current_snapshot()")).await?;
        Ok(Self { export: is_shared.then_some(export), transactions, idle: vec![session].into() })
    }

    async fn of_mysql(database: &Database, relation: &Relation, parts: usize) -> Reply<Self> {
        let mut sessions = Vec::new();
        for _ in 0..parts {
            sessions.push(database.connect(Purpose::Scan).await?);
        }
        let mut guard = if parts > 1 { Some(database.connect(Purpose::Scan).await?) } else { None };
        if let Some(guard) = &mut guard {
            // Other writers queue behind a lock that waits, so this one soon gives up and tries again.
            let lock = format!("SET lock_wait_timeout = 2; LOCK TABLES {} READ", relation.sql);
            guard.execute(&lock).await.map_err(|fault| fault.during("lock the table to read it in parts"))?;
        }
        for session in &mut sessions {
            session.execute(MYSQL_BEGIN).await?;
        }
        if let Some(guard) = &mut guard {
            guard.execute("UNLOCK TABLES").await?;
        }
        Ok(Self { idle: sessions.into(), ..Self::default() })
    }

    /// A session that nobody is using.
    pub async fn borrow(&self, database: &Database) -> Reply<Box<dyn Session>> {
        if let Some(session) = sync::lock(&self.idle).pop() {
            return Ok(session);
        }
        let lost = || Fault::Transient("the connection that held the snapshot was lost".into());
        let export = self.export.as_ref().ok_or_else(lost)?;
        let mut session = database.connect(Purpose::Scan).await?;
        session.execute(&format!("{BEGIN}; SET TRANSACTION SNAPSHOT {}", literal(export))).await.map_err(|_| lost())?;
        Ok(session)
    }

    pub fn give_back(&self, session: Box<dyn Session>) {
        sync::lock(&self.idle).push(session);
    }
}

async fn can_be_locked(session: &mut dyn Session, relation: &Relation) -> Reply<bool> {
    let Some(table) = &relation.table else { return Ok(false) };
    let table = literal(&table.sql(Dialect::Postgres));
    let query = format!("SELECT FROM pg_class WHERE oid = {table}::regclass AND relkind IN ('r', 'p')");
    Ok(session.first_row(&query).await?.is_some())
}
