//! Counters, summed in the guest so that a row makes no call to the host.

use std::cell::RefCell;

use super::imports;

thread_local! {
    static PENDING: RefCell<Vec<(&'static str, i64)>> = const { RefCell::new(Vec::new()) };
}

/// Adds to a named counter in the job's report. It is cheap enough for every row.
///
/// What a bundle counts is dropped with it if it panics, so a row that is run again is not counted twice.
pub fn count(name: &'static str, amount: i64) {
    // Addresses are quicker to compare than text. If one name has two, the host adds them up.
    PENDING.with_borrow_mut(|pending| match pending.iter_mut().find(|(known, _)| std::ptr::eq(*known, name)) {
        Some((_, total)) => *total = total.saturating_add(amount),
        None => pending.push((name, amount)),
    });
}

pub(super) fn flush() {
    for (name, total) in PENDING.take() {
        imports::count(name, total);
    }
}
