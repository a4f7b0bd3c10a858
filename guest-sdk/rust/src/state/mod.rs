//! State and timers, which the host keeps for each key and window.
//!
//! Only the handles here call the `state` interface, so a component that has none of them does not import it.

mod bag;
mod cell;
mod combining;
mod firing;
mod map;
mod set;
mod timer;
mod value;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::bag::BagState;
pub use self::cell::Cell;
pub use self::combining::{CombiningState, set_up_without_args};
pub use self::firing::{Firing, TimerRow};
pub use self::map::MapState;
pub use self::set::SetState;
pub use self::timer::{Domain, EventTime, EventTimer, ProcessingTime, ProcessingTimer, Timer};
pub use self::value::ValueState;
use crate::host::imports;
use crate::{Result, accumulator};

/// What can be kept in state, or as a restriction or a token: whatever serde can write and read back.
///
/// It is encoded as an [accumulator](crate::CombineFn::Accumulator) is, with the same limits.
pub trait Stored: Serialize + DeserializeOwned {}

impl<T: Serialize + DeserializeOwned> Stored for T {}

/// What the members of a [`SetState`] and the keys of a [`MapState`] are.
///
/// The host compares their encodings, so equal ones must serialize alike. `Hash` is only asked for to rule out the
/// standard types that do not: floats, `HashSet` and `HashMap`.
pub trait StoredKey: Stored + Eq + std::hash::Hash {}

impl<T: Stored + Eq + std::hash::Hash> StoredKey for T {}

/// A kind of state.
pub trait State {
    const KIND: &'static str;

    /// Has the shape of all that the cell holds.
    type Contents: Stored;
}

/// A cell that a function uses.
#[derive(Debug)]
pub struct CellSpec {
    name: &'static str,
    kind: &'static str,
    fingerprint: fn(&str) -> Result<String>,
}

/// A cell's entry in the binding.
#[derive(Serialize)]
pub struct BoundCell {
    name: &'static str,
    fingerprint: String,
}

impl CellSpec {
    pub fn of<S: State>(name: &'static str) -> Self {
        Self { name, kind: S::KIND, fingerprint: accumulator::fingerprint::<S::Contents> }
    }

    pub fn bind(&self) -> Result<BoundCell> {
        let contents = (self.fingerprint)(&format!("the state `{}`", self.name))?;
        Ok(BoundCell { name: self.name, fingerprint: format!("{}:{contents}", self.kind) })
    }
}

/// A timer family's entry in the binding.
#[derive(Debug, Serialize)]
pub struct TimerSpec {
    pub name: &'static str,
    pub domain: &'static str,
}

/// Takes back what a row or a timer changed before it failed.
#[inline]
pub fn undo(item: usize) {
    imports::state::undo(item as u32);
}

/// Declares a handle that is nothing but a typed [`Cell`].
macro_rules! typed_cell {
    ($(#[$doc:meta])* $handle:ident<$($param:ident: $bound:path),+>, $kind:literal) => {
        $(#[$doc])*
        pub struct $handle<$($param),+>($crate::state::Cell, std::marker::PhantomData<($($param,)+)>);

        impl<$($param: $bound),+> $crate::state::State for $handle<$($param),+> {
            const KIND: &'static str = $kind;
            type Contents = ($($param,)+);
        }

        impl<$($param: $bound),+> $handle<$($param),+> {
            #[doc(hidden)]
            pub fn new(cell: $crate::state::Cell) -> Self {
                Self(cell, std::marker::PhantomData)
            }

            /// Whether it holds nothing.
            pub fn is_empty(&self) -> bool {
                self.0.is_empty()
            }

            /// Removes all that it holds.
            pub fn clear(&mut self) {
                self.0.clear();
            }
        }
    };
}

use typed_cell;
