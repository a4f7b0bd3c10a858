//! What the host offers a function. `imports` is the real host in a component, and a stand-in anywhere else.

mod counters;
pub mod files;
#[cfg_attr(target_arch = "wasm32", path = "wasm.rs")]
#[cfg_attr(not(target_arch = "wasm32"), path = "native.rs")]
pub(crate) mod imports;
mod logging;
pub mod random;

pub use counters::count;
pub use logging::{Level, log};

use crate::Timestamp;

/// The wall clock, which stands still under `deterministic`. Each use calls the host.
pub fn now() -> Timestamp {
    Timestamp::from_micros(imports::now())
}

/// Runs one call from the host, and lets no counts or random bytes outlive it.
pub(crate) fn scope_call<R>(call: impl FnOnce() -> R) -> R {
    let result = call();
    counters::flush();
    random::discard();
    result
}
