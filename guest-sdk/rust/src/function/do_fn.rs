use serde::de::DeserializeOwned;

use crate::Result;

/// A function with a lifecycle and any number of outputs. Its `impl` needs [`#[do_fn]`](crate::do_fn).
///
/// ```
/// use cofferdam_sdk::{DoFn, Output, Result, do_fn};
///
/// #[derive(serde::Deserialize)]
/// struct Args {
///     longest: usize,
/// }
///
/// struct SplitWords {
///     longest: usize,
/// }
///
/// /// Splits a line into words, and sets the long ones aside.
/// #[do_fn]
/// impl DoFn for SplitWords {
///     fn setup(args: Args) -> Result<Self> {
///         Ok(Self { longest: args.longest })
///     }
///
///     fn process(&mut self, line: &str, out: &mut Output<&str>, long: &mut Output<&str>) {
///         for word in line.split_whitespace() {
///             if word.len() > self.longest { long.emit(word) } else { out.emit(word) }
///         }
///     }
/// }
/// ```
///
/// # `process` and `finish_bundle`
///
/// These two take the parameters that they need, so the attribute makes them inherent methods of the type. Each
/// returns nothing or a `Result<()>`.
///
/// `process` is required and runs for each row. After `&mut self` and the row, it takes, in any order:
///
/// - [`&mut Output<T>`](crate::Output) for each output. The one named `out` is the main output. Any other
///   parameter's name is its tag.
/// - any [`Param`](crate::Param), such as the row's timestamp or window.
///
/// `finish_bundle` runs after a bundle's last row. It takes [`&mut FinishOutput<T>`](crate::FinishOutput) for the
/// outputs that it needs, named in the same way.
///
/// # What `self` may hold
///
/// The host may drop an instance between any two bundles, and runs rows again after a panic. So keep in `self` what
/// `setup` can make again, and what `finish_bundle` will emit.
pub trait DoFn: Sized + 'static {
    /// The pipeline's `fn.args`. The attribute fills this in from `setup`'s parameter.
    type Args: DeserializeOwned;

    /// Makes an instance. An error fails the job.
    ///
    /// Leave the parameter out if there are no arguments, or the whole method if the type is `Default`.
    fn setup(args: Self::Args) -> Result<Self>;

    /// Runs before each bundle's first row.
    fn start_bundle(&mut self) -> Result<()> {
        Ok(())
    }

    /// Runs at the end of a job that went well, unless the instance was dropped before.
    fn teardown(&mut self) -> Result<()> {
        Ok(())
    }
}
