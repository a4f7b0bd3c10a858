use serde::Serialize;

use super::{StoredKey, typed_cell};

typed_cell! {
    /// [State](crate#state-and-timers) that holds distinct members. Each is read and written on its own.
    ///
    /// A member is passed by reference: a `&T`, or a `&str` if `T` is `String`.
    SetState<T: StoredKey>, "set"
}

impl<T: StoredKey> SetState<T> {
    /// Whether it has this member.
    #[track_caller]
    pub fn contains(&self, member: &(impl ToOwned<Owned = T> + Serialize + ?Sized)) -> bool {
        self.0.contains(&self.0.encode(member))
    }

    /// Adds a member, unless it is there.
    #[track_caller]
    pub fn insert(&mut self, member: &(impl ToOwned<Owned = T> + Serialize + ?Sized)) {
        self.0.put(&self.0.encode(member), &());
    }

    /// Removes a member, if it is there.
    #[track_caller]
    pub fn remove(&mut self, member: &(impl ToOwned<Owned = T> + Serialize + ?Sized)) {
        self.0.remove(&self.0.encode(member));
    }

    /// The members, fetched a page at a time. They are in the order of their encodings, which is not `T`'s own.
    pub fn iter(&self) -> impl Iterator<Item = T> {
        self.0.entries().map(|(member, _)| self.0.decode(&member))
    }
}
