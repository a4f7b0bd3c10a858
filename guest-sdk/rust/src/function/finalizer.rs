//! Tokens that come back to the function once a bundle's output is durable.

use std::borrow::Borrow;
use std::marker::PhantomData;

use super::Bundle;
use crate::abi::Part;
use crate::{Bytes, Result, Stored, accumulator};

pub const TOKEN: &str = "a finalizer's token";

/// Asks for a call to the [`DoFn`](crate::DoFn)'s `finalize` once this bundle's output is durable.
///
/// `process`, `finish_bundle` and a timer's method may take one. `finalize` may run on another instance, so a token
/// must hold all that it needs.
///
/// ```
/// use cofferdam_sdk::{DoFn, Finalizer, Output, do_fn, info};
///
/// #[derive(Default)]
/// struct Acknowledge;
///
/// #[do_fn]
/// impl DoFn for Acknowledge {
///     fn process(&mut self, id: i64, finalizer: &mut Finalizer<i64>, out: &mut Output<i64>) {
///         out.emit(id);
///         finalizer.register(id);
///     }
///
///     fn finalize(&mut self, id: i64) {
///         info!("{id} is safe");
///     }
/// }
/// ```
pub struct Finalizer<T> {
    tokens: Vec<Bytes>,
    /// How many of them came before the current row or timer.
    settled: usize,
    token: PhantomData<T>,
}

impl<T: Stored> Finalizer<T> {
    /// Has `finalize` called with this token, a `T` or a `&T`. If the row or timer goes on to fail, it is dropped.
    #[track_caller]
    pub fn register(&mut self, token: impl Borrow<T>) {
        match accumulator::to_bytes(TOKEN, token.borrow()) {
            Ok(bytes) => self.tokens.push(bytes),
            Err(error) => panic!("{error}"),
        }
    }

    #[doc(hidden)]
    pub fn empty() -> Self {
        Self { tokens: Vec::new(), settled: 0, token: PhantomData }
    }

    /// Ends a row or a timer.
    #[doc(hidden)]
    pub fn settle(&mut self, succeeded: bool) {
        if !succeeded {
            self.tokens.truncate(self.settled);
        }
        self.settled = self.tokens.len();
    }

    #[doc(hidden)]
    pub fn reply(self, bundle: &mut Bundle<'_>) {
        if !self.tokens.is_empty() {
            bundle.reply.push(Part::column("finalize", &self.tokens));
        }
    }

    /// The `finalize` operation.
    #[doc(hidden)]
    pub fn each_token(bundle: &mut Bundle<'_>, mut finalize: impl FnMut(T) -> Result<()>) -> Result<()> {
        bundle.each_row::<&[u8]>(|token, _| finalize(accumulator::decode(TOKEN, token)?))
    }
}
