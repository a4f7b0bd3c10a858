//! Reports in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::{Report, TransformReport};
use crate::context::wall_time;

#[derive(Default)]
pub struct Metrics {
    /// Each one's help, and its lines.
    families: BTreeMap<&'static str, (&'static str, String)>,
}

impl Metrics {
    pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

    /// A counter's name ends in `_total`.
    pub fn add(&mut self, name: &'static str, help: &'static str, labels: &[(&str, &str)], value: f64) {
        let escape = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
        let labels: Vec<_> = labels.iter().map(|(name, value)| format!("{name}=\"{}\"", escape(value))).collect();
        let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        let _ =
            writeln!(self.families.entry(name).or_insert((help, String::new())).1, "cofferdam_{name}{labels} {value}");
    }

    /// `job` tells it from other jobs.
    pub fn add_report(&mut self, job: &[(&str, &str)], report: &Report) {
        if let Some(checkpoint) = &report.checkpoint {
            self.add("checkpoints_total", "Checkpoints taken by all runs of the job.", job, checkpoint.number as f64);
            self.add("checkpoint_age_seconds", "Time since the last checkpoint.", job, checkpoint.age_seconds);
            self.add("checkpoint_duration_seconds", "Time that the last checkpoint took.", job, checkpoint.seconds);
            self.add("checkpoint_pause_seconds", "Time for which it kept rows waiting.", job, checkpoint.pause_seconds);
            self.add(
                "checkpoint_written_bytes",
                "What the last checkpoint wrote.",
                job,
                checkpoint.bytes_written as f64,
            );
            self.add("checkpoint_bytes", "What a restart would read.", job, checkpoint.bytes as f64);
        }
        for transform in &report.transforms {
            self.add_transform(&[job, &[("transform", &transform.name)]].concat(), transform);
        }
    }

    fn add_transform(&mut self, labels: &[(&str, &str)], transform: &TransformReport) {
        let with = |name, value| [labels, &[(name, value)]].concat();
        self.add("rows_in_total", "Rows that a transform was given.", labels, transform.rows_in as f64);
        self.add(
            "rows_out_total",
            "Rows that a transform gave, without dead letters.",
            labels,
            transform.rows_out as f64,
        );
        self.add("transform_seconds_total", "Time that threads spent in a transform.", labels, transform.seconds);
        self.add("restarts_total", "Instances lost to a trap or a limit.", labels, transform.restarts as f64);
        self.add("outage", "1 while a connector cannot reach its system.", labels, transform.outage.is_some().into());
        self.add(
            "degraded",
            "1 while most rows fail, or their failures cost much time.",
            labels,
            transform.degraded.is_some().into(),
        );
        self.add(
            "quarantined_rows",
            "Rows that wait for slow ones or for a service.",
            labels,
            transform.quarantined as f64,
        );
        for (kind, rows) in &transform.dead {
            self.add("dead_letters_total", "Rows that failed.", &with("kind", kind), *rows as f64);
        }
        let mut functions = BTreeMap::<&str, f64>::new();
        transform
            .functions
            .iter()
            .for_each(|function| *functions.entry(&function.name).or_default() += function.seconds);
        for (function, seconds) in functions {
            self.add("function_seconds_total", "Time in a function's calls.", &with("function", function), seconds);
        }
        for (partition, records) in &transform.lag {
            self.add(
                "consumer_lag",
                "Records, or files, that are yet to be read.",
                &with("partition", partition),
                *records as f64,
            );
        }
        for (name, count) in &transform.counters {
            self.add("counter", "What a transform or its functions have counted.", &with("name", name), *count as f64);
        }
        if let Some(watermark) = transform.watermark {
            self.add("watermark_seconds", "A transform's watermark, since the epoch.", labels, watermark);
            self.add(
                "watermark_lag_seconds",
                "How far it is behind the clock.",
                labels,
                wall_time() as f64 / 1e6 - watermark,
            );
        }
    }

    pub fn into_text(self) -> String {
        let family = |(name, (help, lines)): (&str, _)| {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            format!("# HELP cofferdam_{name} {help}\n# TYPE cofferdam_{name} {kind}\n{lines}")
        };
        self.families.into_iter().map(family).collect()
    }
}

impl Report {
    /// The figures in Prometheus's text format.
    pub fn to_prometheus(&self) -> String {
        let mut metrics = Metrics::default();
        metrics.add_report(&[], self);
        metrics.into_text()
    }
}
