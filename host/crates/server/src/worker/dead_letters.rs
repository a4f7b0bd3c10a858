//! A server keeps every job's dead letters, with sinks that it adds to the graph, and can run them again.

use cofferdam_data::base::{Error, Result, Span};
use cofferdam_engine::graph::{Graph, Input, Node, OutputName, Reference, Role, Transform};
use cofferdam_engine::tenancy::Tenancy;
use serde_json::{Value, json};

use super::protocol::Replay;
use crate::events::source::READ_FROM_HTTP;

/// What the names of the added transforms start with.
pub const ADDED: &str = "server:";

fn added(name: String, kind: &str, config: Value, source: Option<(usize, OutputName)>) -> Transform {
    let span = Span::default();
    let node = |value: Value| Node::from_json(&value, span);
    let sources = source.map(|(transform, output)| vec![Reference { transform, output, span }]);
    let inputs = sources.map(|sources| Input { name: "input".into(), role: Role::Main, sources }).into_iter().collect();
    Transform { name, kind: node(kind.into()), inputs, config: node(config), windowing: None, span }
}

/// An event cannot be taken back once it is acknowledged, so a malformed one would otherwise fail the job at each start.
pub fn catch_malformed_events(graph: &mut Graph) {
    for Transform { kind, config, .. } in &mut graph.transforms {
        if kind.spelling() == Some(READ_FROM_HTTP.name) && config.is_map() && config.get("error_handling").is_none() {
            *config = config.with("error_handling", Node::from_json(&json!({"output": "malformed"}), config.span));
        }
    }
}

pub fn add_sinks(graph: &mut Graph, job: &str) {
    let failing =
        graph.transforms.iter().enumerate().filter(|(_, transform)| transform.config.get("error_handling").is_some());
    let sinks = failing.map(|(index, Transform { name, .. })| {
        let config = json!({"path": format!("dead://{job}/{}", Tenancy::dead_letter_prefix(name))});
        added(format!("{ADDED}dead letters of {name}"), "WriteToJson", config, Some((index, OutputName::Errors)))
    });
    graph.transforms.extend(sinks.collect::<Vec<_>>());
}

/// Leaves the failed transform, on its dead letters, and what comes after it. Of the other transforms, only those stay
/// that feed a side input, or an input which would otherwise have nothing.
pub fn cut_for_replay(graph: &mut Graph, replay: &Replay, job: &str) -> Result<()> {
    let Replay { transform: name, element, .. } = replay;
    let failed = graph.transforms.iter().position(|transform| transform.name == *name);
    let failed = failed.ok_or_else(|| Error::invalid(format!("the pipeline has no transform `{name}`")))?;
    let main_inputs = |transform: &Transform| transform.inputs.iter().filter(|input| input.role == Role::Main).count();
    if main_inputs(&graph.transforms[failed]) != 1 {
        return Err(Error::invalid(format!(
            "`{name}` does not have one input, so its dead letters cannot be replayed"
        )));
    }
    let schema = json!({"element": element, "timestamp": "timestamp"});
    let path = format!("dead://{}/{}*", replay.job, Tenancy::dead_letter_prefix(name));
    let mut head = vec![
        added(format!("Dead letters of {name}"), "ReadFromJson", json!({"path": path, "schema": schema}), None),
        added(format!("{ADDED}rows"), "StripErrorMetadata", json!({}), Some((0, OutputName::Main))),
    ];
    if let Some(mut windows) = windows_before(graph, failed) {
        windows.inputs = added(String::new(), "", json!({}), Some((1, OutputName::Main))).inputs;
        head.push(Transform { name: format!("{ADDED}windows"), ..windows });
    }

    let shift = head.len();
    let old = std::mem::replace(&mut graph.transforms, head);
    let mut follows = vec![false; shift];
    for (index, mut transform) in old.into_iter().enumerate() {
        for source in transform.inputs.iter_mut().flat_map(|input| &mut input.sources) {
            source.transform += shift;
        }
        let is_flatten = transform.kind.spelling().is_some_and(|kind| kind.starts_with("Flatten"));
        let is_fed =
            |input: &Input| input.role == Role::Main && input.sources.iter().any(|source| follows[source.transform]);
        let is_after = transform.inputs.iter().any(is_fed);
        // Rows that took another way have been through already.
        transform.inputs.retain(|input| !(is_after && is_flatten) || is_fed(input));
        for input in transform.inputs.iter_mut().filter(|input| input.role == Role::Main) {
            if index == failed {
                input.sources =
                    vec![Reference { transform: shift - 1, output: OutputName::Main, span: Span::default() }];
            } else if is_fed(input) {
                input.sources.retain(|source| follows[source.transform]);
            }
        }
        keep_earlier_output(&mut transform, job)?;
        if is_after || index == failed {
            drop_threshold(&mut transform);
        }
        follows.push(is_after || index == failed);
        graph.transforms.push(transform);
    }
    let is_kept = graph.upstream((0..follows.len()).filter(|&index| follows[index]));
    *graph = graph.only(&is_kept);
    Ok(())
}

/// A share of the rows that had failed says nothing of the whole input.
fn drop_threshold(transform: &mut Transform) {
    if let Some(handling) = transform.config.get("error_handling").filter(|handling| handling.is_map()) {
        let handling = handling.without("threshold").without("threshold_windowing");
        transform.config = transform.config.with("error_handling", handling);
    }
}

/// A WindowInto for the windows that a transform's input has.
fn windows_before(graph: &Graph, mut index: usize) -> Option<Transform> {
    loop {
        index =
            graph.transforms[index].inputs.iter().find(|input| input.role == Role::Main)?.sources.first()?.transform;
        let transform = &graph.transforms[index];
        if transform.kind.spelling() == Some("WindowInto") {
            return Some(Transform { config: transform.config.without("error_handling"), ..transform.clone() });
        }
        if let Some(windowing) = &transform.windowing {
            let config = Node::from_json(&json!({}), windowing.span).with("windowing", windowing.clone());
            return Some(Transform { config, ..added(String::new(), "WindowInto", json!({}), None) });
        }
    }
}

/// A sink in a bucket or a table might replace what the first job wrote there.
fn keep_earlier_output(transform: &mut Transform, job: &str) -> Result<()> {
    if matches!(transform.kind.spelling(), Some("WriteToBigQuery" | "WriteToJdbc" | "WriteToMySql" | "WriteToPostgres"))
    {
        transform.config = transform.config.without("write_disposition");
    }
    let is_sink = transform.kind.spelling().is_some_and(|kind| kind.starts_with("WriteTo"));
    let Some(path) = transform.config.get("path").filter(|_| is_sink) else { return Ok(()) };
    let text = path.text().map_err(|_| path.error("a replay cannot write to a path that is a secret"))?;
    if let Some((folder, name)) = text.trim_end_matches('/').rsplit_once('/').filter(|_| text.contains("://")) {
        let path = Node::from_json(&format!("{folder}/replay-{job}/{name}").into(), path.span);
        transform.config = transform.config.with("path", path);
    }
    Ok(())
}
