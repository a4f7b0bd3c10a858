//! The host's part in timers. A window expires at its end, since a test allows no lateness.

use std::time::Duration;

use super::session::Session;
use crate::abi::Part;
use crate::host::imports::state::{Item, SetTimer, Store, with_store};
use crate::state::{Domain, TimerRow, TimerSpec};
use crate::{EventTime, Pane, Result, Timestamp, Window, now};

/// Fires the timers that are due, one at a time, and then frees the windows that have expired.
pub fn fire_due(session: &mut Session, families: &[TimerSpec], watermark: Timestamp) -> Result<()> {
    let (clock, is_event) = (now(), |family: u32| families[family as usize].domain == EventTime::NAME);
    while let Some(((family, tag), timer)) = with_store(|store| take_next(store, is_event, watermark, clock)) {
        let SetTimer { mut time, output_time, set_by, .. } = timer;
        let expiry = expiry(set_by.window);
        let is_final = expiry <= if is_event(family) { time } else { watermark };
        let mut usual_output_time = set_by.timestamp;
        if is_event(family) {
            time = time.min(expiry);
            usual_output_time = Some(time);
        }
        let timestamp = output_time.or(usual_output_time).and_then(|time| within(set_by.window, time));
        let item = Item { timestamp, pane: Pane::default(), ..set_by };

        let row = TimerRow { family: family as i32, tag: &tag, time: (time < Timestamp::MAX).then_some(time) };
        let request = Vec::from_iter([Part::column("timers", &[row])].into_iter().chain(item.key.clone()));
        let changes_before = with_store(|store| store.changes);
        for error in &mut session.bundle("timers", std::slice::from_ref(&item), &request)?.errors {
            error.timer = Some(families[family as usize].name);
        }
        if is_final {
            // Nothing comes after the expiry, or a timer that sets itself again would never end.
            with_store(|store| {
                let timers = &mut store.scopes.entry(item.scope()).or_default().timers;
                timers.retain(|id, timer| timer.serial < changes_before || (is_event(id.0) && timer.time < expiry));
            });
        }
    }
    with_store(|store| store.scopes.retain(|(_, window), _| watermark < expiry(*window)));
    Ok(())
}

/// Unsets the next timer that is due: event timers come first, and then the earliest. Expiry makes any timer due.
fn take_next(
    store: &mut Store,
    is_event: impl Fn(u32) -> bool,
    watermark: Timestamp,
    clock: Timestamp,
) -> Option<((u32, String), SetTimer)> {
    let timers = store.scopes.iter().flat_map(|(scope, kept)| kept.timers.iter().map(move |timer| (scope, timer)));
    let due = timers.filter(|((_, window), ((family, _), timer))| {
        expiry(*window) <= watermark || timer.time <= if is_event(*family) { watermark } else { clock }
    });
    let (scope, (id, _)) = due.min_by_key(|(_, ((family, _), timer))| (!is_event(*family), timer.time))?;
    let (scope, id) = (scope.clone(), id.clone());
    store.scopes.get_mut(&scope)?.timers.remove_entry(&id)
}

fn expiry(window: Option<Window>) -> Timestamp {
    window.map_or(Timestamp::MAX, |window| window.end)
}

/// An output time is at most its window's last instant, and the end of the global window is no time at all.
fn within(window: Option<Window>, time: Timestamp) -> Option<Timestamp> {
    match window {
        Some(window) => Some(time.min(window.end - Duration::from_micros(1))),
        None => (time < Timestamp::MAX).then_some(time),
    }
}
