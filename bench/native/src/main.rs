//! The `cofferdam` command, in which every call of a function goes to the native build of `bench/functions`.
//!
//! It builds only with `--cfg cofferdam_unsandboxed`, which `./x bench` sets through `rustc-wrapper`.

#[path = "../../functions/src/lib.rs"]
mod functions;

use std::cell::RefCell;
use std::collections::HashMap;

use cofferdam_sandbox::unsandboxed::{self, Parts};
use cofferdam_sdk::__private::{Dispatcher, Part};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

thread_local! {
    /// The engine calls an instance only on the thread that started it.
    static INSTANCES: RefCell<HashMap<u64, Dispatcher>> = RefCell::default();
}

fn call(instance: u64, operation: &str, request: Parts) -> Parts {
    let request: Vec<_> = request.into_iter().map(|(label, rows, buffers)| Part { label, rows, buffers }).collect();
    let reply = INSTANCES.with_borrow_mut(|instances| {
        instances.entry(instance).or_default().call(functions::COMPONENT.functions, operation, &request)
    });
    reply.into_iter().map(|Part { label, rows, buffers }| (label, rows, buffers)).collect()
}

fn main() -> std::process::ExitCode {
    unsandboxed::link(call);
    cofferdam::cli::main(cofferdam::registry())
}
