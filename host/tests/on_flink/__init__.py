"""The runner for Apache Flink: on a local cluster, on a standalone one, and on the engine's stand-in for either."""
