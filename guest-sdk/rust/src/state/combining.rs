use std::rc::Rc;

use super::cell::SOLE_KEY;
use super::{Cell, State};
use crate::{CombineFn, NoArgs, Result};

/// [State](crate#state-and-timers) that holds the accumulator of a [`CombineFn`].
///
/// Each instance makes its `C` once, with `C::setup`. If that takes arguments, mark the parameter
/// `#[combine_with(EXPRESSION)]` in any one method. The expression gives the `C`, and may use `self` and `?`.
/// `C`'s `teardown` is not run.
pub struct CombiningState<C> {
    cell: Cell,
    combine_fn: Rc<C>,
}

impl<C: CombineFn> State for CombiningState<C> {
    const KIND: &'static str = "combining";
    type Contents = C::Accumulator;
}

impl<C: CombineFn> CombiningState<C> {
    /// Adds a value. The error is that of `add_input`, and leaves the state as it was.
    #[track_caller]
    pub fn add(&mut self, input: C::Input<'_>) -> Result<()> {
        let mut accumulator = self.accumulator();
        self.combine_fn.add_input(&mut accumulator, input)?;
        self.combine_fn.compact(&mut accumulator);
        self.cell.put(SOLE_KEY, &accumulator);
        Ok(())
    }

    /// The result for the values so far, of which there may be none. The error is that of `extract`.
    #[track_caller]
    pub fn get(&self) -> Result<C::Output> {
        self.combine_fn.extract(self.accumulator())
    }

    /// Whether no value has been added since it was last cleared.
    pub fn is_empty(&self) -> bool {
        self.cell.is_empty()
    }

    /// Forgets the values so far.
    pub fn clear(&mut self) {
        self.cell.clear();
    }

    #[track_caller]
    fn accumulator(&self) -> C::Accumulator {
        self.cell.get(SOLE_KEY).unwrap_or_else(|| self.combine_fn.create())
    }

    #[doc(hidden)]
    pub fn new(cell: Cell, combine_fn: &Rc<C>) -> Self {
        Self { cell, combine_fn: Rc::clone(combine_fn) }
    }
}

#[diagnostic::on_unimplemented(
    message = "the CombineFn of this state takes arguments",
    note = "say how to make it, by marking the parameter `#[combine_with(EXPRESSION)]`"
)]
pub trait Absent: Default {}

impl Absent for NoArgs {}

#[doc(hidden)]
pub fn set_up_without_args<C: CombineFn<Args: Absent>>() -> Result<C> {
    C::setup(C::Args::default())
}
