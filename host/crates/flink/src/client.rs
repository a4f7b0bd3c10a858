//! The shim's `Client`, which is a JVM that the command starts. It answers each request, a line of JSON, with another.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use cofferdam_data::base::{Error, Result, text};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use crate::class_archive::ClassArchive;
use crate::installation::{Installation, QUICK_START};

/// How long the JVM has to end, which for a local cluster means to stop that.
const GRACE: Duration = Duration::from_secs(20);
const LAST_LINES: usize = 6;
/// Log4j's own core is slow to start, and this prints errors just as well.
const SIMPLE_LOG: &str = "-Dlog4j2.loggerContextFactory=org.apache.logging.log4j.simple.SimpleLoggerContextFactory";

pub struct Client {
    child: Child,
    answers: BufReader<ChildStdout>,
    log: PathBuf,
    archive: Option<ClassArchive>,
    has_submitted: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Answer<T> {
    Done(T),
    Trouble(String),
}

impl Client {
    /// Flink logs only its errors to `log`, unless that `is_kept`.
    pub fn start(
        installation: &Installation,
        shim: &Path,
        scratch: &Path,
        log: PathBuf,
        is_kept: bool,
        archive: Option<ClassArchive>,
    ) -> Result<Self> {
        let file = File::create(&log).map_err(|error| Error::unwritable(&log, &error))?;
        let mut command = Command::new(&installation.java);
        command
            .args(QUICK_START)
            .args(["java.util", "java.lang"].map(|own| format!("--add-opens=java.base/{own}=ALL-UNNAMED")));
        command.arg(format!("-Djava.io.tmpdir={}", scratch.display()));
        command.arg(if is_kept { "-Dorg.apache.logging.log4j.level=INFO" } else { SIMPLE_LOG });
        command.args(archive.as_ref().map(ClassArchive::option));
        command.arg("-cp").arg(installation.class_path(Some(shim))).arg("cofferdam.flink.Client");
        // In a group of its own it gets no Ctrl-C, and so lives to stop the job.
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(file).process_group(0).spawn();
        let mut child = child.map_err(|error| {
            Error::invalid(format!("cannot run {}: {}", installation.java.display(), text::io_cause(&error)))
        })?;
        let answers = BufReader::new(child.stdout.take().ok_or_else(|| Error::internal("a child has no stdout"))?);
        Ok(Self { child, answers, log, archive, has_submitted: false })
    }

    pub fn submit(&mut self, plan: &Json) -> Result<Result<Json, String>> {
        self.has_submitted = true;
        self.ask(&json!({"request": "submit", "plan": plan}))
    }

    /// The inner error is what Flink says has gone wrong.
    pub fn ask<T: DeserializeOwned>(&mut self, request: &Json) -> Result<Result<T, String>> {
        let mut line = String::new();
        let is_sent =
            self.child.stdin.as_mut().is_some_and(|stdin| stdin.write_all(format!("{request}\n").as_bytes()).is_ok());
        // The JVM itself may print a warning.
        while !line.starts_with('{') {
            line.clear();
            if !is_sent || !matches!(self.answers.read_line(&mut line), Ok(1..)) {
                return Err(self.ended());
            }
        }
        Ok(match serde_json::from_str(&line).map_err(Error::internal)? {
            Answer::Done(answer) => Ok(answer),
            Answer::Trouble(cause) => Err(text::shorten(&cause, 1000).into_owned()),
        })
    }

    fn ended(&self) -> Error {
        let log = std::fs::read(&self.log).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<_> =
            log.lines().filter(|line| !line.starts_with('\t')).map(|line| text::shorten(line, 300)).collect();
        Error::failed("Flink's client has ended")
            .note("its log", lines[lines.len().saturating_sub(LAST_LINES)..].join("\n"))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        let started = Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) && started.elapsed() < GRACE {
            std::thread::sleep(Duration::from_millis(10));
        }
        let _ = self.child.kill();
        // One that has run no job has loaded too few classes to be worth an archive.
        if self.child.wait().is_ok_and(|status| status.success()) && self.has_submitted {
            self.archive.take().and_then(ClassArchive::make);
        }
    }
}
