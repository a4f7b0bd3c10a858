use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use super::{PipelineFile, summary, terminal};
use crate::base::{Error, ErrorKind, Result, text, units};
use crate::engine::{Job, Options, Report, Watcher};
use crate::io::resolved;
use crate::operator::Cancellation;

const REPORT_VERSION: u32 = 1;
const REPORT_START: &[u8] = b"{\n  \"version\"";

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pipeline: PipelineFile,
    /// How many threads run the job [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    threads: Option<u16>,
    /// What the job may hold before groups spill to disk, such as 2GiB [default: half of the machine's memory]
    #[arg(long, value_name = "SIZE", value_parser = units::parse_size)]
    memory: Option<u64>,
    /// Write the summary as JSON, whether or not the job succeeds
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// The most rows in one call to a function [default: 4096]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    batch_rows: Option<u16>,
}

impl Run {
    pub fn execute(self) -> Result<()> {
        allow_many_open_files();
        let job = self.pipeline.load().and_then(|pipeline| Job::new(&pipeline, &self.options()?));
        // An earlier run's report must not stand for this one. Any other file might be one of the job's.
        let is_replaceable =
            |path: &PathBuf| std::fs::read(path).ok().is_none_or(|old| old.is_empty() || old.starts_with(REPORT_START));
        let job = job.inspect_err(|error| {
            if self.report.iter().all(|path| !path.is_file() || is_replaceable(path)) {
                let _ = self.write_report(status(Some(error)), None, Some(error));
            }
        })?;
        if let Some(path) =
            self.report.as_ref().filter(|path| job.uses(path) || resolved(path) == resolved(&self.pipeline.file))
        {
            return Err(Error::invalid(format!("`--report` would overwrite {}, which the job uses", path.display())));
        }
        let watcher = job.watcher();
        // A report that cannot be written should not be found out after hours of work.
        self.write_report("running", Some(&watcher.report()), None).map_err(Error::before_start)?;

        let result = with_progress(&watcher, || job.run()).and_then(|_| terminal::check_stdout());
        let report = watcher.report();
        terminal::tell(&summary::table(&report, result.is_ok()));
        let written = self.write_report(status(result.as_ref().err()), Some(&report), result.as_ref().err());
        result.and(written)
    }

    fn write_report(&self, status: &str, report: Option<&Report>, error: Option<&Error>) -> Result<()> {
        let Some(path) = &self.report else { return Ok(()) };
        let error = error.map(|error| json!({"transform": error.transform(), "message": error.message()}));
        let mut document = json!({"version": REPORT_VERSION, "status": status, "error": error});
        if let (Some(document), Ok(serde_json::Value::Object(figures))) =
            (document.as_object_mut(), serde_json::to_value(report))
        {
            document.extend(figures);
        }
        let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
        folder
            .and_then(|()| std::fs::write(path, format!("{document:#}\n")))
            .map_err(|error| Error::unwritable(path, &error))
    }

    fn options(&self) -> Result<Options> {
        let mut options = super::base_options()?.cancellation(cancel_on_signal()?);
        if let Some(threads) = self.threads {
            options = options.threads(threads.into());
        }
        if let Some(rows) = self.batch_rows {
            options = options.batch_rows(rows.into());
        }
        Ok(self.memory.into_iter().fold(options, Options::memory))
    }
}

fn status(error: Option<&Error>) -> &'static str {
    match error.map(Error::kind) {
        None => "done",
        Some(ErrorKind::Invalid) => "invalid",
        Some(ErrorKind::Cancelled) => "cancelled",
        Some(_) => "failed",
    }
}

/// Each instance may hold some files open, and the usual soft limit is only 1,024.
fn allow_many_open_files() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    // Where the system refuses, the old limit serves.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}

/// The first Ctrl-C or SIGTERM stops the job, which removes its unfinished files. A second ends the process.
/// SIGUSR1 drains the job.
fn cancel_on_signal() -> Result<Cancellation> {
    let broken = |error| Error::failed(format!("cannot watch for signals: {error}"));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().map_err(broken)?;
    let cancellation = Cancellation::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::user_defined1()] {
        let (mut signals, cancellation) =
            (runtime.block_on(async { signal(kind) }).map_err(broken)?, cancellation.clone());
        runtime.spawn(async move {
            while signals.recv().await.is_some() {
                match cancellation.is_cancelled() {
                    _ if kind == SignalKind::user_defined1() => cancellation.drain(),
                    true => std::process::exit(1),
                    false => cancellation.cancel(),
                }
            }
        });
    }
    std::thread::Builder::new().spawn(move || runtime.block_on(std::future::pending::<()>())).map_err(broken)?;
    Ok(cancellation)
}

fn with_progress<T>(watcher: &Watcher, work: impl FnOnce() -> T) -> T {
    if terminal::BARS.is_hidden() {
        return work();
    }
    let (done, waiting) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut bar = None;
            while waiting.recv_timeout(Duration::from_millis(150)) == Err(RecvTimeoutError::Timeout) {
                draw(bar.get_or_insert_with(new_bar), &watcher.report());
            }
            bar.inspect(ProgressBar::finish_and_clear);
        });
        let _done = done;
        work()
    })
}

fn new_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {elapsed:>4} [{bar:24}] {percent:>3}%  {wide_msg}");
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
    terminal::BARS.add(ProgressBar::no_length().with_style(style))
}

fn draw(bar: &ProgressBar, report: &Report) {
    let sources = report.transforms.iter().filter(|transform| transform.rows_in == 0);
    let rows = text::count(sources.map(|source| source.rows_out).sum(), "row");
    bar.set_length(report.bytes_total);
    bar.set_position(report.bytes_read);
    bar.set_message(format!("{rows} read, {}", text::count(summary::dead_letters(report), "dead letter")));
}
