//! `cofferdam run` binds a pipeline and runs it, with a progress bar meanwhile and a summary at the end. The report is
//! written at the start and again at the end, so that it never stands for an earlier run.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use clap::Args;
use cofferdam_data::base::{Error, ErrorKind, Result, text, units};
use cofferdam_data::row::time::{SECOND, format_timestamp};
use cofferdam_engine::engine::{Options, Report, Watcher};
use cofferdam_engine::paths::resolved;
use indicatif::{ProgressBar, ProgressStyle};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::{Value, json};

use super::background::Background;
use super::runner::Runner;
use super::{PipelineFile, summary, terminal};

const REPORT_VERSION: u32 = 1;
const REPORT_START: &[u8] = b"{\n  \"version\"";

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pipeline: PipelineFile,
    /// How many threads run the job [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    threads: Option<u16>,
    /// What the job may hold before groups and state spill to disk, such as 2GiB [default: half of the machine's memory]
    #[arg(long, value_name = "SIZE", value_parser = units::parse_size)]
    memory: Option<u64>,
    /// Write the summary as JSON, whether or not the job succeeds
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Take checkpoints in this folder, and go on from the one that is there
    #[arg(long, value_name = "DIR")]
    checkpoint_dir: Option<PathBuf>,
    /// The time between checkpoints, and between a stream's commits, such as 30s [default: 5s]
    #[arg(long, value_name = "TIME", value_parser = units::parse_duration)]
    checkpoint_interval: Option<Duration>,
    /// Let a stream lose the saved state of this transform, where that no longer fits the pipeline
    #[arg(long, value_name = "TRANSFORM", requires = "checkpoint_dir")]
    drop_state: Vec<String>,
    /// Serve Prometheus metrics at http://ADDR/metrics, such as 127.0.0.1:9464
    #[arg(long, value_name = "ADDR")]
    metrics: Option<SocketAddr>,
    /// The most rows in one call to a function [default: 4096]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    batch_rows: Option<u16>,
    #[command(flatten)]
    runner: Runner,
}

impl Run {
    pub fn execute(self, options: Options) -> Result<()> {
        allow_many_open_files();
        let background = Background::start()?;
        let job = self.pipeline.draft().and_then(|draft| draft.into_job(&self.options(options, &background)?));
        // An earlier run's report must not stand for this one. Any other file might be one of the job's.
        let is_replaceable =
            |path: &PathBuf| std::fs::read(path).ok().is_none_or(|old| old.is_empty() || old.starts_with(REPORT_START));
        let job = job.inspect_err(|error| {
            if self.report.iter().all(|path| !path.is_file() || is_replaceable(path)) {
                let _ = self.write_report(status(Some(error)), None, Some(error));
            }
        })?;
        for (flag, path) in [("--report", self.report.as_ref())].into_iter().chain(self.runner.logs()) {
            if let Some(path) = path.filter(|path| job.uses(path) || resolved(path) == resolved(&self.pipeline.file)) {
                return Err(Error::invalid(format!("`{flag}` would overwrite {}, which the job uses", path.display())));
            }
        }
        let watcher = job.watcher();
        if let Some(address) = self.metrics {
            background.serve_metrics(address, watcher.clone())?;
        }
        // A report that cannot be written should not be found out after hours of work.
        self.write_report("running", Some(&watcher.report()), None).map_err(Error::before_start)?;

        let result = with_progress(&watcher, || self.runner.run(job, &self.pipeline.file)).map(drop);
        let report = watcher.report();
        if report.is_detached {
            return self.write_report("running", Some(&report), None);
        }
        if !result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Invalid) {
            terminal::tell(&summary::table(&report, result.is_ok() && !report.is_stopped));
        }
        let status = if report.is_stopped && result.is_ok() { "stopped" } else { status(result.as_ref().err()) };
        let written = self.write_report(status, Some(&report), result.as_ref().err());
        result?;
        written?;
        explain_stop(&report)
    }

    fn write_report(&self, status: &str, report: Option<&Report>, error: Option<&Error>) -> Result<()> {
        let Some(path) = &self.report else { return Ok(()) };
        let error = error.map(|error| json!({"transform": error.transform(), "message": error.message()}));
        let mut document = json!({"version": REPORT_VERSION, "status": status, "error": error});
        if let Value::Object(document) = &mut document
            && let Value::Object(metrics) = json!(report)
        {
            document.extend(metrics);
        }
        let unwritable = |error| Error::unwritable(path, &error);
        if let Some(folder) = path.parent() {
            std::fs::create_dir_all(folder).map_err(unwritable)?;
        }
        std::fs::write(path, format!("{document:#}\n")).map_err(unwritable)
    }

    fn options(&self, base: Options, background: &Background) -> Result<Options> {
        let options = base.printer(terminal::print_rows).cancellation(background.stop_on_signal()?);
        let mut options = self.runner.prepare(options, self.checkpoint_dir.is_some())?;
        if let Some(folder) = &self.checkpoint_dir {
            options = options.checkpoint_folder(folder);
        }
        if let Some(interval) = self.checkpoint_interval {
            options = options.checkpoint_interval(interval);
        }
        for transform in &self.drop_state {
            options = options.drop_state(transform);
        }
        if let Some(threads) = self.threads {
            options = options.threads(threads.into());
        }
        if let Some(rows) = self.batch_rows {
            options = options.batch_rows(rows.into());
        }
        if let Some(bytes) = self.memory {
            options = options.memory(bytes);
        }
        Ok(options)
    }
}

/// Stopping is how a stream's run ends. A bounded job that is stopped has yet to give its output.
fn explain_stop(report: &Report) -> Result<()> {
    if !report.is_stopped {
        return Ok(());
    }
    let advice = "the same command goes on from there";
    match (&report.checkpoint, report.is_continuous) {
        (Some(checkpoint), true) => terminal::tell(&format!("It took checkpoint {}, and {advice}.", checkpoint.number)),
        (Some(checkpoint), false) => {
            return Err(Error::failed(format!("the job was stopped at checkpoint {}", checkpoint.number)).help(advice));
        }
        (None, _) => terminal::tell(
            "It was drained, so its open windows closed early. With `--checkpoint-dir`, the next run goes on with them.",
        ),
    }
    Ok(())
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
pub fn allow_many_open_files() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    // Where the system refuses, the old limit serves.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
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
                let report = watcher.figures();
                draw(bar.get_or_insert_with(|| new_bar(&report)), &report);
            }
            bar.inspect(ProgressBar::finish_and_clear);
        });
        let _done = done;
        work()
    })
}

fn new_bar(report: &Report) -> ProgressBar {
    let share = if report.is_continuous { "" } else { "[{bar:24}] {percent:>3}% " };
    let style = ProgressStyle::with_template(&format!("{{spinner}} {{elapsed:>4}} {share} {{wide_msg}}"));
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
    terminal::BARS.add(ProgressBar::no_length().with_style(style))
}

fn draw(bar: &ProgressBar, report: &Report) {
    let sources = report.transforms.iter().filter(|transform| transform.rows_in == 0);
    let rows = text::count(sources.map(|source| source.rows_out).sum(), "row");
    bar.set_length(report.bytes_total);
    bar.set_position(report.bytes_read);
    let watermark = report.transforms.iter().filter_map(|transform| transform.watermark).reduce(f64::min);
    let watermark =
        watermark.map_or(String::new(), |seconds| format!(", watermark {}", format_timestamp(seconds as i64 * SECOND)));
    bar.set_message(format!("{rows} read, {}{watermark}", text::count(summary::dead_letters(report), "dead letter")));
}
