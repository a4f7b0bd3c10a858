use std::borrow::Borrow;

use super::cell::SOLE_KEY;
use super::{Stored, typed_cell};

typed_cell! {
    /// [State](crate#state-and-timers) that holds one value, or none.
    ValueState<T: Stored>, "value"
}

impl<T: Stored> ValueState<T> {
    /// The value, if there is one.
    #[track_caller]
    pub fn get(&self) -> Option<T> {
        self.0.get(SOLE_KEY)
    }

    /// Replaces the value. It takes a `T` or a `&T`.
    #[track_caller]
    pub fn set(&mut self, value: impl Borrow<T>) {
        self.0.put(SOLE_KEY, value.borrow());
    }
}
