//! Outputs whose tags are chosen at run time.

use std::collections::BTreeMap;

use super::{Bundle, Finishing, Sink};
use crate::{Emit, Origin, Output};

/// The outputs that the pipeline lists under `outputs`, all of one type, as `process` sees them.
///
/// If the [`DoFn`](crate::DoFn) has no `out`, the main output is one of them, with the tag `""`.
pub struct TaggedOutput<T: Emit> {
    outputs: BTreeMap<String, Output<T>>,
    /// The tags that have parameters of their own, and so may have other types.
    reserved: &'static [&'static str],
    parent: i32,
}

impl<T: Emit> TaggedOutput<T> {
    /// Emits a `T` for the current row, as [`Output::emit`] does, to the output with this tag.
    ///
    /// A tag that the pipeline does not list is an error, unless it sets `allow_unknown_tags`.
    ///
    /// # Panics
    ///
    /// If that output has a parameter of its own.
    #[inline]
    #[track_caller]
    pub fn emit(&mut self, tag: &str, item: T::Item<'_>) {
        let parent = self.parent;
        let output = match self.outputs.get_mut(tag) {
            Some(output) => output,
            None => self.open(tag),
        };
        output.set_parent(parent);
        output.emit(item);
    }

    #[cold]
    #[track_caller]
    fn open(&mut self, tag: &str) -> &mut Output<T> {
        assert!(!self.reserved.contains(&tag), "the output tagged `{tag}` has a parameter of its own");
        self.outputs.entry(tag.to_owned()).or_insert(Output::with_capacity(0))
    }

    #[doc(hidden)]
    pub fn new(reserved: &'static [&'static str]) -> Self {
        Self { outputs: BTreeMap::new(), reserved, parent: 0 }
    }

    #[doc(hidden)]
    pub fn reply(self, bundle: &mut Bundle<'_>) {
        for (tag, output) in self.outputs {
            output.reply(&tag, bundle);
        }
    }
}

impl<T: Emit> Sink for TaggedOutput<T> {
    fn set_parent(&mut self, parent: i32) {
        self.parent = parent;
    }
}

/// A [`TaggedOutput`], as `finish_bundle` sees it.
pub type FinishTaggedOutput<T> = Finishing<TaggedOutput<T>>;

impl<T: Emit> FinishTaggedOutput<T> {
    /// Emits a `T` with the timestamp and window of `origin`, to the output with this tag.
    ///
    /// # Panics
    ///
    /// If `origin` was kept from an earlier bundle, or that output has a parameter of its own.
    #[track_caller]
    pub fn emit(&mut self, origin: Origin, tag: &str, item: T::Item<'_>) {
        self.for_origin(origin).emit(tag, item);
    }
}
