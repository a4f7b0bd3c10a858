//! The `state` interface of `wit/function.wit`: one call's access to the cells and timers of its own items.

use std::sync::{Arc, Mutex, MutexGuard};

use wasmtime::{Result, bail, ensure};

use super::Guest;
use super::imports::cofferdam::function::state::Host;
use crate::base::sync;
use crate::base::units::format_size;
use crate::operator::{Failure, FailureKind};
use crate::sandbox::Function;
use crate::sandbox::stop::too_much_output;
use crate::state::{TimeDomain, TimerName, Turn, UserState};
use crate::window::Window;

const TAG_BYTES: usize = 1024;

/// Ends a call that has written too much.
#[derive(Debug, thiserror::Error)]
#[error("too much state")]
pub struct TooMuchState(pub Failure);

pub struct StateAccess {
    function: Arc<Function>,
    pub store: Arc<Mutex<UserState>>,
    turns: Vec<Turn>,
    item: u32,
    written: usize,
}

impl StateAccess {
    pub fn new(function: Arc<Function>, store: Arc<Mutex<UserState>>, turns: Vec<Turn>) -> Self {
        Self { function, store, turns, item: 0, written: 0 }
    }

    fn turn(&mut self, item: u32) -> Result<Turn> {
        ensure!(
            (item as usize) < self.turns.len(),
            "it used the state of item {item}, but the call has {}",
            self.turns.len()
        );
        ensure!(item >= self.item, "it went back to the state of item {item} from that of item {}", self.item);
        self.item = item;
        Ok(self.turns[item as usize])
    }

    fn cell(&mut self, item: u32, cell: u32) -> Result<(u32, u32)> {
        let cells = self.function.binding.state.len();
        ensure!((cell as usize) < cells, "it used the state cell {cell}, but its binding has {cells}");
        Ok((self.turn(item)?.slot, cell))
    }

    fn timer(&mut self, item: u32, family: u32, tag: String) -> Result<(Turn, TimeDomain, TimerName)> {
        let (turn, families) = (self.turn(item)?, &self.function.binding.timers);
        let Some(info) = families.get(family as usize) else {
            bail!("it used the timer family {family}, but its binding has {}", families.len())
        };
        ensure!(tag.len() <= TAG_BYTES, "a timer's tag is longer than 1 KiB");
        Ok((turn, info.domain, TimerName { slot: turn.slot, family, tag: tag.into() }))
    }

    fn store(&self) -> MutexGuard<'_, UserState> {
        sync::lock(&self.store)
    }

    /// Makes a change of `bytes` for the current item. The journal keeps each, so a removal counts too.
    fn write(&mut self, bytes: usize, change: impl FnOnce(&mut UserState)) -> Result<()> {
        let limits = &self.function.limits;
        self.written += bytes + UserState::OVERHEAD;
        if self.written > limits.output {
            return Err(TooMuchState(too_much_output(limits)).into());
        }
        let mut store = self.store();
        change(&mut store);
        if store.bytes_of(self.turns[self.item as usize].slot) <= limits.state {
            return Ok(());
        }
        let limit = format_size(limits.state as u64);
        let message = format!("one key and window would hold more than the `state` limit of {limit}");
        Err(TooMuchState(Failure::new(FailureKind::Memory, message)).into())
    }
}

impl Guest {
    fn state(&mut self) -> Result<&mut StateAccess> {
        match &mut self.loan.state {
            Some(access) => Ok(access),
            None => bail!("it used state outside a row or a timer of a stateful function"),
        }
    }
}

impl Host for Guest {
    fn get(&mut self, item: u32, cell: u32, key: Vec<u8>) -> Result<Option<Vec<u8>>> {
        let access = self.state()?;
        let cell = access.cell(item, cell)?;
        Ok(access.store().get(cell, key.into()).map(<[u8]>::to_vec))
    }

    fn put(&mut self, item: u32, cell: u32, key: Vec<u8>, value: Vec<u8>) -> Result<()> {
        let access = self.state()?;
        let cell = access.cell(item, cell)?;
        access.write(key.len() + value.len(), |store| store.put(item, cell, key.into(), Some(value.into())))
    }

    fn remove(&mut self, item: u32, cell: u32, key: Vec<u8>) -> Result<()> {
        let access = self.state()?;
        let cell = access.cell(item, cell)?;
        access.write(key.len(), |store| store.put(item, cell, key.into(), None))
    }

    fn append(&mut self, item: u32, cell: u32, value: Vec<u8>) -> Result<()> {
        let access = self.state()?;
        let cell = access.cell(item, cell)?;
        access.write(value.len(), |store| store.append(item, cell, value.into()))
    }

    fn scan(&mut self, item: u32, cell: u32, after: Option<Vec<u8>>, most: u32) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let access = self.state()?;
        let (cell, store) = (access.cell(item, cell)?, access.store());
        let (page_bytes, mut bytes) = (access.function.limits.page_bytes(), 0);
        let page = store.scan(cell, after.map(Into::into)).take(most as usize).take_while(|(key, value)| {
            let has_room = bytes < page_bytes;
            bytes += key.len() + value.len() + UserState::OVERHEAD;
            has_room
        });
        Ok(page.map(|(key, value)| (key.to_vec(), value.to_vec())).collect())
    }

    fn clear(&mut self, item: u32, cell: u32) -> Result<()> {
        let access = self.state()?;
        let cell = access.cell(item, cell)?;
        access.write(0, |store| store.clear(item, cell))
    }

    fn set_timer(&mut self, item: u32, family: u32, tag: String, time: i64, output_time: Option<i64>) -> Result<()> {
        ensure!(output_time.is_none_or(Window::is_real_time), "a timer's output time is out of range");
        // A deterministic guest's clock stands at 0, so its processing times are delays.
        let clock_lag = if self.deterministic { self.meter.job.clock.now() } else { 0 };
        let access = self.state()?;
        let (turn, domain, name) = access.timer(item, family, tag)?;
        let time = if domain == TimeDomain::Processing { time.saturating_add(clock_lag) } else { time };
        access.write(name.tag.len(), |store| store.set_timer(item, name, turn.timer(domain, time, output_time)))
    }

    fn clear_timer(&mut self, item: u32, family: u32, tag: String) -> Result<()> {
        let access = self.state()?;
        let (.., name) = access.timer(item, family, tag)?;
        access.write(name.tag.len(), |store| store.set_timer(item, name, None))
    }

    fn undo(&mut self, item: u32) -> Result<()> {
        let access = self.state()?;
        access.turn(item)?;
        access.store().undo_from(item);
        Ok(())
    }
}
