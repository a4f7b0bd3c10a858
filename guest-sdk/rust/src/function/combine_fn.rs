use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::abi::{ItemErrors, set_current_item};
use crate::{Data, Error, FromColumn, Result};

/// An aggregation that can be done in pieces. Its `impl` needs [`#[combine_fn]`](crate::combine_fn).
///
/// The host splits a group's values as it likes, adds each piece to a new accumulator and merges those in any order.
/// The result must not depend on how it does so.
///
/// ```
/// use cofferdam_sdk::{CombineFn, Result, combine_fn};
///
/// #[derive(Default)]
/// struct Longest;
///
/// /// The length of the longest string.
/// #[combine_fn]
/// impl CombineFn for Longest {
///     type Input<'a> = &'a str;
///     type Accumulator = usize;
///     type Output = i64;
///
///     fn create(&self) -> usize {
///         0
///     }
///
///     fn add_input(&self, longest: &mut usize, text: &str) -> Result<()> {
///         self.merge(longest, text.len())
///     }
///
///     fn merge(&self, longest: &mut usize, other: usize) -> Result<()> {
///         *longest = other.max(*longest);
///         Ok(())
///     }
///
///     fn extract(&self, longest: usize) -> Result<i64> {
///         Ok(longest.try_into()?)
///     }
/// }
/// ```
///
/// # Side inputs
///
/// Any method but `setup` and `teardown` may take [side inputs](crate#side-inputs) after its own parameters. The
/// attribute then makes it an inherent method of the type, to be called as it is written.
pub trait CombineFn: Sized + 'static {
    /// The pipeline's `fn.args`. The attribute fills this in from `setup`'s parameter.
    type Args: DeserializeOwned;

    /// One value of a group. It may borrow from the call's input, as `&'a str` does.
    type Input<'a>: FromColumn<'a>;

    /// A partial result. It is serialized between calls, in a format that does not describe itself, so serde's
    /// `flatten`, `tag`, `untagged` and `skip_serializing_if` do not work in it.
    type Accumulator: Serialize + DeserializeOwned;

    /// A group's result.
    type Output: Data;

    /// Makes an instance. An error fails the job.
    ///
    /// Leave the parameter out if there are no arguments, or the whole method if the type is `Default`.
    fn setup(args: Self::Args) -> Result<Self>;

    /// The accumulator of no values.
    fn create(&self) -> Self::Accumulator;

    /// Adds a value. An error makes its row a dead letter, and the host redoes the group without it.
    fn add_input(&self, accumulator: &mut Self::Accumulator, input: Self::Input<'_>) -> Result<()>;

    /// Adds a run of values. Override it where that is faster than adding them one by one.
    fn add_inputs<'a>(&self, accumulator: &mut Self::Accumulator, inputs: &mut Inputs<'a, Self::Input<'a>>) {
        inputs.add_each(|input| self.add_input(accumulator, input));
    }

    /// Takes in another accumulator's values. An error makes the whole group a dead letter.
    fn merge(&self, accumulator: &mut Self::Accumulator, other: Self::Accumulator) -> Result<()>;

    /// Shrinks an accumulator that is about to be serialized.
    fn compact(&self, _accumulator: &mut Self::Accumulator) {}

    /// Gives a group's result. An error makes the whole group a dead letter.
    fn extract(&self, accumulator: Self::Accumulator) -> Result<Self::Output>;

    /// Runs at the end of a job that went well, unless the instance was dropped before.
    fn teardown(&mut self) -> Result<()> {
        Ok(())
    }
}

/// An iterator over the values that [`CombineFn::add_inputs`] is to add.
pub struct Inputs<'a, T: FromColumn<'a>> {
    values: T::Reader<'a>,
    group: Range<usize>,
    last: Option<usize>,
    errors: ItemErrors,
}

impl<'a, T: FromColumn<'a>> Inputs<'a, T> {
    /// Fails the value that `next` gave last, as an error from [`CombineFn::add_input`] would.
    ///
    /// # Panics
    ///
    /// If `next` has not given a value yet.
    #[track_caller]
    pub fn reject(&mut self, error: Error) {
        self.errors.push(self.last.expect("there is no value to reject yet"), error);
    }

    /// Passes each value that is left to `add`, and rejects those for which it fails.
    #[inline(always)]
    pub fn add_each(&mut self, mut add: impl FnMut(T) -> Result<()>) {
        while let Some(input) = self.next() {
            if let Err(error) = add(input) {
                self.reject(error);
            }
        }
    }

    pub(super) fn new(values: T::Reader<'a>) -> Self {
        Self { values, group: 0..0, last: None, errors: ItemErrors::default() }
    }

    pub(super) fn for_group(&mut self, group: Range<usize>) -> &mut Self {
        (self.group, self.last) = (group, None);
        self
    }

    pub(super) fn into_errors(self) -> ItemErrors {
        self.errors
    }
}

impl<'a, T: FromColumn<'a>> Iterator for Inputs<'a, T> {
    type Item = T;

    #[inline(always)]
    fn next(&mut self) -> Option<T> {
        let index = self.group.next();
        set_current_item(index);
        self.last = Some(index?);
        index.map(|index| T::read(&self.values, index))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.group.size_hint()
    }
}

impl<'a, T: FromColumn<'a>> ExactSizeIterator for Inputs<'a, T> {}
