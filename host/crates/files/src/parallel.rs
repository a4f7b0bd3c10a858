//! Work on many files, or parts of them, at once, with a set number of threads. Rayon's number is the machine's, and a thread of its that waits
//! takes on more work, so it would bound neither the memory nor the requests.

use std::sync::Mutex;

use cofferdam_data::base::sync;

/// The results are in the order of `items`. No item is begun after one has failed.
pub fn in_parallel<T: Send, R: Send, E: Send>(
    items: Vec<T>,
    threads: usize,
    work: impl Fn(T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let helpers = threads.min(items.len()).saturating_sub(1);
    let left = Mutex::new(Some(items.into_iter().enumerate()));
    let results = Mutex::new(Vec::new());
    let next = || sync::lock(&left).as_mut()?.next();
    let run = || {
        while let Some((position, item)) = next() {
            let result = work(item);
            if result.is_err() {
                *sync::lock(&left) = None;
            }
            sync::lock(&results).push((position, result));
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..helpers {
            // A thread that cannot be started leaves its share to the others.
            let _ = std::thread::Builder::new().name("cofferdam-files".into()).spawn_scoped(scope, run);
        }
        run();
    });
    let mut results = std::mem::take(&mut *sync::lock(&results));
    results.sort_unstable_by_key(|(position, _)| *position);
    results.into_iter().map(|(_, result)| result).collect()
}
