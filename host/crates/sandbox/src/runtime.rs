//! The process-wide wasmtime engines, and the clock that interrupts their guests.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{OnceLock, PoisonError, RwLock};
use std::thread::Thread;
use std::time::Duration;

use cofferdam_data::base::{Error, Result};
use wasmtime::component::Linker;
use wasmtime::{Config, Engine, WasmFeatures};

use crate::Limits;
use crate::guest::{self, Guest};

/// How often a running guest's time is checked.
const TICK: Duration = Duration::from_millis(4);

static RUNTIMES: [OnceLock<Result<Runtime, String>>; 2] = [OnceLock::new(), OnceLock::new()];
static CALLS_RUNNING: AtomicUsize = AtomicUsize::new(0);

pub struct Runtime {
    pub engine: Engine,
    pub linker: Linker<Guest>,
    pub deterministic: bool,
    ticker: RwLock<Thread>,
}

impl Runtime {
    /// Deterministic code is compiled differently, so it has an engine of its own.
    pub fn get(deterministic: bool) -> Result<&'static Runtime> {
        let runtime = RUNTIMES[usize::from(deterministic)]
            .get_or_init(|| Self::new(deterministic).map_err(|error| format!("{error:#}")));
        runtime.as_ref().map_err(|error| Error::failed(format!("cannot start the sandbox: {error}")))
    }

    fn new(deterministic: bool) -> wasmtime::Result<Self> {
        let mut config = Config::new();
        config
            .epoch_interruption(true)
            // An interpreter makes indirect calls all the time, and each would test whether its entry is filled in yet.
            .table_lazy_init(false)
            .max_wasm_stack(Limits::STACK)
            .wasm_features(WasmFeatures::THREADS | WasmFeatures::MEMORY64 | WasmFeatures::CM_ASYNC, false)
            .wasm_backtrace_details(wasmtime::WasmBacktraceDetails::Disable)
            .cranelift_nan_canonicalization(deterministic)
            .relaxed_simd_deterministic(deterministic);
        let engine = Engine::new(&config)?;
        let ticker = RwLock::new(start_ticker(&engine)?);
        Ok(Self { linker: guest::linker(&engine)?, engine, deterministic, ticker })
    }

    /// Keeps the clock ticking until the result is dropped.
    pub fn enter(&self) -> impl Drop + use<> {
        struct Running;
        impl Drop for Running {
            fn drop(&mut self) {
                CALLS_RUNNING.fetch_sub(1, SeqCst);
            }
        }
        CALLS_RUNNING.fetch_add(1, SeqCst);
        self.ticker.read().unwrap_or_else(PoisonError::into_inner).unpark();
        Running
    }
}

/// Starts the sandbox, which otherwise starts on first use. That sets the process's handlers of the signals that traps raise.
pub fn start() -> Result<()> {
    Runtime::get(false).map(drop)
}

/// Makes the sandbox work in the child of a `fork`. Call it there, on the thread that forked, before any guest runs.
///
/// The child has no clock to stop a guest that spins, and would draw the same random numbers as its parent.
pub fn restart_after_fork() -> Result<()> {
    let failed = |error: &dyn std::fmt::Display| Error::failed(format!("cannot start the sandbox: {error}"));
    rand::rng().reseed().map_err(|error| failed(&error))?;
    CALLS_RUNNING.store(0, SeqCst);
    for runtime in RUNTIMES.iter().filter_map(|runtime| runtime.get()?.as_ref().ok()) {
        let ticker = start_ticker(&runtime.engine).map_err(|error| failed(&error))?;
        *runtime.ticker.write().unwrap_or_else(PoisonError::into_inner) = ticker;
    }
    Ok(())
}

fn start_ticker(engine: &Engine) -> std::io::Result<Thread> {
    let engine = engine.clone();
    let ticker = std::thread::Builder::new().name("cofferdam-epoch".into()).spawn(move || tick(&engine))?;
    Ok(ticker.thread().clone())
}

/// Sleeps while no guest runs, so an idle process uses no CPU.
fn tick(engine: &Engine) {
    loop {
        std::thread::sleep(TICK);
        engine.increment_epoch();
        if CALLS_RUNNING.load(SeqCst) == 0 {
            std::thread::park();
        }
    }
}
