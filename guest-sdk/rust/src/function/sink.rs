//! What a DoFn's named outputs and its tagged ones have in common.

use super::Bundle;
use crate::Origin;

/// An output whose values each inherit from some row of the bundle.
#[doc(hidden)]
pub trait Sink: Sized {
    /// Sets the parent of the values to come, in the encoding of the `parents` part.
    fn set_parent(&mut self, parent: i32);

    #[inline(always)]
    fn for_row(&mut self, row: usize) -> &mut Self {
        self.set_parent(row as i32);
        self
    }

    fn for_finish(self, bundle: &Bundle<'_>) -> Finishing<Self> {
        Finishing { sink: self, bundle: bundle.serial }
    }
}

/// An output as `finish_bundle` sees it: a [`FinishOutput`](crate::FinishOutput) or a
/// [`FinishTaggedOutput`](crate::FinishTaggedOutput).
pub struct Finishing<S> {
    sink: S,
    bundle: u64,
}

impl<S: Sink> Finishing<S> {
    #[track_caller]
    pub(super) fn for_origin(&mut self, origin: Origin) -> &mut S {
        self.sink.set_parent(origin.parent_at_end_of(self.bundle));
        &mut self.sink
    }

    #[doc(hidden)]
    pub fn into_sink(self) -> S {
        self.sink
    }
}
