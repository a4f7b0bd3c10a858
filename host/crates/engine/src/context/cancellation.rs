//! The three ways to end a job from outside: cancel it, stop it at a checkpoint, or drain it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use cofferdam_data::base::sync;

use super::Alarm;

/// Stops a job from another thread. Clones share one switch.
#[derive(Clone, Debug, Default)]
pub struct Cancellation(Arc<Switches>);

#[derive(Debug, Default)]
struct Switches {
    is_cancelled: AtomicBool,
    is_stopping: AtomicBool,
    is_draining: AtomicBool,
    /// Those of the jobs that it serves.
    alarms: Mutex<Vec<Weak<Alarm>>>,
    poll: Option<fn() -> bool>,
}

impl Cancellation {
    /// A switch that has not been thrown.
    pub fn new() -> Self {
        Self::default()
    }

    /// A switch that also counts as thrown while `poll` says so, which it asks on the thread that is working.
    #[doc(hidden)]
    pub fn polling(poll: fn() -> bool) -> Self {
        Self(Arc::new(Switches { poll: Some(poll), ..Switches::default() }))
    }

    /// Makes the job end soon with [`ErrorKind::Cancelled`](cofferdam_data::base::ErrorKind::Cancelled), even inside a function
    /// that spins. The output that it has not committed is discarded.
    pub fn cancel(&self) {
        self.throw(&self.0.is_cancelled);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled.load(Ordering::Relaxed) || self.0.poll.is_some_and(|poll| poll())
    }

    /// Makes the job take a checkpoint after its current round, commit, and end with
    /// [`Report::is_stopped`](crate::engine::Report::is_stopped). Its windows stay open for the next run. Without a checkpoint
    /// folder, a stream is [drained](Self::drain) and a bounded job is cancelled. So is any job that is still being checked.
    pub fn stop(&self) {
        self.throw(&self.0.is_stopping);
    }

    /// Whether [`stop`](Self::stop) has been called.
    pub fn is_stopping(&self) -> bool {
        self.0.is_stopping.load(Ordering::Relaxed)
    }

    /// Makes the job end well: its streams stop, splittable functions truncate what they have left, all windows
    /// close, and the output is committed. Bounded sources are still read to their end.
    pub fn drain(&self) {
        self.throw(&self.0.is_draining);
    }

    /// Whether [`drain`](Self::drain) has been called.
    pub fn is_draining(&self) -> bool {
        self.0.is_draining.load(Ordering::Relaxed)
    }

    /// For work that may leave threads running when it ends, as a row in quarantine does.
    pub(crate) fn cancel_on_drop(&self) -> impl Drop + '_ {
        struct Guard<'a>(&'a Cancellation);
        impl Drop for Guard<'_> {
            fn drop(&mut self) {
                self.0.cancel();
            }
        }
        Guard(self)
    }

    pub(crate) fn wake_with(&self, alarm: &Arc<Alarm>) {
        let mut alarms = sync::lock(&self.0.alarms);
        alarms.retain(|alarm| alarm.strong_count() > 0);
        alarms.push(Arc::downgrade(alarm));
    }

    fn throw(&self, switch: &AtomicBool) {
        switch.store(true, Ordering::Relaxed);
        for alarm in sync::lock(&self.0.alarms).iter().filter_map(Weak::upgrade) {
            alarm.ring();
        }
    }
}
