//! A call may use only the first rows of a batch. A caller that wants the results of them all goes on here until they are done.

use cofferdam_data::base::Result;
use cofferdam_data::row::Batch;

use super::Processed;

/// Gives what `process` makes of `batch`, a part at a time, and only as the parts are asked for.
///
/// `positions` has each row's number among the caller's own, of which some may never have reached the batch. Failures and
/// parents go by those numbers. An error is the last item.
pub fn process_in_parts<'a>(
    batch: &'a Batch,
    positions: &'a [u32],
    mut process: impl FnMut(&Batch) -> Result<Processed> + 'a,
) -> impl Iterator<Item = Result<Processed>> + 'a {
    let mut done = 0;
    std::iter::from_fn(move || {
        if done == batch.rows {
            return None;
        }
        let result = if done == 0 { process(batch) } else { process(&batch.slice(done..batch.rows)) };
        let Ok(mut processed) = result else {
            done = batch.rows;
            return Some(result);
        };
        let failed = processed.failures.iter_mut().map(|(row, _)| row);
        for row in failed.chain(processed.outputs.iter_mut().flat_map(|output| &mut output.parents)) {
            *row = positions[done + *row as usize];
        }
        done += processed.rows;
        Some(Ok(processed))
    })
}
