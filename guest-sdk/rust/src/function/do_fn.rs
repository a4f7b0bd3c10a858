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
/// `process` runs for each row. After `&mut self` and the row, it takes, in any order:
///
/// - [`&mut Output<T>`](crate::Output) for each output. The one named `out` is the main output. Any other
///   parameter's name is its tag.
/// - one [`&mut TaggedOutput<T>`](crate::TaggedOutput), for tags that are chosen at run time.
/// - [state and timers](crate#state-and-timers), a [`&mut Tracker`](crate::Tracker) or a
///   [`&mut Finalizer<T>`](crate::Finalizer).
/// - any [`Param`](crate::Param), such as the row's timestamp or window.
/// - [side inputs](crate#side-inputs) and [contexts](crate#contexts), which `start_bundle` and `finish_bundle` may
///   take too.
///
/// `finish_bundle` runs after a bundle's last row. It takes [`&mut FinishOutput<T>`](crate::FinishOutput) for the
/// outputs that it needs, named in the same way, or a [`&mut FinishTaggedOutput<T>`](crate::FinishTaggedOutput).
///
/// # `process_batch`
///
/// A DoFn may have this in place of `process`. It takes all of a bundle's rows as one [`Batch`](crate::Batch), and
/// does not run if there are none. Its other parameters are those of `process`, except that a `Param` must be a
/// [`BatchParam`](crate::BatchParam).
///
/// - If it returns a batch, that is the main output. It has one result for each row, with that row's time and window.
/// - To an output parameter it emits any number of values, with the first row's time and window. The host then sends
///   one window's rows at a time.
///
/// An error fails the whole batch, and the host finds the row at fault by running rows alone.
///
/// # Timers
///
/// Each timer has one method that is marked `#[on_timer(NAME)]`. It has no row, but may take a
/// [`Firing`](crate::Firing) and whatever `process` takes after its row. Its `Timestamp` is the timer's output time.
///
/// # Restrictions
///
/// If `process` takes a `&mut Tracker<R>`, the DoFn is splittable, and `#[unbounded]` on `process` says that a row may
/// never be finished. These hooks take `&self` and the row, and may end with any `Param`, side input or setup context.
/// Each may wrap its result in a `Result`.
///
/// | Hook | Also takes | Returns | Without it |
/// |---|---|---|---|
/// | `initial_restriction` | | `R`: all of the row's work | it is required |
/// | `split` | `R` | any `IntoIterator` of `R` | the restriction stays whole |
/// | `restriction_size` | `&R` | `f64` | [`Restriction::size`](crate::Restriction::size) |
/// | `truncate` | `R` | `Option<R>`: what to finish in a drain | all of it, or nothing if `#[unbounded]` |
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
