//! A transform's `dependencies`: the packages that its inline Python may import.

use std::sync::Arc;

use cofferdam_data::base::{Error, Result};
use cofferdam_sandbox::Component;
use cofferdam_toolchain::{Interpreter, Requirement};

use super::Language;
use crate::graph::Node;
use crate::transforms::Binder;

const KEY: &str = "dependencies";

pub fn read(config: &Node) -> Result<Vec<Requirement>> {
    let items = config.get(KEY).map(Node::one_or_many).unwrap_or_default();
    // Each of a query's functions may have a language of its own.
    let functions = config.get("functions").map(Node::entries).transpose()?.unwrap_or_default();
    let is_python =
        |owner: &Node| Language::of(owner).map(|language| language == Language::Inline(Interpreter::Python));
    if let Some(first) = items.first()
        && !is_python(config)?
        && !functions.iter().any(|(_, function)| is_python(function).unwrap_or(false))
    {
        return Err(first
            .error("only inline code in `language: python` can have `dependencies`")
            .help("a project that `cofferdam new DIR --lang LANG` starts has its language's own packages"));
    }
    items.iter().map(|item| item.text()?.parse().map_err(|error: Error| error.at(item.span))).collect()
}

/// The interpreter for the transform's code, with its dependencies in it.
pub fn interpreter(binder: &mut Binder<'_>, language: Interpreter, deterministic: bool) -> Result<Arc<Component>> {
    let wanted = read(binder.config)?;
    let loader = &mut binder.environment.loader;
    let transform = &binder.monitor.transform;
    match binder.config.get(KEY).filter(|_| !wanted.is_empty() && language == Interpreter::Python) {
        Some(node) => loader.interpreter_with(&wanted, deterministic, transform).map_err(|error| error.at(node.span)),
        None => loader.interpreter(language, deterministic, transform),
    }
}
