//! Runs untrusted components. Nothing outside this folder names wasmtime or touches a guest's bytes.
//!
//! From the inside out:
//!
//! - [`guest`] is all that a running guest can reach, and [`instance`] makes one call under the limits.
//! - [`wire`] checks everything that comes back.
//! - [`worker`] sizes the calls, replaces lost instances and finds the row to blame.
//! - [`Processor`] and [`Combiner`] speak the operations of `docs/abi.md`.

mod allowance;
mod cache;
mod combiner;
mod compile;
mod component;
mod descriptor;
mod files;
mod function;
mod guest;
mod instance;
mod limits;
mod pace;
mod pages;
mod process;
mod runtime;
mod side_inputs;
mod stop;
#[cfg(feature = "unsandboxed-benchmarks")]
pub mod unsandboxed;
pub mod wire;
mod worker;

pub use combiner::Combiner;
pub use compile::{COMPILE_COMMAND, compile_for_parent};
pub use component::{Component, Loader, sha256};
pub use descriptor::{Descriptor, FunctionInfo, FunctionKind, SideInputInfo, View};
pub use files::GrantedFiles;
pub use function::{Function, Refusal, Request, Tags};
pub use limits::Limits;
pub use process::{Operation, Output, Processed, Processor, Residual, Resumed, Stateful};
pub use side_inputs::SideSource;
