//! The store and the queue against the standard library's collections, in so little memory that most of each is on disk.

use std::collections::{BTreeMap, BTreeSet};

use super::*;

type Model = BTreeMap<Vec<u8>, Vec<u8>>;

fn tiny_budget() -> Arc<MemoryBudget> {
    MemoryBudget::new(32 << 10, 1, std::env::temp_dir())
}

fn contents(store: &Store, from: &[u8], stem: &[u8]) -> Model {
    let mut found = Model::new();
    store.scan(from, stem, &mut |key, value| Ok(found.insert(key.to_vec(), value.to_vec()).is_none())).unwrap();
    found
}

fn restored(mut log: &[u8], share: Share) -> Model {
    let mut store = Store::new(&tiny_budget());
    while !log.is_empty() {
        store.restore(&Record::read(&mut log).unwrap(), share).unwrap();
    }
    contents(&store, &[], &[])
}

#[test]
fn a_store_and_its_checkpoints_hold_what_a_map_does() {
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        let budget = tiny_budget();
        let mut store = Store::new(&budget);
        let mut model = Model::new();
        let mut log = Vec::new();
        for step in 1..=12_000 {
            let stem = stem_of(&random.u32(..if seed % 2 == 0 { 20 } else { 500 }).to_le_bytes(), 0);
            let mut key = stem.clone();
            key.extend((0..random.usize(..3)).map(|_| random.u8(..6)));
            assert_eq!(store.get(&key).unwrap().as_ref(), model.get(&key[..]));
            let is_first = !model.contains_key(&key[..]) && random.bool();
            let length = if random.u8(..50) == 0 { 100_000 } else { random.usize(..60) };
            // Each run first grows, and then shrinks.
            let value = (random.u32(..12_000) > step * 3 / 4).then(|| vec![step as u8; length]);
            match &value {
                Some(value) => model.insert(key.to_vec(), value.clone()),
                None => model.remove(&key[..]),
            };
            store.apply(key.clone(), Change { value, is_first }).unwrap();
            if step % 20 == 0 {
                let wanted = model.range(key.to_vec()..).take_while(|(key, _)| key.starts_with(&stem));
                assert!(contents(&store, &key, &stem).iter().eq(wanted));
            }
            if random.u16(..700) == 0 || step == 12_000 {
                let mut saver = Saver::new(log.is_empty() || random.u8(..4) == 0);
                store.save(&mut saver).unwrap();
                if saver.is_whole() {
                    log.clear();
                }
                saver.write_to(&mut log).unwrap();
            }
        }
        assert!(budget.disk.bytes_written() > 0);
        assert!(contents(&store, &[], &[]) == model);
        let shares = (0..2).flat_map(|copy| restored(&log, Share::of(copy, 2)));
        assert!(shares.collect::<Model>() == model);
    }
}

#[test]
fn a_stem_starts_with_its_key_group() {
    for key in 0..1000_u32 {
        assert_eq!(stem_of(&key.to_le_bytes(), 0)[0], KeyGroup::of(&key.to_le_bytes()).0);
    }
}

#[test]
fn a_queue_gives_its_items_in_order() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut queue = Queue::new(&tiny_budget());
    let mut model = BTreeSet::new();
    for step in 0..60_000 {
        if step < 40_000 && random.u8(..4) > 0 {
            let item = Key::from_slice(&random.u128(..).to_be_bytes());
            model.insert(item.clone());
            queue.push(item).unwrap();
        } else {
            assert_eq!(queue.pop().unwrap(), model.pop_first());
        }
    }
    assert_eq!(queue.count(), model.len());
}
