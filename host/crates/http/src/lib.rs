//! `CallHttp` and `WriteToHttp`. The host makes their calls, so a function needs no network and never sees a credential.
//!
//! The engine's [`async_io`](cofferdam_engine::async_io) holds the rows, and decides when to call and when to retry. This crate
//! makes a row's request from the URL's `template` and its `body`, sends it with the `client`, and reads the `reply`. On a
//! server, a `grant` says where each request may go.

mod addresses;
mod body;
mod client;
mod credentials;
mod grant;
mod headers;
mod reply;
mod service;
mod template;
mod transforms;

use cofferdam_engine::registry::Registry;
use cofferdam_engine::tenancy::System;

/// Adds the two transforms, and the `http` kind of connection.
pub fn register(registry: &mut Registry) {
    registry.add(transforms::CALL_HTTP);
    registry.add(transforms::WRITE_TO_HTTP);
    registry.add_system(System::Http, grant::check_connection);
}
