//! Random numbers from the host. They repeat from run to run under `deterministic`.

use std::cell::RefCell;

use super::imports;

/// Enough to make the call to the host a small part of a number's cost.
const POOL_BYTES: u32 = 4096;

thread_local! {
    static POOL: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Any `u64`, each as likely as the next.
pub fn u64() -> u64 {
    POOL.with_borrow_mut(|pool| {
        loop {
            if let Some((rest, &bytes)) = pool.split_last_chunk() {
                pool.truncate(rest.len());
                return u64::from_le_bytes(bytes);
            }
            *pool = imports::random(POOL_BYTES);
        }
    })
}

/// A float from 0 up to, but not including, 1.
pub fn f64() -> f64 {
    (u64() >> (u64::BITS - f64::MANTISSA_DIGITS)) as f64 / (1_u64 << f64::MANTISSA_DIGITS) as f64
}

/// An integer from 0 up to, but not including, `bound`.
///
/// # Panics
///
/// If `bound` is 0.
#[track_caller]
pub fn below(bound: u64) -> u64 {
    assert!(bound > 0, "no number is below 0");
    // Drawing again above the last whole multiple keeps small results from being likelier.
    let limit = u64::MAX - u64::MAX % bound;
    loop {
        let drawn = u64();
        if drawn < limit {
            return drawn % bound;
        }
    }
}

/// Fills `bytes` with random ones.
pub fn fill(bytes: &mut [u8]) {
    for chunk in bytes.chunks_mut(size_of::<u64>()) {
        chunk.copy_from_slice(&u64().to_le_bytes()[..chunk.len()]);
    }
}

/// A deterministic host seeds each call, so bytes left from one call must not serve the next.
pub(super) fn discard() {
    POOL.take();
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn numbers_cover_their_range_and_no_more() {
        assert_eq!(BTreeSet::from_iter((0..1000).map(|_| below(3))), [0, 1, 2].into());
        assert_eq!(BTreeSet::from_iter((0..1000).map(|_| (f64() * 4.0).floor() as i32)), [0, 1, 2, 3].into());
        let mut bytes = [0; 21];
        fill(&mut bytes);
        assert_ne!(bytes[16..], [0; 5]);
    }

    #[test]
    fn no_bytes_outlive_a_call() {
        crate::host::scope_call(u64);
        assert!(POOL.with_borrow(Vec::is_empty));
    }
}
