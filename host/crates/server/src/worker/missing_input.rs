//! Tells a pipeline that only lacks its input from one that has a mistake. A schedule may be made before its files are.

use cofferdam_data::base::Error;
use cofferdam_engine::graph::Graph;

use crate::model::Fault;

/// The refusal of a pipeline that could not be bound, with the reason [`Fault::NO_INPUT`] if a reader found no file.
pub fn fault_of(error: &Error, graph: &Graph) -> Fault {
    let mut readers = Vec::new();
    for transform in &graph.transforms {
        if transform.kind.spelling().is_some_and(|kind| kind.starts_with("ReadFrom")) {
            readers.push(transform.name.as_str());
        }
    }
    let message = error.message();
    let has_no_file = message.contains("no file matches ")
        || message.ends_with(" has no file to read")
        || message.ends_with(": No such file or directory");
    let is_readers = error.transform().is_some_and(|name| readers.contains(&name)) && error.count() <= readers.len();
    let reason = (has_no_file && is_readers).then(|| Fault::NO_INPUT.into());
    Fault { reason, ..Fault::of("invalid_pipeline", error) }
}
