//! Spark as a cluster's [`Executors`].
//!
//! [`submit`] starts `cofferdam_driver.py`, which connects to a socket of ours and answers each request with a line of JSON. On an
//! executor, that same script feeds each task to a [`worker`] process.

#![allow(missing_docs)]

mod submit;
pub mod worker;

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cofferdam_data::base::{Error, Result};
use cofferdam_data::log::LogLevel;
use cofferdam_engine::context::JobContext;
use cofferdam_engine::engine::cluster::{Capacity, Executors, JobBundle, Opening, Packed, TaskResult, Wave};
use cofferdam_files::Staging;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use self::submit::{Submission, find_spark};

/// How often a wait looks whether the job has been cancelled.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Writes to stdout what the tasks have written to theirs.
pub type Print = fn(&[u8]) -> Result<()>;

pub struct Settings {
    pub master: Option<String>,
    pub staging: Option<String>,
    pub log: Option<PathBuf>,
    /// For `spark-submit`.
    pub arguments: Vec<String>,
}

/// The fields are dropped in order, so the driver has ended before its files go.
pub struct Spark {
    socket: BufReader<UnixStream>,
    submission: Submission,
    _packed: Packed,
    _staging: Option<Staging>,
    capacity: Capacity,
    job: Arc<JobContext>,
    print: Print,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Answer<T> {
    Done(T),
    /// More is to come. It is in Base64, as is a failure.
    Printed(String),
    /// An error of a worker's own.
    Failure(String),
    /// What Spark or the driver says has gone wrong, and what to do if that is known.
    Trouble(String, Option<String>),
}

/// The first request to the driver. Each later one is a [`Wave`].
#[derive(Serialize)]
struct Request<'a> {
    files: &'a [PathBuf],
    staging: String,
    order: &'a Opening,
}

#[derive(Deserialize)]
struct Started {
    application: String,
    page: Option<String>,
    capacity: Capacity,
}

impl Spark {
    pub fn start(settings: &Settings, job_bundle: JobBundle, print: Print) -> Result<Self> {
        let JobBundle { order, assets, output_folder, job, .. } = job_bundle;
        let program = find_spark(settings)?;
        let (staging, place) = match &settings.staging {
            Some(url) if url.contains("://") && !url.starts_with("file://") => {
                (None, format!("{}/{}", url.trim_end_matches('/'), order.job_id))
            }
            given => {
                let parent = given
                    .as_ref()
                    .map(|folder| PathBuf::from(folder.trim_start_matches("file://")))
                    .or(output_folder)
                    .unwrap_or_default();
                let parent = order.working_folder.join(parent);
                let staging =
                    Staging::shared(&parent, &order.job_id).map_err(|error| Error::unwritable(&parent, &error))?;
                let place = format!("file://{}", staging.path().display());
                (Some(staging), place)
            }
        };
        let threads = order.threads;
        let packed = Packed::new(order, &assets)?;
        let opening = serde_json::to_value(Request { files: &packed.files, staging: place, order: &packed.opening });
        let opening =
            opening.map_err(|_| Error::invalid("Spark needs the working and temporary folders' paths to be UTF-8"))?;
        let mut submission = Submission::start(&program, settings, &packed, threads)?;
        let socket = BufReader::new(submission.accept(&job)?);
        let capacity = Capacity::default();
        let mut spark = Self { socket, submission, _packed: packed, _staging: staging, capacity, job, print };
        let Started { application, page, capacity } = spark.ask(&opening)?;
        spark.capacity = capacity;
        let text =
            format!("running as {application}{}", page.map_or(String::new(), |page| format!(", shown at {page}")));
        spark.job.log("Spark", LogLevel::Info, &text);
        Ok(spark)
    }

    fn ask<T: DeserializeOwned>(&mut self, request: &impl Serialize) -> Result<T> {
        let mut line = serde_json::to_vec(request).map_err(Error::internal)?;
        line.push(b'\n');
        self.socket.get_mut().write_all(&line).map_err(|_| self.submission.ended())?;
        let decoded = |text: String| BASE64_STANDARD.decode(text).map_err(Error::internal);
        loop {
            match serde_json::from_slice(&self.next_line()?).map_err(Error::internal)? {
                Answer::Done(answer) => return Ok(answer),
                Answer::Printed(bytes) => (self.print)(&decoded(bytes)?)?,
                Answer::Failure(error) => return Err(Error::from_bytes(&decoded(error)?)),
                Answer::Trouble(cause, Some(advice)) => return Err(Error::failed(cause).help(advice)),
                Answer::Trouble(cause, None) => return Err(self.submission.failure(&cause)),
            }
        }
    }

    fn next_line(&mut self) -> Result<Vec<u8>> {
        let mut line = Vec::new();
        loop {
            match self.socket.read_until(b'\n', &mut line) {
                Ok(_) if line.ends_with(b"\n") => return Ok(line),
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                    self.submission.watch(&self.job)?;
                }
                _ => return Err(self.submission.ended()),
            }
        }
    }
}

impl Executors for Spark {
    fn capacity(&self) -> Capacity {
        self.capacity
    }

    fn run(&mut self, wave: &Wave) -> Result<Vec<TaskResult>> {
        let results: Vec<String> = self.ask(wave)?;
        results.iter().map(|result| serde_json::from_str(result).map_err(Error::internal)).collect()
    }
}

impl Drop for Spark {
    /// That tells the driver to cancel its tasks, tidy up and end.
    fn drop(&mut self) {
        let _ = self.socket.get_ref().shutdown(Shutdown::Both);
    }
}
