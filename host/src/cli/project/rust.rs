//! Function projects in Rust.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde::Deserialize;

use super::toolchain::{self, TARGET};
use super::write;
use crate::base::{Error, Result};

/// Where a project keeps its copy of the SDK, so that it builds on any machine with plain `cargo`.
const SDK_FOLDER: &str = ".cofferdam/sdk";
const SDK: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sdk_files.rs"));
const TEMPLATE: [(&str, &str); 4] = [
    ("Cargo.toml", include_str!("../../../template/Cargo.toml.template")),
    ("src/lib.rs", include_str!("../../../template/lib.rs")),
    ("pipeline.yaml", include_str!("../../../template/pipeline.yaml")),
    (".gitignore", include_str!("../../../template/gitignore")),
];

pub fn create(folder: &Path, name: &str) -> Result<()> {
    for (path, text) in TEMPLATE {
        write(&folder.join(path), text.replace("@NAME@", name).replace("@SDK@", SDK_FOLDER).as_bytes())?;
    }
    unpack_sdk(folder)
}

fn unpack_sdk(project: &Path) -> Result<()> {
    SDK.iter().try_for_each(|(path, text)| write(&project.join(SDK_FOLDER).join(path), text.as_bytes()))
}

/// What cargo says of a file that it built.
#[derive(Deserialize)]
struct Artifact {
    package_id: String,
    filenames: Vec<PathBuf>,
}

/// Returns the package's name, and its component.
pub fn build(folder: &Path) -> Result<(String, Vec<u8>)> {
    let manifest = folder.join("Cargo.toml");
    let text = std::fs::read_to_string(&manifest).map_err(|error| Error::unreadable(&manifest, &error))?;
    if text.contains(SDK_FOLDER) && !folder.join(SDK_FOLDER).exists() {
        unpack_sdk(folder)?;
    }
    let mut cargo = toolchain::cargo(folder)?;
    cargo.args(["build", "--release", "--target", TARGET, "--message-format=json-render-diagnostics"]);
    let output =
        cargo.stderr(Stdio::inherit()).output().map_err(|error| Error::failed(format!("cannot run cargo: {error}")))?;
    if !output.status.success() {
        return Err(Error::failed("cargo could not build the project"));
    }
    let artifacts =
        output.stdout.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<Artifact>(line).ok());
    let mut modules = artifacts.filter_map(|Artifact { package_id, filenames }| {
        Some((
            package_id,
            filenames.into_iter().find(|file| file.extension().is_some_and(|extension| extension == "wasm"))?,
        ))
    });
    let (package, module) = modules.next_back().ok_or_else(|| {
        Error::invalid("the project builds no WebAssembly module")
            .help("add `[lib]` with `crate-type = [\"cdylib\"]` to Cargo.toml")
    })?;
    let module = std::fs::read(&module).map_err(|error| Error::unreadable(&module, &error))?;
    let component =
        wit_component::ComponentEncoder::default().validate(true).module(&module).and_then(|encoder| encoder.encode());
    let component = component.map_err(|error| {
        Error::failed(format!("the module cannot be made a component: {error:#}"))
            .help("list the functions in `cofferdam_sdk::export!`, and use no crate that needs a browser or an operating system")
    })?;
    Ok((package_name(&package).to_owned(), component))
}

/// An id is `path+file:///dir#name@1.0.0`, or `path+file:///name#1.0.0` when the folder has the package's name.
fn package_name(id: &str) -> &str {
    let (url, fragment) = id.rsplit_once('#').unwrap_or((id, ""));
    fragment.split_once('@').map_or_else(|| url.rsplit('/').next().unwrap_or(url), |(name, _)| name)
}
