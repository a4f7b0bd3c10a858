//! PostgreSQL and MySQL.
//!
//! [`read`], [`write`](mod@write) and [`lookup`] are the same for both. They talk to a [`Session`](session::Session), which
//! [`postgres`] and [`mysql`] each implement, and take their SQL's spelling from a [`Dialect`](dialect::Dialect). Values
//! cross in either direction as [`cells`] of text. [`changes`] is PostgreSQL's alone.

#![allow(missing_docs)]

mod cells;
mod changes;
mod columns;
mod database;
mod dialect;
mod endpoint;
mod grant;
mod lookup;
mod mysql;
mod name;
mod postgres;
mod read;
mod relation;
mod session;
mod tls;
mod write;

use cofferdam_engine::registry::Registry;
use cofferdam_engine::tenancy::System;

/// Adds the readers, the writers and the lookups.
pub fn register(registry: &mut Registry) {
    for ty in read::TYPES.into_iter().chain(write::TYPES).chain(lookup::TYPES).chain([changes::READ_FROM_POSTGRES_CDC])
    {
        registry.add(ty);
    }
    registry.add_system(System::Postgres, grant::check_connection);
    registry.add_system(System::MySql, grant::check_connection);
}
