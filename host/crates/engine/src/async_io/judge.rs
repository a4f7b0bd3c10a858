//! Tells a call that fails alone from an outage, so that an outage buries no rows.
//!
//! Attempts are numbered as they start. When one is answered, even with a refusal, the service was working after every
//! earlier call had first been tried. A call that has failed with no such answer since is a *suspect*. Many suspects are an
//! outage. So is one, if the service itself says that it is down. A failure in an outage does not count against its call.
//!
//! After the input's last calls there is no later one to be answered. So the scheduler may tell the judge to stop doubting.

use std::collections::BTreeSet;

use super::Fault;

/// So many new calls in a row do not fail by their own fault.
const SUSPECTS_IN_OUTAGE: usize = 8;
const RETRIES: u64 = 5;
const RETRIES_IF_UNAVAILABLE: u64 = 10;
const RETRIES_IF_THROTTLED: u64 = 20;

#[derive(Default)]
pub struct Judge {
    retries: Option<u64>,
    attempts: u64,
    newest_answered: u64,
    /// The first attempt of the newest call that was told that the service is down.
    newest_unavailable: u64,
    /// The first attempts of the suspects.
    suspects: BTreeSet<u64>,
    /// Whether each failure of a call that was sent is its own.
    is_final: bool,
}

/// What has happened to one call. Attempts are numbered from 1, so 0 is none.
#[derive(Clone, Copy, Default)]
pub struct History {
    first_attempt: u64,
    previous_attempt: u64,
    pub last_attempt: u64,
    pub failures: u64,
    /// The failures that were its own.
    strikes: u64,
    throttlings: u64,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// The call has failed alone, and has retries left.
    Retry,
    /// The call has failed alone too often.
    Blamed,
    /// The service may be down, but other calls can go on.
    Doubt,
    /// No call can succeed for now.
    Pause,
}

impl Judge {
    pub fn new(retries: Option<u64>) -> Self {
        Self { retries, ..Self::default() }
    }

    pub fn attempts(&self) -> u64 {
        self.attempts
    }

    pub fn has_suspects(&self) -> bool {
        !self.suspects.is_empty()
    }

    /// Whether the service has answered any call.
    pub fn has_seen_it_work(&self) -> bool {
        self.newest_answered > 0
    }

    pub fn stop_doubting(&mut self) {
        self.is_final = true;
    }

    pub fn start(&mut self, call: &mut History) {
        self.attempts += 1;
        call.previous_attempt = call.last_attempt;
        call.last_attempt = self.attempts;
        if call.first_attempt == 0 {
            call.first_attempt = self.attempts;
        }
    }

    pub fn answered(&mut self, call: &History) {
        self.newest_answered = self.newest_answered.max(call.last_attempt);
        self.suspects = self.suspects.split_off(&self.newest_answered);
    }

    pub fn failed(&mut self, call: &mut History, fault: Fault) -> Verdict {
        call.failures += 1;
        let retries = match fault {
            Fault::Unreachable => return Verdict::Pause,
            Fault::Throttled => {
                let others_get_through = call.previous_attempt > 0 && self.newest_answered > call.previous_attempt;
                call.throttlings += u64::from(others_get_through);
                return if call.throttlings > RETRIES_IF_THROTTLED { Verdict::Blamed } else { Verdict::Pause };
            }
            Fault::Unavailable => {
                self.newest_unavailable = self.newest_unavailable.max(call.first_attempt);
                RETRIES_IF_UNAVAILABLE
            }
            Fault::Failed | Fault::Unanswered => RETRIES,
        };
        let retries = self.retries.unwrap_or(retries);
        if self.is_final {
            return if call.failures > retries { Verdict::Blamed } else { Verdict::Retry };
        }
        if call.first_attempt > self.newest_answered {
            self.suspects.insert(call.first_attempt);
        }
        if self.suspects.len() >= SUSPECTS_IN_OUTAGE {
            return Verdict::Pause;
        }
        if fault == Fault::Unavailable && self.newest_unavailable > self.newest_answered {
            return Verdict::Doubt;
        }
        call.strikes += 1;
        if call.strikes > retries { Verdict::Blamed } else { Verdict::Retry }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fail(judge: &mut Judge, call: &mut History, fault: Fault) -> Verdict {
        judge.start(call);
        judge.failed(call, fault)
    }

    fn succeed(judge: &mut Judge) {
        let mut call = History::default();
        judge.start(&mut call);
        judge.answered(&call);
    }

    #[test]
    fn a_call_that_fails_alone_is_blamed_after_its_retries() {
        let mut judge = Judge::new(Some(1));
        let mut call = History::default();
        assert_eq!(fail(&mut judge, &mut call, Fault::Failed), Verdict::Retry);
        assert_eq!(fail(&mut judge, &mut call, Fault::Failed), Verdict::Blamed);
    }

    #[test]
    fn many_new_calls_that_fail_are_an_outage_until_one_is_answered() {
        let mut judge = Judge::new(Some(1));
        let mut calls = [History::default(); SUSPECTS_IN_OUTAGE];
        for call in &mut calls {
            assert_ne!(fail(&mut judge, call, Fault::Unanswered), Verdict::Blamed);
        }
        for _ in 0..100 {
            assert_eq!(fail(&mut judge, &mut calls[0], Fault::Unanswered), Verdict::Pause);
        }
        succeed(&mut judge);
        assert_eq!(fail(&mut judge, &mut calls[0], Fault::Unanswered), Verdict::Blamed);
    }

    #[test]
    fn a_service_that_says_it_is_down_is_believed_until_it_answers_a_later_call() {
        let mut judge = Judge::new(Some(0));
        succeed(&mut judge);
        let mut call = History::default();
        for _ in 0..100 {
            assert_eq!(fail(&mut judge, &mut call, Fault::Unavailable), Verdict::Doubt);
        }
        succeed(&mut judge);
        assert_eq!(fail(&mut judge, &mut call, Fault::Unavailable), Verdict::Blamed);
    }

    #[test]
    fn throttling_is_only_a_calls_fault_while_others_get_through() {
        let mut judge = Judge::new(Some(0));
        let mut call = History::default();
        for _ in 0..100 {
            assert_eq!(fail(&mut judge, &mut call, Fault::Throttled), Verdict::Pause);
        }
        for _ in 0..RETRIES_IF_THROTTLED {
            succeed(&mut judge);
            assert_eq!(fail(&mut judge, &mut call, Fault::Throttled), Verdict::Pause);
        }
        succeed(&mut judge);
        assert_eq!(fail(&mut judge, &mut call, Fault::Throttled), Verdict::Blamed);
    }
}
