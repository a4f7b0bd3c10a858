//! Calls untrusted WebAssembly functions on Arrow batches. A function can return an error, panic, spin or eat memory,
//! and the cost is that one row.
//!
//! This crate is Cofferdam's trust boundary, and works without the rest of it. Use it to run other people's functions
//! in a program that has its own way of moving data. A function comes from a component that `cofferdam build` has made.
//! It may also be any component's own typed export, or a [WASI command](Request::command) that reads and writes JSON Lines.
//! It reaches no network, no environment variable, and no file that it was not [granted](GrantedFiles).
//!
//! # Calling a function
//!
//! ```no_run
//! use cofferdam_sandbox::{Component, RecordFunction, Request};
//!
//! # fn call(clicks: arrow_array::RecordBatch) -> cofferdam_sandbox::Result<()> {
//! let request = Request::new(Component::load("udfs.wasm")?, "parse_click")?;
//! let mut parse = RecordFunction::bind(request, &clicks.schema())?;
//! let called = parse.call(&clicks)?;
//! println!("{} rows, and {} failures", called.rows.num_rows(), called.failures.len());
//! parse.close()
//! # }
//! ```
//!
//! 1. [`Component::load`] compiles a file in a child process, under limits, and asks it for its [`Descriptor`]. A
//!    [`Loader`] can also check the file's digest, and keep compiled code on disk.
//! 2. A [`Request`] names one function, with its arguments and [`Limits`]. Binding it settles what it takes and gives.
//! 3. [`RecordFunction::call`] sends the rows to an instance as flat buffers, many in one call. All that comes back is
//!    checked before it becomes an Arrow column.
//! 4. When a call traps or passes a limit, its instance is dropped and its rows run again, until the one that fails
//!    alone is found. That row is *blamed*, and comes back as a [`Failure`]. An [`Error`] is a fault that no row causes.
//!
//! # Inside an engine
//!
//! [`RecordFunction`] is made of parts that an engine can use directly. All threads share one bound [`Function`], and
//! each has its own [`Processor`] or [`Combiner`]. Those add event time, windows, side inputs, state, timers and
//! splittable functions. They run the guest on the calling thread, which needs a few MiB of free stack, and must not be
//! one of an async runtime.
//!
//! The sandbox knows the program around it only through these traits.
//!
//! | Trait | Gives the sandbox | Default |
//! |---|---|---|
//! | [`Host`] | cancellation, the masking of secrets, a clock and a memory budget | [`DefaultHost`] |
//! | [`Observer`] | a place for a function's logs and counters | [`DefaultHost`] |
//! | [`StateStore`] | the cells and timers of a stateful function | none |
//! | [`SideSource`] | the rows of a side input | none |

// From the inside out: `guest` is all that a running guest can reach, and `instance` makes one call under the limits.
// `wire` checks all that comes back. `lease` replaces lost instances, and `worker` finds the row to blame.
// `process` and `combiner` speak the operations of `docs/abi.md`, and `adapter` calls the functions that do not.
mod adapter;
mod allowance;
mod cache;
mod code;
mod combiner;
mod compile;
mod compiler_process;
mod component;
mod deadline;
mod descriptor;
mod files;
mod function;
mod guest;
mod host;
mod instance;
mod lease;
mod limits;
mod lookup;
mod pages;
mod pool;
mod process;
mod records;
mod runtime;
mod side_inputs;
mod sizer;
mod snapshot;
mod stop;
mod store;
#[cfg(cofferdam_unsandboxed)]
pub mod unsandboxed;
pub mod wire;
mod worker;

pub use cofferdam_data::base::{Error, ErrorKind, Result};
pub use cofferdam_data::failure::{Catch, Failure, FailureKind, Failures};
pub use cofferdam_data::log::LogLevel;
pub use cofferdam_data::row::{Batch, Field, Nulls, Type};
pub use cofferdam_data::timer::{ElementContext, SlotId, TimeDomain, Timer, TimerName};
pub use cofferdam_data::window::Window;
pub use combiner::Combiner;
pub use compile::Compiler;
pub use component::{Compilation, Component, Loader, sha256};
pub use descriptor::{
    Argument, CellInfo, Descriptor, FunctionInfo, FunctionKind, OutputInfo, SideInputInfo, TimerInfo, View,
};
pub use files::GrantedFiles;
pub use function::{Function, Refusal, Request, Tags};
#[doc(hidden)]
pub use guest::thread_cpu_time;
pub use host::{Counters, DefaultHost, Host, Observer, Reservation};
pub use limits::Limits;
pub use lookup::SideIndex;
pub use pool::{InstancePool, SlowRows};
pub use process::{Operation, Output, Processed, Processor, Residual, Resumed, Stateful, process_in_parts};
pub use records::{Called, RecordFunction};
pub use runtime::{restart_after_fork, start};
pub use side_inputs::SideSource;
#[doc(hidden)]
pub use snapshot::image;
pub use store::{Cell, StateStore};
