//! All output goes through here, so that it does not tear the progress bar, and a closed pipe causes no panic.

use std::io::Write;
use std::sync::{LazyLock, OnceLock};

use cofferdam_data::base::{Error, Result, stdout, text};
use cofferdam_data::log::LogLevel;
use cofferdam_engine::context::LogLine;
use indicatif::{MultiProgress, ProgressDrawTarget};

use super::logging;

/// Draws only when stderr is a terminal.
pub static BARS: LazyLock<MultiProgress> =
    LazyLock::new(|| MultiProgress::with_draw_target(ProgressDrawTarget::stderr()));

static STDOUT_FAILURE: OnceLock<String> = OnceLock::new();

pub fn hide_bars() {
    BARS.set_draw_target(ProgressDrawTarget::hidden());
}

/// Tells the user something on stderr, whatever the log's level.
pub fn tell(message: &str) {
    tracing::info!(target: logging::NOTICE, "{message}");
}

pub fn write_stderr(text: &[u8]) {
    // There is nowhere left to report that this failed.
    BARS.suspend(|| drop(std::io::stderr().write_all(text)));
}

/// Writes to stdout. A reader that has seen enough, such as `head`, is no failure.
pub fn print(data: &str) -> Result<()> {
    note_failure(BARS.suspend(|| std::io::stdout().write_all(data.as_bytes())))
}

/// Writes a job's rows to stdout. The job must fail if they are not read.
pub fn print_rows(rows: &[u8]) -> Result<()> {
    BARS.suspend(|| stdout::print(rows))
}

/// Fails if this write to stdout has, or any earlier one.
fn note_failure(written: std::io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            STDOUT_FAILURE.get_or_init(|| text::io_cause(&error));
        }
        _ => {}
    }
    STDOUT_FAILURE.get().map_or(Ok(()), |cause| Err(Error::failed(format!("cannot write to stdout: {cause}"))))
}

pub fn show_log(line: LogLine<'_>) {
    match line.level {
        LogLevel::Row => drop(print(&format!("{}\n", line.text))),
        level => logging::job_line(&text::printable(line.transform), level, line.text),
    }
}
