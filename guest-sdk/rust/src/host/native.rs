//! A stand-in for the host's imports. Each thread has its own, so tests do not see one another.

#[path = "native_state.rs"]
pub mod state;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

use super::Level;
use crate::Timestamp;
use crate::abi::{PageAddress, Part, Parts};

#[derive(Debug, Default)]
pub struct StandIn {
    pub files: BTreeMap<String, Vec<u8>>,
    pub pages: BTreeMap<PageAddress, Part>,
    pub logs: Vec<(Level, String)>,
    pub counters: BTreeMap<String, i64>,
    /// Stands still, in place of the system's.
    pub clock: Option<Timestamp>,
    pub state: state::Store,
}

thread_local! {
    static HOST: RefCell<StandIn> = RefCell::default();
}

impl StandIn {
    /// Serves as this thread's host while `run` runs, and comes back with what it was told.
    pub fn serve<R>(self, run: impl FnOnce() -> R) -> (R, Self) {
        // What plain calls have counted so far is not this host's.
        super::counters::flush();
        let previous = HOST.replace(self);
        (run(), HOST.replace(previous))
    }
}

pub fn log(level: Level, text: &str) {
    eprintln!("{level:?}: {text}");
    HOST.with_borrow_mut(|host| host.logs.push((level, text.to_owned())));
}

pub fn count(name: &str, amount: i64) {
    HOST.with_borrow_mut(|host| {
        let total = host.counters.entry(name.to_owned()).or_default();
        *total = total.saturating_add(amount);
    });
}

pub fn now() -> i64 {
    let system = || SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_micros() as i64);
    HOST.with_borrow(|host| host.clock).map_or_else(system, Timestamp::micros)
}

/// Moves a test's clock on to `time`, unless it is past that.
pub fn move_clock_to(time: Timestamp) {
    HOST.with_borrow_mut(|host| host.clock = host.clock.max(Some(time)));
}

pub fn random(length: u32) -> Vec<u8> {
    let keys = RandomState::new();
    (0_u32..).flat_map(|counter| keys.hash_one(counter).to_le_bytes()).take(length as usize).collect()
}

pub fn file_size(name: &str) -> Option<u64> {
    HOST.with_borrow(|host| host.files.get(name).map(|contents| contents.len() as u64))
}

pub fn read_file(name: &str, offset: u64, length: u32) -> Result<Vec<u8>, String> {
    HOST.with_borrow(|host| {
        let contents = host.files.get(name).ok_or_else(|| format!("`{name}` is no longer granted"))?;
        let rest = contents.get(offset as usize..).unwrap_or_default();
        Ok(rest[..rest.len().min(length as usize)].to_vec())
    })
}

pub fn request(operation: &str, parts: Vec<Part>) -> Result<Vec<Part>, String> {
    if operation != "page" {
        return Err(format!("the host has no operation `{operation}`"));
    }
    let address = Parts(&parts).require("config").and_then(Part::parse).map_err(|error| error.to_string())?;
    let page = HOST.with_borrow(|host| host.pages.get(&address).cloned());
    Ok(vec![page.ok_or("the host has no such page")?])
}
