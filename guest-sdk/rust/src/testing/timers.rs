//! The host's part in timers. A window expires at its end, since a test allows no lateness.

use super::session::Session;
use crate::abi::Part;
use crate::host::imports::state::{Item, SetTimer, Store, with_store};
use crate::state::{Domain, TimerRow, TimerSpec};
use crate::{EventTime, Pane, Result, Timestamp, Window, now};

/// A timer that is due, and no longer set.
struct Due {
    family: u32,
    tag: String,
    timer: SetTimer,
    is_event: bool,
}

/// Fires the timers that are due, one at a time and earliest first, and then frees the windows that have expired.
pub fn fire_due(session: &mut Session, families: &[TimerSpec], watermark: Timestamp) -> Result<()> {
    loop {
        let clock = now();
        let Some(due) = with_store(|store| take_next(store, families, watermark, clock)) else { break };
        let Due { family, tag, timer: SetTimer { time, output_time, set_by, .. }, is_event } = due;
        let expiry = expiry(set_by.window);
        let is_final = is_event && time >= expiry;
        let time = if is_final { set_by.window.map(last_instant) } else { Some(time) };
        let timestamp = output_time.or(if is_event { time } else { set_by.timestamp });
        let item = Item { timestamp, pane: Pane::default(), ..set_by };

        let timers = Part::column("timers", &[TimerRow { family: family as i32, tag: &tag, time }]);
        let request = Vec::from_iter([timers].into_iter().chain(item.key.clone()));
        let changes_before = with_store(|store| store.changes);
        for error in &mut session.bundle("timers", std::slice::from_ref(&item), &request)?.errors {
            error.timer = Some(families[family as usize].name);
        }
        if is_final {
            // Nothing comes after the expiry, or a timer that sets itself again would never end.
            with_store(|store| {
                let timers = &mut store.scopes.entry(item.scope()).or_default().timers;
                timers.retain(|_, timer| timer.serial < changes_before || timer.time < expiry);
            });
        }
    }
    with_store(|store| store.scopes.retain(|(_, window), _| watermark < expiry(*window)));
    Ok(())
}

fn take_next(store: &mut Store, families: &[TimerSpec], watermark: Timestamp, clock: Timestamp) -> Option<Due> {
    let is_event = |family: u32| families[family as usize].domain == EventTime::NAME;
    let timers = store.scopes.iter().flat_map(|(scope, kept)| kept.timers.iter().map(move |timer| (scope, timer)));
    let due = timers.filter_map(|(scope, (id, timer))| {
        let (time, reached) =
            if is_event(id.0) { (timer.time.min(expiry(scope.1)), watermark) } else { (timer.time, clock) };
        (time <= reached).then_some((is_event(id.0), time, scope, id))
    });
    let (is_event, _, scope, id) = due.min()?;
    let (scope, id) = (scope.clone(), id.clone());
    let timer = store.scopes.get_mut(&scope)?.timers.remove(&id)?;
    Some(Due { family: id.0, tag: id.1, timer, is_event })
}

fn expiry(window: Option<Window>) -> Timestamp {
    window.map_or(Timestamp::MAX, |window| window.end)
}

fn last_instant(window: Window) -> Timestamp {
    Timestamp::from_micros(window.end.micros() - 1)
}
