//! The engine checks a graph of transforms, makes a plan of it, and runs that on threads or directs a cluster that does.
//! It has the core transforms. Connectors come through the [`Registry`](registry::Registry).
//!
//! # The life of a job
//!
//! 1. `cofferdam-yaml` renders a file's Jinja and reads it into a [`Graph`](graph::Graph). Each setting is a
//!    [`Node`](graph::Node) that keeps its place in the file, so an error can point at it.
//! 2. [`Job::new`](engine::Job::new) *binds* the graph. Each transform's bind function gets a
//!    [`Binder`](transforms::Binder), checks its settings against its input, and adds steps to the
//!    [`Plan`](operator::Plan). A reader samples its files for their types, and a function is compiled and asked what it
//!    takes and gives.
//! 3. [`Job::run`](engine::Job::run) cuts the plan into stages at its shuffles, and gives each thread its own copy of every
//!    [`Operator`](operator::Operator). It works in *rounds*: each [`Source`](operator::Source) reads a bounded amount, and then
//!    each stage runs on all threads. Within a stage, a batch of Arrow columns passes from step to step by plain calls.
//! 4. A step that calls a function hands its batch to `cofferdam-sandbox`. A row that fails alone there becomes a dead
//!    letter, through the transform's [`Catcher`](transforms::errors::Catcher).
//!    A slow one goes to [`quarantine`], while the others go on. So does a row that waits for a service, in [`async_io`].
//! 5. Groupings keep their rows in [`state`], under one memory budget, and spill what does not fit.
//! 6. Between rounds, a checkpoint may save every position and all state. Each [`Sink`](operator::Sink) prepares its output
//!    before that, and commits it after. A bounded job commits once, when its input has ended and its windows have closed.
//! 7. A [`Report`](engine::Report) says what each transform did.

// The public API, with its documentation, is that of the crate `cofferdam`.
#![allow(missing_docs)]

pub mod async_io;
pub mod context;
pub mod engine;
pub mod functions;
pub mod graph;
pub mod health;
pub mod library;
pub mod monitor;
pub mod operator;
pub mod outage;
pub mod paths;
pub mod quarantine;
pub mod registry;
pub mod resolver;
pub mod schema;
pub mod splits;
pub mod state;
pub mod tenancy;
pub mod transforms;
