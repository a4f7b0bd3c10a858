//! The host's part in a splittable DoFn.

use std::time::Duration;

use serde_json::json;

use super::session::Session;
use crate::abi::{Part, Parts};
use crate::host::imports::move_clock_to;
use crate::host::imports::state::Item;
use crate::splittable::{Residual, SizedPart};
use crate::{Bytes, Result, Timestamp, now};

/// The restrictions that are not finished.
#[derive(Debug)]
pub struct Backlog {
    /// How many claims one call may make. The default is small, so that a test meets refusals.
    pub claims: u64,
    pending: Vec<Pending>,
}

#[derive(Debug)]
struct Pending {
    item: Item,
    row: Part,
    restriction: Bytes,
    due: Timestamp,
    watermark: Option<Timestamp>,
}

impl Default for Backlog {
    fn default() -> Self {
        Self { claims: 100, pending: Vec::new() }
    }
}

impl Backlog {
    /// Splits a row, which is a column of one value, and starts on each of its restrictions.
    pub fn add(&mut self, session: &mut Session, item: Item, row: Part) -> Result<()> {
        let request = Vec::from_iter([row.clone()].into_iter().chain(item.key.clone()));
        let reply = session.bundle("split", std::slice::from_ref(&item), &request)?;
        let parts = Vec::from_iter(reply.with_parents::<SizedPart>(""));
        reply.parts.clear();
        for (SizedPart { restriction, .. }, _) in parts {
            let work = Pending { item: item.clone(), row: row.clone(), restriction, due: now(), watermark: None };
            self.work_on(session, work, false)?;
        }
        Ok(())
    }

    /// Goes on with each restriction whose delay is over.
    pub fn resume(&mut self, session: &mut Session) -> Result<()> {
        let due = Vec::from_iter(self.pending.extract_if(.., |work| work.due <= now()));
        due.into_iter().try_for_each(|work| self.work_on(session, work, false))
    }

    /// Truncates each restriction, and runs what is left of it to its end.
    pub fn drain(&mut self, session: &mut Session) -> Result<()> {
        for mut work in std::mem::take(&mut self.pending) {
            if self.call(session, "truncate", &mut work)?.is_some() {
                self.work_on(session, work, true)?;
            }
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.pending.len()
    }

    pub fn watermark(&self) -> Option<Timestamp> {
        self.pending.iter().map(|work| work.watermark).min().unwrap_or(Some(Timestamp::MAX))
    }

    /// Calls `process` until the restriction is finished or deferred. If it `waits`, the clock skips each delay.
    fn work_on(&mut self, session: &mut Session, mut work: Pending, waits: bool) -> Result<()> {
        loop {
            move_clock_to(work.due);
            let Some(is_deferred) = self.call(session, "process", &mut work)? else { return Ok(()) };
            if is_deferred && !waits {
                self.pending.push(work);
                return Ok(());
            }
        }
    }

    /// Moves `work` on to the call's residual, if there is one, and tells whether the function deferred it.
    fn call(&self, session: &mut Session, operation: &str, work: &mut Pending) -> Result<Option<bool>> {
        let restrictions = Part::column("restrictions", &[work.restriction.as_slice()]);
        let mut request = vec![work.row.clone(), restrictions, Part::json("config", &json!({"claims": self.claims}))];
        request.extend(work.item.key.clone());
        let reply = session.bundle(operation, std::slice::from_ref(&work.item), &request)?;
        let Some(residual) = Parts(&reply.parts).find("residual") else { return Ok(None) };
        let Residual { restriction, delay, watermark } = residual.values()?.remove(0);
        (work.restriction, work.watermark) = (restriction, watermark);
        work.due = now() + Duration::from_micros(delay.unwrap_or(0) as u64);
        Ok(Some(delay.is_some()))
    }
}
