//! The kinds of function, and the loops that run them over columns.

mod bundle;
mod combine_fn;
mod combiner;
mod do_fn;
mod finalizer;
mod output;
mod pane;
mod param;
mod partition;
mod processor;
mod sink;
mod tagged_output;

pub use bundle::{Bundle, Operation};
pub use combine_fn::{CombineFn, Inputs};
pub use combiner::start_combine_fn;
pub use do_fn::DoFn;
pub use finalizer::Finalizer;
pub(crate) use finalizer::TOKEN;
pub use output::{Emit, FinishOutput, Output, Results, Timestamped};
#[cfg(not(target_arch = "wasm32"))]
pub(crate) use pane::PaneRow;
pub use pane::{Pane, Timing};
pub use param::{BatchParam, Key, Origin, Param, Partitions, Window};
pub use partition::Partition;
pub use processor::{set_up_do_fn, start_do_fn, start_plain_fn};
pub use sink::{Finishing, Sink};
pub use tagged_output::{FinishTaggedOutput, TaggedOutput};

use crate::Result;
use crate::abi::{Config, Instance, Signature};

/// What [`export!`](crate::export) can list and a test can run. The SDK's attributes implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a pipeline function",
    note = "mark its `impl DoFn` with `#[do_fn]`, or its `impl CombineFn` with `#[combine_fn]`"
)]
pub trait Function {
    #[doc(hidden)]
    fn signature() -> Signature;

    #[doc(hidden)]
    fn start(config: &Config) -> Result<Box<dyn Instance>>;
}

/// The arguments of a function that takes none.
#[derive(Clone, Copy, Debug, Default, serde::Deserialize)]
pub struct NoArgs {}
