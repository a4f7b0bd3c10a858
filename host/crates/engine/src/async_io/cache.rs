//! Keeps replies for a time, and lets equal requests share the one call that is under way.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use lru::LruCache;

use super::mailbox::{Recipient, Reply};
use super::{Caching, Request};
use crate::state::MemoryBudget;

const ENTRY_OVERHEAD: usize = 160;

pub struct Cache {
    caching: Caching,
    /// Each reply with the time at which it came.
    entries: LruCache<Request, (Arc<Reply>, Instant)>,
    bytes: usize,
    /// For each request that is in a call, the later rows that have asked the same.
    followers: HashMap<Request, Vec<Recipient>>,
}

impl Cache {
    /// The cache cannot spill, so it takes no more than a quarter of the job's memory.
    pub fn new(caching: Caching, memory: &MemoryBudget) -> Self {
        let caching = Caching { bytes: caching.bytes.min(memory.limit() / 4), ..caching };
        Self { caching, entries: LruCache::unbounded(), bytes: 0, followers: HashMap::new() }
    }

    /// Answers `recipient` now or later, if it can. Otherwise a call must be made, whose reply goes to [`fill`](Self::fill).
    pub fn serves(&mut self, request: &Request, recipient: &Recipient, now: Instant) -> bool {
        if let Some((reply, came)) = self.entries.get(request)
            && now.duration_since(*came) < self.caching.ttl
        {
            recipient.deliver(reply.clone());
            return true;
        }
        if let Some(followers) = self.followers.get_mut(request) {
            followers.push(recipient.clone());
            return true;
        }
        self.followers.insert(request.clone(), Vec::new());
        false
    }

    /// A failure goes to the rows that have waited for it, but is not kept.
    pub fn fill(&mut self, request: &Request, reply: &Arc<Reply>, now: Instant) {
        let Some((request, followers)) = self.followers.remove_entry(request) else { return };
        for follower in followers {
            follower.deliver(reply.clone());
        }
        let bytes = entry_bytes(&request, reply);
        if reply.result.is_err() || bytes > self.caching.bytes {
            return;
        }
        self.bytes += bytes;
        if let Some((request, (expired, _))) = self.entries.push(request, (reply.clone(), now)) {
            self.bytes -= entry_bytes(&request, &expired);
        }
        while self.bytes > self.caching.bytes
            && let Some((request, (oldest, _))) = self.entries.pop_lru()
        {
            self.bytes -= entry_bytes(&request, &oldest);
        }
    }
}

fn entry_bytes(request: &Request, reply: &Reply) -> usize {
    request.bytes() + reply.bytes + ENTRY_OVERHEAD
}
