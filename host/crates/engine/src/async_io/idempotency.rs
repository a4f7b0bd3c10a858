//! An idempotency key lets a service see that a call is one that it has already had.
//!
//! A digest of the request will do for a call with no effects. For any other it would make two equal rows count as one, and
//! a row's position is no better, since threads read in another order after a restart. So each chunk of rows gets a random
//! *seed*, and its calls wait until a checkpoint has both. A restart then forms the same calls, with the same keys.
//!
//! A cluster's task has no checkpoint, and runs again from its start. There, equal calls are numbered as they come.

use std::collections::HashMap;

use sha2::{Digest, Sha256};

use super::Request;

/// The first 128 bits of a SHA-256, in which each part keeps its bounds.
pub fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> u128 {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_le_bytes());
        hash.update(part);
    }
    u128::from_be_bytes(hash.finalize().as_chunks().0[0])
}

/// Another key, for one of several calls that have `key` in common.
pub fn derive(key: u128, numbers: [u64; 2]) -> u128 {
    digest([&key.to_le_bytes()[..], &numbers[0].to_le_bytes(), &numbers[1].to_le_bytes()])
}

pub enum Keys {
    OfContent,
    Seeded,
    Numbered {
        /// Stands for the job, the transform and the task.
        task: u64,
        counts: HashMap<u64, u32>,
    },
}

impl Keys {
    /// The key of a call whose first request is that of `row` in the chunk that has `seed`.
    pub fn of_call(&mut self, requests: &[Request], seed: u64, row: u32) -> u128 {
        if let [Request { idempotency_key: Some(key), .. }] = requests {
            return *key;
        }
        let content = digest(requests.iter().flat_map(|request| [request.target.as_bytes(), &request.payload]));
        match self {
            Keys::OfContent => content,
            Keys::Seeded => derive(content, [seed, row.into()]),
            Keys::Numbered { task, counts } => {
                let count = counts.entry(content as u64).or_default();
                *count += 1;
                derive(content, [*task, (*count).into()])
            }
        }
    }
}
