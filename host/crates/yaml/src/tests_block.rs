//! Beam YAML's `tests`. Each test is a smaller graph: what its expectations need, with mocks in place.

use std::ops::Range;

use cofferdam_data::base::{Result, Span};
use cofferdam_engine::engine::Pipeline;
use cofferdam_engine::graph::{Content, Graph, Input, Node, OutputName, Reference, Role, Transform};

use super::names::{find, outputs};

pub(super) const KEYS: [&str; 6] =
    ["name", "mock_inputs", "mock_outputs", "expected_inputs", "expected_outputs", "allowed_sources"];

/// Each test's name and pipeline.
pub fn pipelines(pipeline: &Pipeline) -> Result<Vec<(String, Pipeline)>> {
    let graph = &pipeline.graph;
    let each = |(number, test): (usize, &Node)| {
        let name = test.get("name").map_or(Ok(format!("test {number}")), |name| name.text().map(str::to_owned))?;
        Ok((name, Pipeline { graph: cut(graph, test)?, ..Pipeline::default() }))
    };
    let tests = graph.tests.as_ref().map_or(Ok(&[][..]), Node::items);
    tests
        .and_then(|tests| (1..).zip(tests).map(each).collect::<Result<_>>())
        .map_err(|error| error.locate(&graph.files))
}

fn cut(original: &Graph, test: &Node) -> Result<Graph> {
    let settings = test.settings("a test", &KEYS)?;
    let listed = |key| {
        let specs = settings.read(key, Node::items)?.unwrap_or_default().iter().map(|spec| {
            let spec = spec.settings("an entry of a test", &["name", "elements"])?;
            Ok((spec.require("name")?, spec.require("elements")?))
        });
        specs.collect::<Result<Vec<_>>>()
    };
    let mut graph = Graph { is_fragment: true, ..original.clone() };
    let mut expectations = Vec::new();
    for (name, elements) in listed("expected_inputs")? {
        expectations.push((format!("input of {}", name.text()?), elements, None, name));
    }
    for (name, elements) in listed("expected_outputs")? {
        expectations.push((format!("output of {}", name.text()?), elements, Some(outputs(original, name)?), name));
    }
    if expectations.is_empty() {
        return Err(test.error("a test needs `expected_inputs` or `expected_outputs`"));
    }
    for (name, elements) in listed("mock_inputs")? {
        let mock = add(&mut graph, format!("mock input of {}", name.text()?), "Create", elements, vec![]);
        let parts = parts(original, name)?;
        inputs(&mut graph, parts.clone(), name)?;
        if parts.len() == 1
            && graph.transforms[parts.start].inputs.iter().filter(|input| input.role == Role::Main).count() > 1
        {
            return Err(name
                .error("this transform has several inputs")
                .help("mock each with `mock_outputs` on the transform that gives it"));
        }
        graph.transforms[parts.clone()]
            .iter_mut()
            .flat_map(|part| outside_inputs(part, &parts))
            .for_each(|input| input.sources = vec![mock.clone()]);
    }
    let mut checks = Vec::new();
    for (title, elements, outputs, name) in expectations {
        let sources = outputs.map_or_else(|| inputs(&mut graph, parts(original, name)?, name), Ok)?;
        checks.push(add(&mut graph, title, "AssertEqual", elements, sources).transform);
    }
    for (name, elements) in listed("mock_outputs")? {
        let mock = add(&mut graph, format!("mock output of {}", name.text()?), "Create", elements, vec![]);
        let replaced = outputs(original, name)?;
        let is_replaced = |source: &Reference| {
            replaced.iter().any(|old| (old.transform, &old.output) == (source.transform, &source.output))
        };
        for input in graph
            .transforms
            .iter_mut()
            .flat_map(|transform| &mut transform.inputs)
            .filter(|input| input.sources.iter().any(is_replaced))
        {
            input.sources.retain(|source| !is_replaced(source));
            input.sources.push(mock.clone());
        }
    }
    keep_needed(&mut graph, &checks);
    check_sources(&graph, settings.get("allowed_sources").map(Node::one_or_many).unwrap_or_default(), test)?;
    Ok(graph)
}

/// Adds a Create or an AssertEqual.
fn add(graph: &mut Graph, name: String, kind: &str, elements: &Node, sources: Vec<Reference>) -> Reference {
    let span: Span = elements.span;
    let text = |text: &str| Node::new(Content::Text(text.to_owned()), span);
    let inputs =
        Some(Input { name: "input".into(), role: Role::Main, sources }).filter(|input| !input.sources.is_empty());
    let config = Node::new(Content::Map(vec![(text("elements"), elements.clone())]), span);
    graph.transforms.push(Transform {
        name,
        kind: text(kind),
        inputs: inputs.into_iter().collect(),
        config,
        windowing: None,
        span,
    });
    Reference { transform: graph.transforms.len() - 1, output: OutputName::Main, span }
}

/// Where a transform, or all of a composite, lies in the graph.
fn parts(graph: &Graph, at: &Node) -> Result<Range<usize>> {
    let (name, _) = find(graph, at.text()?, at)?;
    let is_part =
        |part: &Transform| part.name.strip_prefix(&name).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    Ok(graph.transforms.iter().position(is_part).unwrap_or(0)
        ..graph.transforms.iter().rposition(is_part).map_or(0, |last| last + 1))
}

fn outside_inputs<'a>(part: &'a mut Transform, parts: &Range<usize>) -> impl Iterator<Item = &'a mut Input> {
    let is_outside = |input: &Input| {
        input.role == Role::Main && input.sources.iter().all(|source| !parts.contains(&source.transform))
    };
    part.inputs.iter_mut().filter(move |input| is_outside(input))
}

fn inputs(graph: &mut Graph, parts: Range<usize>, at: &Node) -> Result<Vec<Reference>> {
    let mut readers = graph.transforms[parts.clone()]
        .iter_mut()
        .map(|part| outside_inputs(part, &parts).flat_map(|input| input.sources.clone()).collect::<Vec<_>>());
    readers.find(|sources| !sources.is_empty()).ok_or_else(|| at.error("this transform has no input"))
}

/// Leaves only what `checks` read, each transform after its inputs.
fn keep_needed(graph: &mut Graph, checks: &[usize]) {
    fn visit(index: usize, all: &[Transform], places: &mut [Option<usize>], kept: &mut Vec<Transform>) -> usize {
        if let Some(place) = places[index] {
            return place;
        }
        let mut transform = all[index].clone();
        for source in transform.inputs.iter_mut().flat_map(|input| &mut input.sources) {
            source.transform = visit(source.transform, all, places, kept);
        }
        kept.push(transform);
        *places[index].insert(kept.len() - 1)
    }
    let all = std::mem::take(&mut graph.transforms);
    let mut places = vec![None; all.len()];
    checks.iter().for_each(|&check| _ = visit(check, &all, &mut places, &mut graph.transforms));
}

/// A test must not read or write real data by accident.
fn check_sources(graph: &Graph, allowed: &[Node], test: &Node) -> Result<()> {
    let is_allowed = |kind: &str| {
        matches!(kind, "Create" | "Impulse") || allowed.iter().any(|allowed| allowed.spelling() == Some(kind))
    };
    for Transform { name, kind, inputs, .. } in &graph.transforms {
        let kind = kind.text()?;
        let reaches_outside = inputs.is_empty() || kind.starts_with("WriteTo") || kind == "CallHttp";
        if reaches_outside && ![kind, name].into_iter().any(is_allowed) {
            return Err(test
                .error(format!("this test would run `{name}`, which is not mocked"))
                .help(format!("give it `mock_outputs`, or list `{kind}` under `allowed_sources`")));
        }
    }
    Ok(())
}
