//! A connection is an outside system that the operator has granted to a tenant. Its settings hold credentials, so they go
//! to workers and never into a reply.

use cofferdam_engine::functions::Fetcher;
use cofferdam_engine::registry::Registry;
use cofferdam_engine::tenancy::{Connection, System};

use super::{check_name, tenants};
use crate::App;
use crate::http::{Json, JsonBody, Request};
use crate::model::{self, Page};
use crate::problem::{Answer, Problem};
use crate::store::Place;

fn without_settings(Connection { name, system, allow, read_only, .. }: Connection) -> model::Connection {
    model::Connection { name, system, allow, read_only }
}

fn all_of(app: &App, tenant: i64) -> Answer<Page<model::Connection>> {
    let connections = app.store.connections(tenant, |_| true)?;
    Ok(Page::only(connections.into_iter().map(without_settings).collect()))
}

pub fn list(request: &mut Request) -> Answer<Page<model::Connection>> {
    all_of(&request.app, request.tenant()?.id)
}

pub fn list_of_tenant(request: &mut Request) -> Answer<Page<model::Connection>> {
    all_of(&request.app, tenants::named(request)?.id)
}

fn check(registry: &Registry, connection: &Connection) -> Result<(), String> {
    let is_pattern = |allowed: &str| !allowed.is_empty() && !allowed.strip_suffix('*').unwrap_or(allowed).contains('*');
    let is_prefix = |allowed: &str| {
        allowed
            .strip_prefix("s3://")
            .is_some_and(|rest| rest.starts_with(char::is_alphanumeric) && !rest.contains(['*', '?', '[']))
    };
    let is_web_prefix = |allowed: &str| crate::webhooks::allowance::parse_prefix(allowed).is_some();
    let is_table = |allowed: &str| is_pattern(allowed) && (allowed == "*" || allowed.contains(':'));
    let is_in_schema = |allowed: &str| is_pattern(allowed) && (allowed == "*" || allowed.contains('.'));
    let (is_sound, form): (&dyn Fn(&str) -> bool, _) = match connection.system {
        System::Kafka => (&is_pattern, "a topic, which may end in `*`"),
        System::BigQuery => (&is_table, "`project:dataset.table`, which may end in `*`"),
        System::Iceberg => (&is_pattern, "`namespace.table`, which may end in `*`"),
        System::Postgres | System::MySql => (&is_in_schema, "`schema.table`, which may end in `*`"),
        System::S3 => (&is_prefix, "a URL such as `s3://bucket/prefix`, with no wildcard"),
        System::Http => (&is_web_prefix, "a URL such as `https://host/prefix`, with no wildcard"),
        System::Components => {
            let distribution = registry.distribution.ok_or_else(|| Fetcher::left_out().message().to_owned())?;
            (&move |allowed| distribution.is_prefix(allowed), "`https://host/prefix` or `oci://registry/prefix`")
        }
    };
    match connection.allow.iter().find(|allowed| !is_sound(allowed)) {
        Some(allowed) => Err(format!("in `allow`, `{allowed}` is not {form}")),
        None if connection.allow.is_empty() => Err(format!("`allow` needs {form}")),
        None => registry.check_connection(connection).map_err(|error| format!("in `settings`, {}", error.message())),
    }
}

pub fn put(request: &mut Request, body: JsonBody<Connection>) -> Answer<Json<model::Connection>> {
    let name = check_name("connection", request.text("name"))?.to_owned();
    let connection = Connection { name, ..request.json(body)? };
    let tenant = tenants::named(request)?;
    check(&request.app.registry, &connection).map_err(Problem::bad_request)?;
    let store = &request.app.store;
    let sealed = store.cipher.seal(Place::connection(tenant.id, &connection.name), serde_json::to_vec(&connection)?)?;
    store.database().run("REPLACE INTO connections VALUES (?, ?, ?)", (tenant.id, &connection.name, sealed))?;
    restart_users(&request.app, tenant.id, &connection.name);
    request.note("allow", &connection.allow);
    request.note("read_only", connection.read_only);
    Ok(Json(without_settings(connection)))
}

pub fn delete(request: &mut Request) -> Answer<()> {
    let tenant = tenants::named(request)?;
    let name = request.text("name");
    let sql = "DELETE FROM connections WHERE tenant = ? AND name = ?";
    if request.app.store.database().run(sql, (tenant.id, name))? == 0 {
        return Err(Problem::not_found("connection", name));
    }
    restart_users(&request.app, tenant.id, name);
    Ok(())
}

/// A job that runs has the old grant in its process. Starting again gives it the new one, or fails it.
fn restart_users(app: &App, tenant: i64, connection: &str) {
    for live in app.queue.all_live().iter().filter(|live| live.tenant == tenant) {
        let version = app.store.current_version(&live.id);
        if version.is_ok_and(|version| version.plan.used.connections.contains(connection)) {
            live.stop();
        }
    }
}
