//! Divides a source among tasks, as Spark divides files.

use serde::{Deserialize, Serialize};

use crate::splits::{Parts, Split};

/// Less is not worth a task of its own.
const LEAST_BYTES: u64 = 4 << 20;
/// What it costs to open a part, as if it were so many bytes longer.
const OPENING_BYTES: u64 = 64 << 10;

#[derive(Clone, Serialize, Deserialize)]
pub struct Splits {
    pub identity: String,
    /// For each task. There is at least one.
    pub of_tasks: Vec<Vec<Split>>,
}

/// The size of a split that keeps all `cores` busy, and is no more than `most`.
pub fn size(parts: &Parts, cores: usize, most: u64) -> u64 {
    let total: u64 = parts.sizes.iter().flatten().map(|bytes| bytes + OPENING_BYTES).sum();
    total.div_ceil(cores as u64).max(LEAST_BYTES).min(most).max(1)
}

/// Those that are worth reading twice, once to cut them.
pub fn large_parts(parts: &Parts, size: u64) -> Vec<usize> {
    let is_large = |&part: &usize| parts.can_be_cut && parts.sizes[part] > Some(size.saturating_add(size / 2));
    (0..parts.sizes.len()).filter(is_large).collect()
}

/// `cut` has the splits of the large parts. The order of the records is kept.
pub fn pack(parts: Parts, mut cut: Vec<Split>, size: u64) -> Splits {
    let whole = (0..parts.sizes.len()).filter(|part| cut.binary_search_by_key(part, |split| split.part).is_err());
    cut.extend(whole.map(|part| Split { part, extent: None }).collect::<Vec<_>>());
    cut.sort_by_key(|split| split.part);
    let mut of_tasks = Vec::<Vec<Split>>::new();
    let mut filled = 0;
    for split in cut {
        let bytes = split.extent.map(|extent| extent.end - extent.start).or(parts.sizes[split.part]);
        let bytes = bytes.map_or(size, |bytes| bytes + OPENING_BYTES);
        filled += bytes;
        match of_tasks.last_mut() {
            Some(last) if filled <= size => last.push(split),
            _ => {
                of_tasks.push(vec![split]);
                filled = bytes;
            }
        }
    }
    of_tasks.resize_with(of_tasks.len().max(1), Vec::new);
    Splits { identity: parts.identity, of_tasks }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::splits::Extent;

    const MIB: u64 = 1 << 20;

    fn parts(sizes: &[Option<u64>]) -> Parts {
        Parts { identity: String::new(), sizes: sizes.to_vec(), can_be_cut: true }
    }

    fn numbers(splits: Splits) -> Vec<Vec<usize>> {
        splits.of_tasks.iter().map(|own| own.iter().map(|split| split.part).collect()).collect()
    }

    #[test]
    fn a_split_is_a_core_s_share_within_bounds() {
        let size = |bytes, cores| size(&parts(&[Some(bytes - OPENING_BYTES)]), cores, 128 * MIB);
        assert_eq!([size(MIB, 4), size(200 * MIB, 4), size(2000 * MIB, 4)], [4 * MIB, 50 * MIB, 128 * MIB]);
    }

    #[test]
    fn small_files_share_a_task_and_a_large_one_is_cut() {
        let files = parts(&[MIB, MIB, 16 * MIB, MIB, 14 * MIB].map(Some));
        assert_eq!(large_parts(&files, 10 * MIB), [2]);
        let split = |start, end| Split { part: 2, extent: Some(Extent { start, end, line: 1, is_last: start > 0 }) };
        let splits = pack(files, vec![split(0, 10 * MIB), split(10 * MIB, 16 * MIB)], 10 * MIB);
        assert_eq!(numbers(splits), [vec![0, 1], vec![2], vec![2, 3], vec![4]]);
    }

    #[test]
    fn a_part_of_unknown_size_has_its_own_task_and_no_part_still_has_one() {
        assert_eq!(numbers(pack(parts(&[None, None]), vec![], MIB)), [[0], [1]]);
        assert_eq!(numbers(pack(parts(&[]), vec![], MIB)), [Vec::<usize>::new()]);
    }
}
