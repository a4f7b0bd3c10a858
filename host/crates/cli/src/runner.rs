//! The flags of `run` that say where a job runs.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use cofferdam_data::base::{Error, Result};
use cofferdam_engine::engine::cluster::Threads;
use cofferdam_engine::engine::{Job, Options, Report};

#[derive(Args)]
#[command(next_help_heading = "Spark")]
pub struct Runner {
    /// Where the job runs
    #[arg(long, value_enum, default_value_t = Kind::Local)]
    runner: Kind,
    /// Spark's master, such as spark://HOST:7077 or yarn [default: as Spark is configured]
    #[arg(long, value_name = "URL")]
    master: Option<String>,
    /// A folder or URL that all machines share, for rows between stages [default: beside the output]
    #[arg(long, value_name = "URL")]
    spark_staging: Option<String>,
    /// Keep Spark's own log in this file
    #[arg(long, value_name = "FILE")]
    spark_log: Option<PathBuf>,
    /// Options for spark-submit, such as --conf spark.speculation=true
    #[arg(last = true, value_name = "SPARK_OPTIONS")]
    spark_options: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    /// On this machine
    Local,
    /// On an Apache Spark cluster, where --threads (default 1) and --memory (default 1GiB) are each task's
    Spark,
    /// On a cluster of threads in this process, for the tests of the cluster code
    #[value(hide = true)]
    Threads,
}

impl Runner {
    pub fn prepare(&self, options: Options, takes_checkpoints: bool) -> Result<Options> {
        let given = [
            ("`--master`", self.master.is_some()),
            ("`--spark-staging`", self.spark_staging.is_some()),
            ("`--spark-log`", self.spark_log.is_some()),
            ("what follows `--`", !self.spark_options.is_empty()),
        ];
        match (self.runner, given.iter().find(|(_, is_given)| *is_given)) {
            (Kind::Local, None) => Ok(options),
            (Kind::Local, Some((flag, _))) => {
                Err(Error::invalid(format!("{flag} is for Spark")).help("add `--runner spark`"))
            }
            (Kind::Spark, _) if takes_checkpoints => Err(Error::invalid("a job on Spark takes no checkpoints")
                .help("leave out `--checkpoint-dir`; Spark runs a task again if it is lost")),
            (Kind::Spark | Kind::Threads, _) => Ok(options.for_cluster()),
        }
    }

    /// The file that it writes besides the job's.
    pub fn log(&self) -> Option<&PathBuf> {
        self.spark_log.as_ref()
    }

    pub fn run(&self, job: Job) -> Result<Report> {
        if self.runner == Kind::Local {
            return job.run();
        }
        if self.runner == Kind::Threads {
            let options = super::base_options()?.registry(job.registry());
            return job.run_on(|job_bundle| Threads::start(&job_bundle, &options, Threads::TINY));
        }
        self.run_on_spark(job)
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
            arguments: self.spark_options.clone(),
        };
        job.run_on(|job_bundle| cofferdam_spark::Spark::start(&settings, job_bundle, super::terminal::print_rows))
    }
}
