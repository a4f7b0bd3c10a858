//! Writes the audit log. An entry has no foreign key, so it outlives its token and its tenant. It holds nothing from a
//! request's headers, query or body but what the handler has [noted](crate::http::Request::note).
//!
//! A change's entry is written before the change, and gets its status afterwards. So no crash can leave a change with no
//! entry. Neither write waits for the disk: the change's own commit makes all that came before it durable.

use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use cofferdam_data::base::sync;
use serde_json::{Map, Value, json};

use super::Credential;
use super::refusals::{Refusal, Refusals};
use crate::model::{Actor, TokenKind};
use crate::problem::{Answer, Problem};
use crate::store::{Database, Store};

/// How many entries are kept for each token, so that none can fill the disk, or push out another's entries.
const MOST_CHANGES: i64 = 1_000_000;
const MOST_REFUSALS: i64 = 100_000;
const SAVE_INTERVAL: Duration = Duration::from_secs(1);

/// A request, as the audit log knows it.
pub struct Attempt {
    /// In microseconds since the epoch.
    pub time: i64,
    pub route: &'static str,
    pub path: Option<String>,
    pub address: Option<IpAddr>,
    pub token: Option<Arc<Credential>>,
    /// The id and the name of the tenant that it concerns, who may read its entry.
    pub tenant: Option<(i64, String)>,
    pub details: Map<String, Value>,
}

#[derive(Default)]
pub struct AuditLog {
    refusals: Mutex<Refusals>,
}

impl AuditLog {
    /// Records a change that is about to be tried. Returns its entry's id.
    pub fn begin(&self, database: &Database, attempt: &Attempt) -> Answer<i64> {
        self.save_refusals(database)?;
        database.without_sync(|| insert(database, attempt, None))
    }

    /// For a change that was made, or that failed in a way which may have left a part of it.
    pub fn finish(&self, database: &Database, entry: i64, attempt: &Attempt, status: u16) -> Answer<()> {
        let (tenant, name) = attempt.tenant.clone().unzip();
        let details = serde_json::to_string(&attempt.details)?;
        let sql = "UPDATE audit SET status = ?, tenant = ?, tenant_name = ?, details_json = ? WHERE id = ?";
        database.without_sync(|| database.run(sql, (status, tenant, name, details, entry)))?;
        Ok(())
    }

    /// For a change that was refused after all.
    pub fn withdraw(&self, database: &Database, entry: i64) -> Answer<()> {
        database.without_sync(|| database.run("DELETE FROM audit WHERE id = ?", [entry]))?;
        Ok(())
    }

    /// It does not block.
    pub fn refused(&self, mut attempt: Attempt, problem: &Problem) {
        // What stands where a name should may be anything, such as `KEY=value` for a secret's.
        if problem.status == axum::http::StatusCode::BAD_REQUEST {
            attempt.path = None;
        }
        let code = problem.fault.reason.as_deref().unwrap_or(&problem.fault.code);
        sync::lock(&self.refusals).add(attempt, problem.status.as_u16(), code);
    }

    pub fn save_refusals(&self, database: &Database) -> Answer<()> {
        let refusals = sync::lock(&self.refusals).take();
        if refusals.is_empty() {
            return Ok(());
        }
        database.without_sync(|| {
            for (key, refusal) in &refusals {
                let sql = "UPDATE audit SET count = count + ? WHERE refusal_key = ?";
                if database.run(sql, (refusal.count, key))? == 0 {
                    insert(database, &refusal.attempt, Some((*key, refusal)))?;
                }
            }
            Ok(())
        })
    }

    /// Never returns.
    pub fn keep_saving(&self, store: &Store) {
        loop {
            std::thread::sleep(SAVE_INTERVAL);
            // A failure has been logged.
            let _ = self.save_refusals(&store.database());
        }
    }
}

/// Records a change that the server's start has made, such as a new admin token. It must be in that change's transaction.
pub fn record_start(database: &Database, details: Value) -> Answer<()> {
    let attempt = Attempt {
        time: cofferdam_engine::context::wall_time(),
        route: "cofferdam serve",
        path: None,
        address: None,
        token: None,
        tenant: None,
        details: Map::new(),
    };
    let entry = insert(database, &attempt, None)?;
    database.run("UPDATE audit SET status = 200, details_json = ? WHERE id = ?", (details.to_string(), entry))?;
    Ok(())
}

/// Adds an entry, and drops its token's oldest if that has too many. Returns its id.
fn insert(database: &Database, attempt: &Attempt, refusal: Option<(i64, &Refusal)>) -> Answer<i64> {
    let (key, refusal) = refusal.unzip();
    let (outcome, most) = if refusal.is_some() { ("refused", MOST_REFUSALS) } else { ("changed", MOST_CHANGES) };
    let token = attempt.token.as_deref();
    let token_id = token.map_or("", |token| &token.id);
    let actor = token.map(|token| Actor {
        id: token.id.clone(),
        kind: if token.tenant.is_some() { TokenKind::Tenant } else { TokenKind::Admin },
        role: token.role,
        label: token.label.clone(),
    });
    let (tenant, tenant_name) = attempt.tenant.clone().unzip();

    let sql = "SELECT max(serial) FROM audit WHERE token_id = ? AND outcome = ?";
    let serial = database.count(sql, (token_id, outcome))? as i64 + 1;
    let sql = "DELETE FROM audit WHERE token_id = ? AND outcome = ? AND serial <= ?";
    database.run(sql, (token_id, outcome, serial - most))?;

    let sql =
        "INSERT INTO audit (time, tenant, tenant_name, token_id, token_json, address, route, path, outcome, serial,
            status, code, count, refusal_key)
        VALUES (strftime('%Y-%m-%dT%H:%M:%fZ', ? / 1e6, 'unixepoch'), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    let values = (
        attempt.time,
        tenant,
        tenant_name,
        token_id,
        json!(actor).to_string(),
        attempt.address.map(|address| address.to_string()),
        attempt.route,
        &attempt.path,
        outcome,
        serial,
        refusal.map(|refusal| refusal.status),
        refusal.map(|refusal| &refusal.code),
        refusal.map_or(1, |refusal| refusal.count),
        key,
    );
    database.run(sql, values)?;
    Ok(database.count("SELECT last_insert_rowid()", ())? as i64)
}
