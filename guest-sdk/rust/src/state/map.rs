use std::borrow::Borrow;

use serde::Serialize;

use super::{Stored, StoredKey, typed_cell};

typed_cell! {
    /// [State](crate#state-and-timers) that holds values by key. Each entry is read and written on its own.
    ///
    /// A key is passed by reference: a `&K`, or a `&str` if `K` is `String`.
    MapState<K: StoredKey, V: Stored>, "map"
}

impl<K: StoredKey, V: Stored> MapState<K, V> {
    /// The value under this key, if there is one.
    #[track_caller]
    pub fn get(&self, key: &(impl ToOwned<Owned = K> + Serialize + ?Sized)) -> Option<V> {
        self.0.get(&self.0.encode(key))
    }

    /// Sets the value under this key to a `V` or a `&V`.
    #[track_caller]
    pub fn insert(&mut self, key: &(impl ToOwned<Owned = K> + Serialize + ?Sized), value: impl Borrow<V>) {
        self.0.put(&self.0.encode(key), value.borrow());
    }

    /// Removes a key and its value, if it is there.
    #[track_caller]
    pub fn remove(&mut self, key: &(impl ToOwned<Owned = K> + Serialize + ?Sized)) {
        self.0.remove(&self.0.encode(key));
    }

    /// The entries, fetched a page at a time. They are in the order of the keys' encodings, which is not `K`'s own.
    pub fn iter(&self) -> impl Iterator<Item = (K, V)> {
        self.0.entries().map(|(key, value)| (self.0.decode(&key), self.0.decode(&value)))
    }
}
