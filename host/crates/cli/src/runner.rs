//! The flags of `run` that say where a job runs.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use cofferdam_data::base::{Error, Result};
use cofferdam_engine::engine::cluster::Threads;
use cofferdam_engine::engine::cluster::dataflow::StandIn;
use cofferdam_engine::engine::{Job, Options, Report};

#[derive(Args)]
#[command(next_help_heading = "Clusters")]
pub struct Runner {
    /// Where the job runs
    #[arg(long, value_enum, default_value_t = Kind::Local)]
    runner: Kind,
    /// Spark's master, such as spark://HOST:7077 or yarn; or Flink's JobManager, such as http://HOST:8081 or local
    #[arg(long, value_name = "URL")]
    master: Option<String>,
    /// A folder or URL that all machines share, for rows between stages [default: beside the output]
    #[arg(long, value_name = "URL")]
    spark_staging: Option<String>,
    /// Keep Spark's own log in this file
    #[arg(long, value_name = "FILE")]
    spark_log: Option<PathBuf>,
    /// How many of Flink's slots the job takes, up to 128 [default: all that are free]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=128))]
    parallelism: Option<u8>,
    /// Leave a stream running on Flink, once it has started
    #[arg(long)]
    detach: bool,
    /// Start a stream from this savepoint of Flink's [default: the latest in --checkpoint-dir]
    #[arg(long, value_name = "PATH")]
    from_savepoint: Option<String>,
    /// A folder that all machines share, for what Flink's workers tell the command [default: --checkpoint-dir, or beside the output]
    #[arg(long, value_name = "DIR")]
    flink_staging: Option<PathBuf>,
    /// Keep the log of Flink's client, or of a local cluster, in this file
    #[arg(long, value_name = "FILE")]
    flink_log: Option<PathBuf>,
    /// Options for spark-submit, such as --conf spark.speculation=true; or Flink's settings, as -DKEY=VALUE
    #[arg(last = true, value_name = "CLUSTER_OPTIONS")]
    cluster_options: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    /// On this machine
    Local,
    /// On an Apache Spark cluster, where --threads (default 1) and --memory (default 1GiB) are each task's
    Spark,
    /// On an Apache Flink cluster, where they are each subtask's
    Flink,
    /// In waves of threads in this process, for the tests of what Spark runs
    #[value(hide = true)]
    Threads,
    /// As a dataflow of threads in this process, for the tests of what Flink runs
    #[value(hide = true)]
    StandIn,
}

impl Runner {
    pub fn prepare(&self, options: Options, takes_checkpoints: bool) -> Result<Options> {
        self.check_flags()?;
        match self.runner {
            Kind::Local => Ok(options),
            Kind::Spark if takes_checkpoints => Err(Error::invalid("a job on Spark takes no checkpoints")
                .help("leave out `--checkpoint-dir`; Spark runs a task again if it is lost")),
            Kind::Spark | Kind::Threads => Ok(options.for_cluster()),
            Kind::Flink if self.master.is_none() => Err(Error::invalid("`--runner flink` needs a `--master`").help(
                "give the JobManager's address, such as http://HOST:8081, or `local` for a cluster on this machine",
            )),
            Kind::Flink | Kind::StandIn => Ok(options.for_dataflow()),
        }
    }

    fn check_flags(&self) -> Result<()> {
        let spark = (&[Kind::Spark][..], "Spark", "`--runner spark`");
        let flink = (&[Kind::Flink][..], "Flink", "`--runner flink`");
        let both = (&[Kind::Spark, Kind::Flink][..], "a cluster", "`--runner spark` or `--runner flink`");
        let flags = [
            ("`--master`", self.master.is_some(), both),
            ("`--spark-staging`", self.spark_staging.is_some(), spark),
            ("`--spark-log`", self.spark_log.is_some(), spark),
            ("`--parallelism`", self.parallelism.is_some(), flink),
            ("`--detach`", self.detach, flink),
            ("`--from-savepoint`", self.from_savepoint.is_some(), flink),
            ("`--flink-staging`", self.flink_staging.is_some(), flink),
            ("`--flink-log`", self.flink_log.is_some(), flink),
            ("what follows `--`", !self.cluster_options.is_empty(), both),
        ];
        for (flag, is_given, (runners, name, needed)) in flags {
            if is_given && !runners.contains(&self.runner) {
                let advice = if self.runner == Kind::Local { format!("add {needed}") } else { "leave it out".into() };
                return Err(Error::invalid(format!("{flag} is for {name}")).help(advice));
            }
        }
        Ok(())
    }

    /// The files that it writes besides the job's, each with its flag.
    pub fn logs(&self) -> [(&str, Option<&PathBuf>); 2] {
        [("--spark-log", self.spark_log.as_ref()), ("--flink-log", self.flink_log.as_ref())]
    }

    /// `file` is the pipeline's.
    pub fn run(&self, job: Job, file: &Path) -> Result<Report> {
        let of_workers = |job: &Job| Ok::<_, Error>(super::base_options()?.registry(job.registry()));
        match self.runner {
            Kind::Local => job.run(),
            Kind::Spark => self.run_on_spark(job),
            Kind::Flink => self.run_on_flink(job, file),
            Kind::Threads => {
                let options = of_workers(&job)?;
                job.run_on(|job_bundle| Threads::start(&job_bundle, &options, Threads::TINY))
            }
            Kind::StandIn => {
                let options = of_workers(&job)?.logger(|_| ()).printer(super::terminal::print_rows);
                job.run_as_dataflow(|job_bundle| StandIn::start(job_bundle, options))
            }
        }
    }

    #[cfg(not(feature = "spark"))]
    fn run_on_spark(&self, _: Job) -> Result<Report> {
        Err(Error::invalid("this build of Cofferdam cannot run on Spark")
            .help("build it with the Cargo feature `spark`"))
    }

    #[cfg(feature = "spark")]
    fn run_on_spark(&self, job: Job) -> Result<Report> {
        let settings = cofferdam_spark::Settings {
            master: self.master.clone(),
            staging: self.spark_staging.clone(),
            log: self.spark_log.clone(),
            arguments: self.cluster_options.clone(),
        };
        job.run_on(|job_bundle| cofferdam_spark::Spark::start(&settings, job_bundle, super::terminal::print_rows))
    }

    #[cfg(not(feature = "flink"))]
    fn run_on_flink(&self, _: Job, _: &Path) -> Result<Report> {
        Err(Error::invalid("this build of Cofferdam cannot run on Flink")
            .help("build it with the Cargo feature `flink`"))
    }

    #[cfg(feature = "flink")]
    fn run_on_flink(&self, job: Job, file: &Path) -> Result<Report> {
        let settings = cofferdam_flink::Settings {
            name: format!("Cofferdam: {}", file.display()),
            master: self.master.clone().unwrap_or_default(),
            parallelism: self.parallelism.map(usize::from),
            detaches: self.detach,
            savepoint: self.from_savepoint.clone(),
            staging: self.flink_staging.clone(),
            log: self.flink_log.clone(),
            arguments: self.cluster_options.clone(),
        };
        job.run_as_dataflow(|job_bundle| {
            cofferdam_flink::Flink::start(settings, job_bundle, super::terminal::print_rows)
        })
    }
}
