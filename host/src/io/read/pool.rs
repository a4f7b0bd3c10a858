use std::sync::{Condvar, Mutex, PoisonError};

use crate::base::{Result, sync};

/// The parts of an input, such as its files, each of which only one thread can read at a time.
///
/// A thread has a part just long enough to take one piece from it. So threads share a single large file, and read
/// several files at once.
pub struct Pool<T> {
    parts: usize,
    state: Mutex<State<T>>,
    returned: Condvar,
}

struct State<T> {
    idle: Vec<T>,
    opened: usize,
    lent: usize,
}

impl<T> Pool<T> {
    pub fn new(parts: usize) -> Self {
        Self { parts, state: Mutex::new(State { idle: Vec::new(), opened: 0, lent: 0 }), returned: Condvar::new() }
    }

    /// A piece of any part, or none when all have ended.
    pub fn next<P>(
        &self,
        open: impl Fn(usize) -> Result<T>,
        read: impl Fn(&mut T) -> Result<Option<P>>,
    ) -> Result<Option<P>> {
        loop {
            let must_wait =
                |state: &mut State<T>| state.idle.is_empty() && state.opened == self.parts && state.lent > 0;
            let mut state =
                self.returned.wait_while(sync::lock(&self.state), must_wait).unwrap_or_else(PoisonError::into_inner);
            let part = match state.idle.pop().ok_or(state.opened) {
                Err(next) if next == self.parts => return Ok(None),
                part => part.inspect_err(|_| state.opened += 1),
            };
            state.lent += 1;
            drop(state);
            let taken = sync::catch_panic(|| {
                let mut part = part.or_else(&open)?;
                Ok(read(&mut part)?.map(|piece| (piece, part)))
            });
            let mut state = sync::lock(&self.state);
            state.lent -= 1;
            self.returned.notify_all();
            if let Some((piece, part)) = taken? {
                state.idle.push(part);
                return Ok(Some(piece));
            }
        }
    }
}
