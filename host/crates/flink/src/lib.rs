//! Runs Cofferdam's jobs on Apache Flink.
