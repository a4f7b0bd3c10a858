//! Finds `spark-submit`, and runs the driver script with it. Spark's own log goes to a file, which is read to explain a
//! failure or a long wait.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use cofferdam_data::base::cache::find_program;
use cofferdam_data::base::{Error, Result, text};
use cofferdam_data::log::LogLevel;
use cofferdam_engine::context::JobContext;
use cofferdam_engine::engine::cluster::Packed;
use rustix::process::{Pid, Signal, kill_process_group};

use super::{POLL_INTERVAL, Settings};

const DRIVER: &str = include_str!("cofferdam_driver.py");
/// How long the driver has to tidy up.
const GRACE: Duration = Duration::from_secs(30);
/// What Spark logs, at intervals, for as long as no executor comes.
const STARVATION: &str = "has not accepted any resources";

pub fn find_spark(settings: &Settings) -> Result<PathBuf> {
    let arguments = settings.arguments.join("=");
    if ["--deploy-mode=cluster", "deployMode=cluster"].iter().any(|mode| arguments.contains(mode)) {
        return Err(Error::invalid("Spark's driver must run on this machine").help("leave out the deploy mode"));
    }
    let spark = find_program("SPARK_HOME", "spark-submit").map_err(|error| {
        error.help("install Spark, as with `pip install pyspark pyarrow 'pandas<3'`, or set SPARK_HOME to its folder")
    })?;
    find_program("JAVA_HOME", "java")
        .map_err(|error| error.help("Spark needs Java 17 or later; install it, or set JAVA_HOME to its folder"))?;
    Ok(spark)
}

pub struct Submission {
    child: Child,
    listener: UnixListener,
    log: File,
    is_log_kept: bool,
    is_starving: bool,
    is_connected: bool,
}

impl Submission {
    pub fn start(program: &Path, settings: &Settings, packed: &Packed, threads: usize) -> Result<Self> {
        let driver = packed.folder.path().join("cofferdam_driver.py");
        std::fs::write(&driver, DRIVER).map_err(|error| Error::unwritable(&driver, &error))?;
        let socket = packed.folder.path().join("socket");
        let listener = UnixListener::bind(&socket).map_err(|error| Error::unwritable(&socket, &error))?;
        listener.set_nonblocking(true).map_err(|error| Error::unwritable(&socket, &error))?;
        let path = settings.log.clone().unwrap_or_else(|| packed.folder.path().join("log"));
        let unwritable = |error| Error::unwritable(&path, &error);
        let stderr = File::create(&path).map_err(unwritable)?;
        let stdout = stderr.try_clone().map_err(unwritable)?;
        let log = File::open(&path).map_err(unwritable)?;

        let mut command = Command::new(program);
        command.args(settings.master.iter().flat_map(|master| ["--master", master]));
        command.args([
            "--deploy-mode",
            "client",
            "--name",
            "Cofferdam",
            "--conf",
            &format!("spark.task.cpus={threads}"),
        ]);
        command.args(&settings.arguments).arg(driver).arg(&socket);
        // In a group of its own it gets no Ctrl-C, and so lives to tidy up.
        let child = command.stdin(Stdio::null()).stdout(stdout).stderr(stderr).process_group(0).spawn();
        let child = child
            .map_err(|error| Error::invalid(format!("cannot run {}: {}", program.display(), text::io_cause(&error))))?;
        Ok(Self { child, listener, log, is_log_kept: settings.log.is_some(), is_starving: false, is_connected: false })
    }

    /// Waits for the driver to connect.
    pub fn accept(&mut self, job: &JobContext) -> Result<UnixStream> {
        loop {
            if let Ok((socket, _)) = self.listener.accept() {
                self.is_connected = true;
                socket.set_nonblocking(false).map_err(Error::internal)?;
                socket.set_read_timeout(Some(POLL_INTERVAL)).map_err(Error::internal)?;
                return Ok(socket);
            }
            self.watch(job)?;
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    /// Fails if there is no more point in waiting.
    pub fn watch(&mut self, job: &JobContext) -> Result<()> {
        job.check_running()?;
        if self.has_ended() {
            return Err(self.ended());
        }
        let mut news = Vec::new();
        if !self.is_starving && self.log.read_to_end(&mut news).is_ok() {
            // The next look starts where this line does, in case it is not whole.
            let _ = self
                .log
                .seek(SeekFrom::Current(-(news.iter().rev().take_while(|&&byte| byte != b'\n').count() as i64)));
            self.is_starving = String::from_utf8_lossy(&news).contains(STARVATION);
            if self.is_starving {
                let text = "no executor has come yet; see that the cluster has free cores and memory, and can reach this machine";
                job.log("Spark", LogLevel::Warn, text);
            }
        }
        Ok(())
    }

    fn has_ended(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    fn wait(&mut self, most: Duration) {
        let started = Instant::now();
        while !self.has_ended() && started.elapsed() < most {
            std::thread::sleep(POLL_INTERVAL / 5);
        }
    }

    pub fn ended(&mut self) -> Error {
        // Its last words may be on their way.
        self.wait(Duration::from_secs(5));
        self.failure("its driver has ended")
    }

    pub fn failure(&self, cause: &str) -> Error {
        let mut error = Error::failed(format!("Spark failed: {}", text::shorten(cause, 1000)));
        if let Ok(lines) = self.last_lines()
            && !lines.is_empty()
        {
            error = error.note("its log", lines);
        }
        if self.is_log_kept { error } else { error.help("`--spark-log FILE` keeps the whole log") }
    }

    /// The last that tell of an error, or else the very last.
    fn last_lines(&self) -> io::Result<String> {
        const BYTES: u64 = 256 << 10;
        const LINES: usize = 6;
        let length = self.log.metadata()?.len();
        let mut end = vec![0; length.min(BYTES) as usize];
        self.log.read_exact_at(&mut end, length.saturating_sub(BYTES))?;
        let end = String::from_utf8_lossy(&end);
        let is_error = |line: &str| {
            !line.starts_with('\t') && ["Error", "ERROR", "Exception"].iter().any(|word| line.contains(word))
        };
        let has_errors = end.lines().any(is_error);
        let lines = end.lines().filter(|line| is_error(line) || !has_errors);
        let lines: Vec<_> = lines.map(|line| text::shorten(line, 300)).collect();
        Ok(lines[lines.len().saturating_sub(LINES)..].join("\n"))
    }
}

impl Drop for Submission {
    fn drop(&mut self) {
        self.wait(if self.is_connected { GRACE } else { Duration::ZERO });
        if !self.has_ended() {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
    }
}
