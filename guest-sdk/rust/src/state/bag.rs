use std::borrow::Borrow;

use super::{Stored, typed_cell};

typed_cell! {
    /// [State](crate#state-and-timers) that collects values. It may grow larger than the sandbox's memory.
    BagState<T: Stored>, "bag"
}

impl<T: Stored> BagState<T> {
    /// Adds a `T` or a `&T`, without reading what the bag holds.
    #[track_caller]
    pub fn push(&mut self, value: impl Borrow<T>) {
        self.0.append(value.borrow());
    }

    /// The values in the order in which they were added, fetched a page at a time.
    pub fn iter(&self) -> impl Iterator<Item = T> {
        self.0.entries().map(|(_, value)| self.0.decode(&value))
    }
}
