//! Uploads the files that a pipeline names. They are laid out on the server as they are here, so its relative paths hold.
//! A file whose digest the server has already is not sent again.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::path::{Path, PathBuf};

use cofferdam_data::base::{Error, Result, text};
use cofferdam_engine::functions::Signer;
use cofferdam_engine::graph::{Content, Node};
use cofferdam_sandbox as sandbox;
use reqwest::Method;
use serde_json::{Value, json};

use super::client::Client;
use crate::{PipelineFile, logging, terminal};

/// Returns the keys of a request that give the pipeline. Its files go under `into`, or else under their own folder's name.
pub fn upload(client: &Client, file: &PipelineFile, into: Option<&str>) -> Result<Value> {
    let graph = file.load()?.graph;
    let folder = cofferdam_engine::paths::resolved(&graph.folder.join("."));
    let mut assets: Vec<_> = graph.files.iter().skip(1).map(|template| template.name.as_str()).collect();
    let mut keys = Vec::new();
    let mut patterns = Vec::new();
    let mut watched = Vec::new();
    for transform in &graph.transforms {
        let is_reader = transform.kind.spelling().is_some_and(|kind| kind.starts_with("ReadFrom"));
        let pattern = transform.config.get("path").and_then(Node::spelling).filter(|_| is_reader);
        patterns.extend(pattern);
        watched.extend(pattern.filter(|_| transform.config.get("watch").is_some()));
        for node in transform.windowing.iter().chain([&transform.config]) {
            find_assets(node, &mut assets, &mut keys);
        }
    }
    // A private key that was named by mistake must not leave this machine.
    for key in keys {
        let text = key.spelling().unwrap_or_default();
        let path = folder.join(text);
        let signer =
            if path.is_file() { Signer::read(text, &path) } else { Signer::new("the key in `signed_by`", text.into()) };
        signer.map_err(|error| error.at(key.span).locate(&graph.files))?;
        assets.push(text);
    }
    // What is not here may be on the server already, and if it is not, the server says so.
    let is_relative = |path: &&str| !path.contains("://") && !path.starts_with('/');
    patterns.retain(is_relative);
    let assets = assets.into_iter().filter(is_relative).map(|path| folder.join(path));
    let mut files: BTreeSet<_> = assets.filter(|path| path.is_file()).map(|path| without_dots(&path)).collect();

    for pattern in &patterns {
        files.extend(cofferdam_files::local_files(&folder, pattern)?.iter().map(|file| without_dots(file)));
    }

    let root = folder.ancestors().find(|root| files.iter().all(|file| file.starts_with(root))).unwrap_or(&folder);
    let own_name = root.file_name().and_then(|name| name.to_str()).unwrap_or("root");
    let prefix = Path::new(into.unwrap_or(own_name));
    let remote = |path: &Path| {
        prefix.join(path.strip_prefix(root).unwrap_or(path)).components().collect::<PathBuf>().display().to_string()
    };

    let stored = client.list((&["files"], &[("prefix", &format!("{}/", remote(root)))]))?;
    let mut stored: HashMap<_, _> =
        stored.iter().filter_map(|file| Some((file["path"].as_str()?, &file["sha256"]))).collect();

    for file in &files {
        let path = remote(file);
        let digest = File::open(file).and_then(sandbox::sha256).map_err(|error| Error::unreadable(file, &error))?;
        if stored.remove(&*path).is_some_and(|known| *known == digest) {
            continue;
        }
        terminal::tell(&format!("Uploading {}", text::printable(&path)));
        client.upload(Method::PUT, &["files", &path], file)?;
    }
    for matches in
        patterns.iter().map(|pattern| cofferdam_files::storage::matcher(&folder.join(pattern).to_string_lossy()))
    {
        for path in
            stored.keys().filter(|path| Path::new(path).strip_prefix(prefix).is_ok_and(|own| matches(&root.join(own))))
        {
            let path = text::printable(path);
            tracing::warn!(target: logging::NOTICE, "the job will also read {path}, which only the server has");
        }
    }
    for pattern in watched.into_iter().filter(is_relative) {
        let pattern = text::printable(&remote(&without_dots(&folder.join(pattern)))).to_string();
        terminal::tell(&format!("The job watches {pattern} on the server; `cofferdam files put` feeds it"));
    }
    let variables: serde_json::Map<_, _> =
        file.variables.iter().map(|(name, value)| (name.clone(), json!(value))).collect();
    Ok(json!({"pipeline": graph.files[0].text, "variables": variables, "folder": remote(&folder)}))
}

/// The components, scripts and granted files of the functions under a setting, and the entries of their `signed_by`.
fn find_assets<'a>(node: &'a Node, assets: &mut Vec<&'a str>, keys: &mut Vec<&'a Node>) {
    // A WASI command may have nothing but its `path`.
    let is_wasm = node.get("path").and_then(Node::spelling).is_some_and(|path| path.ends_with(".wasm"));
    let function_keys = ["name", "expression", "callable", "argv", "signed_by"];
    let is_function = is_wasm || function_keys.iter().any(|key| node.get(key).is_some());
    if is_function {
        let granted =
            node.get("files").and_then(|files| files.entries().ok()).unwrap_or_default().iter().map(|(_, path)| path);
        assets.extend(node.get("path").into_iter().chain(granted).filter_map(Node::spelling));
        keys.extend(node.get("signed_by").into_iter().flat_map(Node::one_or_many));
    }
    if let Content::Map(entries) = &node.content {
        // Rows and arguments are data, whatever their fields are called.
        let settings = entries.iter().filter(|(key, _)| !is_function || key.spelling() != Some("args"));
        for (_, value) in settings {
            find_assets(value, assets, keys);
        }
    }
}

/// As the server reads a path, which has no links.
fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            std::path::Component::ParentDir => _ = plain.pop(),
            _ => plain.push(part),
        }
    }
    plain
}
