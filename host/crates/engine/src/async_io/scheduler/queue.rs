//! Forms requests into calls, and keeps those that wait: new ones in order, and the others by when they are due again.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use crate::async_io::judge::History;
use crate::async_io::mailbox::Recipient;
use crate::async_io::{Batching, Call, Request, idempotency};

/// A row's position in its chunk, and its request. It has no recipient if an earlier run has emitted it.
pub type Row = (u32, Request, Option<Recipient>);

/// A call that has no result yet.
pub struct Pending {
    pub call: Call,
    /// One for each request.
    pub recipients: Vec<Option<Recipient>>,
    pub history: History,
}

impl Pending {
    /// Whether any row waits for it.
    pub fn is_wanted(&self) -> bool {
        self.recipients.iter().any(Option::is_some)
    }
}

#[derive(Default)]
pub struct Queue {
    new: VecDeque<Pending>,
    /// The second part of a key only tells calls apart that are due at the same time.
    retries: BTreeMap<(Instant, u64), Pending>,
    retries_made: u64,
}

impl Queue {
    /// The same rows always make the same calls. `key_of` gets a call's requests, and the position of its first row.
    pub fn add(&mut self, mut rows: Vec<Row>, batching: Batching, mut key_of: impl FnMut(&[Request], u32) -> u128) {
        if batching.rows > 1 {
            rows.sort_by(|a, b| a.1.target.cmp(&b.1.target));
        }
        let mut rows = rows.into_iter().peekable();
        while let Some((first_row, first, recipient)) = rows.next() {
            let mut bytes = first.payload.len();
            let mut requests = vec![first];
            let mut recipients = vec![recipient];
            while requests.len() < batching.rows
                && let Some((_, request, recipient)) = rows.next_if(|(_, next, _)| {
                    next.target == requests[0].target
                        && bytes + next.payload.len() + requests.len() + 2 <= batching.bytes
                })
            {
                bytes += request.payload.len();
                requests.push(request);
                recipients.push(recipient);
            }
            let call = Call { idempotency_key: key_of(&requests, first_row), requests: requests.into() };
            self.new.extend(Some(Pending { call, recipients, history: History::default() }).filter(Pending::is_wanted));
        }
    }

    pub fn add_witness(&mut self, call: Call) {
        self.new.push_back(Pending { recipients: vec![None; call.requests.len()], call, history: History::default() });
    }

    pub fn has_new(&self) -> bool {
        !self.new.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.new.is_empty() && self.retries.is_empty()
    }

    pub fn waiting(&self) -> impl Iterator<Item = &Pending> {
        self.new.iter().chain(self.retries.values())
    }

    pub fn next_due(&self, now: Instant) -> Option<Instant> {
        if self.new.is_empty() { self.retries.keys().next().map(|(due, _)| *due) } else { Some(now) }
    }

    pub fn take(&mut self, now: Instant, prefers_new: bool) -> Option<Pending> {
        if prefers_new {
            self.new.pop_front().or_else(|| self.take_retry(now))
        } else {
            self.take_retry(now).or_else(|| self.new.pop_front())
        }
    }

    /// Rows that a service fails on often come in a run, so a probe is the call that is furthest from those.
    pub fn take_probe(&mut self, now: Instant) -> Option<Pending> {
        self.new.pop_back().or_else(|| self.take_retry(now))
    }

    fn take_retry(&mut self, now: Instant) -> Option<Pending> {
        self.retries.first_entry().filter(|first| first.key().0 <= now).map(|first| first.remove())
    }

    pub fn retry_at(&mut self, due: Instant, pending: Pending) {
        self.retries_made += 1;
        self.retries.insert((due, self.retries_made), pending);
    }

    /// The halves keep the call's history, so that one which has used up its retries does not get them again.
    pub fn halve(&mut self, Pending { call, recipients, history }: Pending, now: Instant) {
        let middle = recipients.len() / 2;
        for half in [0..middle, middle..recipients.len()] {
            let idempotency_key = idempotency::derive(call.idempotency_key, [half.start as u64, half.end as u64]);
            let call = Call { requests: call.requests[half.clone()].into(), idempotency_key };
            let pending = Pending { call, recipients: recipients[half].to_vec(), history };
            if pending.is_wanted() {
                self.retry_at(now, pending);
            }
        }
    }
}
