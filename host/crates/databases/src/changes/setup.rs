//! What a change stream needs in the database: a table whose changes are logged whole, a publication, and a slot.

use std::sync::Arc;
use std::time::Duration;

use cofferdam_data::base::{Error, Result};
use cofferdam_data::log::LogLevel;
use cofferdam_engine::context::TextDigest;
use cofferdam_engine::graph::Node;
use cofferdam_engine::transforms::InferredSchema;
use cofferdam_files::network;

use super::position::Lsn;
use super::rows;
use crate::database::Database;
use crate::dialect::Dialect::Postgres;
use crate::grant::Grant;
use crate::postgres::literal;
use crate::relation::Relation;
use crate::session::{Fault, Purpose, Reply, Session, one_row};

/// PostgreSQL allows 63, and a tenant's slots get a prefix.
const LONGEST_SLOT_NAME: usize = 40;
const DROP_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Table {
    /// It has no generated columns, since the log has none.
    pub relation: Arc<Relation>,
    pub oid: u32,
    /// The positions of the primary key's columns. Without one, the whole row is the key.
    pub key: Vec<usize>,
}

impl InferredSchema for Table {}

impl Table {
    pub fn describe(grant: &Grant<'_>) -> Result<Self> {
        let relation = Relation::of(grant)?;
        let described = grant.database.retry(async || {
            Self::examine(grant.database.connect(Purpose::Scan).await?.as_mut(), relation.clone()).await
        });
        described.map_err(|error| error.at(grant.at.span))
    }

    async fn examine(session: &mut dyn Session, mut relation: Relation) -> Reply<Self> {
        let shown = relation.shown();
        let query = format!(
            "SELECT oid, current_setting('wal_level'), relkind IN ('r', 'p') AND relpersistence = 'p' \
             AND (relkind = 'p' OR NOT EXISTS (SELECT FROM pg_inherits WHERE inhparent = oid)) \
             FROM pg_class WHERE oid = {}::regclass",
            literal(&relation.sql)
        );
        let [oid, wal_level, is_logged] = one_row(session, &query).await?;
        if wal_level != "logical" {
            let error =
                Error::invalid(format!("the server's `wal_level` is `{wal_level}`, so it logs no changes to follow"));
            return Err(error.help("run `ALTER SYSTEM SET wal_level = logical`, and restart it").into());
        }
        if is_logged != "t" {
            let kinds = "a view, an unlogged table, or one that others inherit from";
            return Err(Error::invalid(format!("{shown} has no changes of its own to follow: it is {kinds}")).into());
        }
        check_identity(session, &oid).await?;
        let names_where =
            |condition: &str| format!("SELECT attname FROM pg_attribute WHERE attrelid = {oid} AND {condition}");
        let generated = session.query(&names_where("attgenerated <> ''")).await?.concat();
        relation.columns.retain(|column| !generated.contains(&Some(column.name.clone())));
        if let Some(field) =
            rows::added_fields().iter().find(|field| relation.columns.iter().any(|column| column.name == field.name))
        {
            return Err(Error::invalid(format!(
                "{shown} has a column `{}`, and each change has that field too",
                field.name
            ))
            .into());
        }
        let in_key = format!(
            "attnum = ANY ((SELECT conkey FROM pg_constraint WHERE conrelid = {oid} AND contype = 'p')::int2[])"
        );
        let key = session.query(&names_where(&in_key)).await?.concat();
        let is_in_key = |&index: &usize| key.is_empty() || key.contains(&Some(relation.columns[index].name.clone()));
        let key = (0..relation.columns.len()).filter(is_in_key).collect();
        Ok(Self { relation: Arc::new(relation), oid: oid.parse().map_err(Error::internal)?, key })
    }
}

/// Otherwise an update would lack the large values that it did not change, and a delete all but the key.
async fn check_identity(session: &mut dyn Session, oid: &str) -> Reply<()> {
    let query = format!(
        "SELECT oid::regclass FROM pg_class WHERE relreplident <> 'f' \
         AND (oid = {oid} OR oid IN (SELECT relid FROM pg_partition_tree({oid}::regclass)))"
    );
    let lacking = session.query(&query).await?.concat();
    let fixes =
        Vec::from_iter(lacking.iter().flatten().map(|table| format!("ALTER TABLE {table} REPLICA IDENTITY FULL")));
    if fixes.is_empty() {
        return Ok(());
    }
    let error = Error::invalid("PostgreSQL does not log this table's whole rows, so its changes would lack values");
    Err(error.help(format!("run `{}`", cofferdam_data::base::text::shorten(&fixes.join("; "), 2000))).into())
}

pub struct Slot {
    pub name: String,
    pub publication: String,
    creates_publication: bool,
}

impl Slot {
    pub fn new(grant: &Grant<'_>) -> Result<Self> {
        let node = grant.settings.require("slot").map_err(|error| {
            error.help("it names the replication slot in which PostgreSQL keeps the changes for this job, and no other")
        })?;
        let name = node.text()?;
        let is_allowed = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit() || letter == '_';
        if !(1..=LONGEST_SLOT_NAME).contains(&name.len()) || !name.chars().all(is_allowed) {
            return Err(node.expected(&format!("up to {LONGEST_SLOT_NAME} lower-case letters, digits and `_`")));
        }
        // No tenant may move another's slot, or one of the database's own.
        let name = match &grant.tenant {
            Some(tenant) => format!("cofferdam_{:.12}_{name}", TextDigest::of(tenant).to_string()),
            None => name.to_owned(),
        };
        let publication = grant.settings.read("publication", Node::text)?;
        Ok(Self {
            publication: publication.unwrap_or(&name).to_owned(),
            creates_publication: publication.is_none(),
            name,
        })
    }

    /// Makes the publication and the slot, unless they exist. Returns where the slot stands, and whether it is new.
    pub async fn create(&self, database: &Database, table: &Table) -> Reply<(Lsn, bool)> {
        let mut session = database.connect(Purpose::Scan).await?;
        let session = session.as_mut();
        let exists = format!("SELECT FROM pg_publication WHERE pubname = {}", literal(&self.publication));
        if self.creates_publication && session.first_row(&exists).await?.is_none() {
            let create = format!(
                "CREATE PUBLICATION {} FOR TABLE {} WITH (publish_via_partition_root)",
                Postgres.quote(&self.publication),
                table.relation.sql
            );
            session
                .execute(&create)
                .await
                .map_err(|fault| fault.during("create a publication, which only the table's owner can"))?;
        }
        self.check_publication(session, table).await?;
        if let Some(position) = position_of(session, &self.name).await? {
            return Ok((position, false));
        }
        // It waits for the transactions that are open.
        let create = format!("SELECT lsn FROM pg_create_logical_replication_slot({}, 'pgoutput')", literal(&self.name));
        let [position] =
            one_row(session, &create).await.map_err(|fault| fault.during("create the replication slot"))?;
        database.monitor.log(LogLevel::Info, &format!("created the replication slot `{}`", self.name));
        let [limit] = one_row(session, "SHOW max_slot_wal_keep_size").await.unwrap_or_default();
        if limit == "-1" {
            let advice = "the server sets no `max_slot_wal_keep_size`, so if this job is killed and never run again";
            database.monitor.log(LogLevel::Info, &format!("{advice}, {}", self.how_to_drop()));
        }
        Ok((position.parse()?, true))
    }

    /// The job has ended by now, so this neither asks whether it runs nor waits out an outage.
    pub fn remove(&self, database: &Database) -> Reply<()> {
        let dropping = async {
            let sql = format!(
                "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = {}",
                literal(&self.name)
            );
            database.connect(Purpose::Scan).await?.execute(&sql).await
        };
        let reply = network::wait(async { tokio::time::timeout(DROP_TIMEOUT, dropping).await }, || Ok(()))?;
        reply.unwrap_or_else(|_| Err(Fault::Transient("the server does not answer".into())))
    }

    pub fn how_to_drop(&self) -> String {
        format!("run `SELECT pg_drop_replication_slot('{}')`, or the server's disk fills", self.name)
    }

    /// A publication that lacks the table gives no error, only silence. That is also how a dropped table shows.
    pub async fn check_publication(&self, session: &mut dyn Session, table: &Table) -> Reply<()> {
        let query = format!(
            "SELECT FROM pg_publication, pg_get_publication_tables(pubname) AS published \
             WHERE pubname = {} AND published.relid = {} AND pubinsert AND pubupdate AND pubdelete AND pubtruncate",
            literal(&self.publication),
            table.oid
        );
        if session.first_row(&query).await?.is_some() {
            return Ok(());
        }
        let error = Error::failed(format!(
            "the publication `{}` does not publish all changes of {}",
            self.publication,
            table.relation.shown()
        ));
        Err(error.help("a table that was dropped and made again is another table, and needs another `slot` and checkpoint folder").into())
    }
}

/// Where a logical slot of this database stands, if it exists.
pub async fn position_of(session: &mut dyn Session, slot: &str) -> Reply<Option<Lsn>> {
    let query = format!(
        "SELECT confirmed_flush_lsn, plugin = 'pgoutput' AND database = current_database() \
         FROM pg_replication_slots WHERE slot_name = {}",
        literal(slot)
    );
    match session.first_row(&query).await?.as_deref() {
        None => Ok(None),
        Some([position, _]) if position.is_empty() => {
            Err(Fault::Transient(format!("the slot `{slot}` is still being made, or is a physical one")))
        }
        Some([position, is_ours]) if is_ours == "t" => Ok(Some(position.parse()?)),
        Some(_) => Err(Error::failed(format!("the slot `{slot}` is for another database or plug-in")).into()),
    }
}
