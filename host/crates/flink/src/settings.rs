//! What the user says of a job on Flink, and the Flink configuration that follows from it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cofferdam_data::base::{Error, Result};
use url::Url;

use crate::folder::{self, CHECKPOINTS, SAVEPOINTS, Snapshot, url_of};

pub type Configuration = BTreeMap<String, String>;

const REST_PORT: u16 = 8081;
const LOOPBACK: &str = "127.0.0.1";

pub struct Settings {
    /// For Flink to show.
    pub name: String,
    /// The JobManager's URL, or `local`.
    pub master: String,
    pub parallelism: Option<usize>,
    pub detaches: bool,
    pub savepoint: Option<String>,
    pub staging: Option<PathBuf>,
    pub log: Option<PathBuf>,
    /// Each is `-DKEY=VALUE`, as on Flink's own command line.
    pub arguments: Vec<String>,
}

fn configuration<const N: usize>(settings: [(&str, &str); N]) -> Configuration {
    settings.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

impl Settings {
    pub(crate) fn is_local(&self) -> bool {
        self.master == "local"
    }

    /// Refuses what does not suit the job.
    pub(crate) fn check(&self, is_continuous: bool, has_checkpoint_folder: bool) -> Result<()> {
        for (flag, is_given) in [("--detach", self.detaches), ("--from-savepoint", self.savepoint.is_some())] {
            if is_given && !is_continuous {
                return Err(Error::invalid(format!("`{flag}` is for a stream, and this job is bounded"))
                    .help("leave it out; the command itself commits a bounded job's output"));
            }
            if is_given && !has_checkpoint_folder {
                return Err(Error::invalid(format!("`{flag}` needs a `--checkpoint-dir`")));
            }
        }
        if self.detaches && self.is_local() {
            return Err(Error::invalid("a local cluster ends with the command, so a job on it cannot detach"));
        }
        self.of_cluster().and(self.savepoint_url()).map(drop)
    }

    pub(crate) fn savepoint_url(&self) -> Result<Option<String>> {
        let Some(given) = &self.savepoint else { return Ok(None) };
        let path = Path::new(given.strip_prefix("file:").unwrap_or(given));
        if path == Path::new(given) && given.contains("://") {
            return Ok(Some(given.clone()));
        }
        let path = path.canonicalize().ok().filter(|path| folder::number_of(path).is_some());
        let path = path
            .ok_or_else(|| Error::invalid(format!("{given} is not a savepoint's folder, which has a `_metadata`")))?;
        Ok(Some(url_of(&path)))
    }

    /// For the client, and for a local cluster.
    pub(crate) fn of_cluster(&self) -> Result<Configuration> {
        let mut own = if self.is_local() {
            let hosts = [
                "rest.address",
                "rest.bind-address",
                "jobmanager.bind-host",
                "taskmanager.bind-host",
                "taskmanager.host",
            ];
            let mut own = configuration(hosts.map(|key| (key, LOOPBACK)));
            own.extend(configuration([("rest.bind-port", "0"), ("taskmanager.memory.managed.size", "256m")]));
            own
        } else {
            self.of_remote_cluster()?
        };
        own.extend(self.given()?);
        Ok(own)
    }

    fn of_remote_cluster(&self) -> Result<Configuration> {
        let text = if self.master.contains("://") { self.master.clone() } else { format!("http://{}", self.master) };
        let url =
            Url::parse(&text).ok().filter(|url| ["http", "https"].contains(&url.scheme()) && url.username().is_empty());
        let (url, host) = url.as_ref().and_then(|url| Some((url, url.host_str()?))).ok_or_else(|| {
            Error::invalid("`--master` must be `local`, or a JobManager's address such as http://HOST:8081")
        })?;
        // A port that is the scheme's own is not kept in a URL.
        let spelled = url.port_or_known_default().filter(|port| text.contains(&format!("{host}:{port}")));
        let port = spelled.unwrap_or(if url.scheme() == "https" { 443 } else { REST_PORT });
        let mut own = configuration([
            ("rest.address", host.trim_matches(['[', ']'])),
            ("rest.port", &port.to_string()),
            ("rest.path", url.path().trim_end_matches('/')),
            ("rest.retry.max-attempts", "3"),
            ("rest.retry.delay", "1s"),
        ]);
        own.extend(
            configuration([("security.ssl.rest.enabled", "true")]).into_iter().filter(|_| url.scheme() == "https"),
        );
        Ok(own)
    }

    fn given(&self) -> Result<Configuration> {
        let setting = |argument: &String| {
            let (key, value) = argument
                .strip_prefix("-D")
                .and_then(|rest| rest.split_once('='))
                .ok_or_else(|| Error::invalid("what follows `--` must be Flink's settings, each as -DKEY=VALUE"))?;
            Ok((key.to_owned(), value.to_owned()))
        };
        self.arguments.iter().map(setting).collect()
    }

    /// A stream takes `checkpoints` at an interval into a folder. Results depend on the settings that come after the user's.
    pub(crate) fn of_job(
        &self,
        checkpoints: Option<(Duration, &Path)>,
        start: Option<&Snapshot>,
    ) -> Result<Configuration> {
        let mut own = match checkpoints {
            // Flink takes no shorter interval.
            Some((interval, _)) => configuration([
                ("execution.checkpointing.interval", &format!("{}ms", interval.as_millis().max(10))),
                ("execution.checkpointing.min-pause", &format!("{}ms", interval.as_millis() / 2)),
                // A barrier waits for a database's snapshot, or for an outage to end, and a restart would help neither.
                ("execution.checkpointing.timeout", "7d"),
            ]),
            // Flink would not restart it at all. It may also send tasks to a lost TaskManager a few times before it notices.
            None => configuration([
                ("restart-strategy.type", "fixed-delay"),
                ("restart-strategy.fixed-delay.attempts", "10"),
                ("restart-strategy.fixed-delay.delay", "5s"),
            ]),
        };
        own.extend(self.given()?);
        own.extend(configuration([
            ("execution.runtime-mode", "STREAMING"),
            ("execution.checkpointing.mode", "EXACTLY_ONCE"),
            ("execution.checkpointing.unaligned.enabled", "false"),
            ("execution.checkpointing.max-concurrent-checkpoints", "1"),
            ("execution.checkpointing.checkpoints-after-tasks-finish", "true"),
            ("pipeline.object-reuse", "true"),
        ]));
        match checkpoints {
            Some((_, folder)) => own.extend(configuration([
                ("execution.checkpointing.storage", "filesystem"),
                ("execution.checkpointing.dir", &url_of(&folder.join(CHECKPOINTS))),
                ("execution.checkpointing.create-subdir", "true"),
                ("execution.checkpointing.savepoint-dir", &url_of(&folder.join(SAVEPOINTS))),
                ("execution.checkpointing.externalized-checkpoint-retention", "RETAIN_ON_CANCELLATION"),
            ])),
            None => _ = own.remove("execution.checkpointing.interval"),
        }
        if let Some(Snapshot { path, is_checkpoint }) = start {
            let claim = if *is_checkpoint { "CLAIM" } else { "NO_CLAIM" };
            own.extend(configuration([
                ("execution.state-recovery.path", path),
                ("execution.state-recovery.claim-mode", claim),
            ]));
        }
        Ok(own)
    }
}
