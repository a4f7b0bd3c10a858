//! The process that runs a job's tasks for one of Spark's Python workers. Its stdin is a socket, which carries the frames
//! of the engine's cluster protocol both ways.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use cofferdam_data::base::{Error, Result};
use cofferdam_engine::engine::Options;
use cofferdam_engine::engine::cluster::{self, Pipes};
use rustix::process::{Signal, set_parent_process_death_signal};

pub const COMMAND: &str = "work-for-spark";

pub fn serve(options: Options) -> Result<()> {
    // Spark ends a task by killing its Python worker, which a function that spins would not notice.
    set_parent_process_death_signal(Some(Signal::KILL)).map_err(Error::internal)?;
    let socket = || io::stdin().as_fd().try_clone_to_owned().map(UnixStream::from).map_err(Error::internal);
    cluster::serve(options, Arc::new(Pipes::new(socket()?, socket()?)))
}
