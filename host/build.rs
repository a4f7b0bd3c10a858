//! Lists the Rust SDK's files, so that the binary can carry them.
//!
//! `sdk/` links to them. Its manifests are renamed because `cargo package` drops any folder with a `Cargo.toml`.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=sdk");
    let mut files = Vec::new();
    collect(Path::new("sdk"), &mut files)?;
    files.sort();
    let entries = files.iter().map(|path| {
        let path = path.to_string_lossy();
        let name = path.trim_start_matches("sdk/").trim_end_matches(".carried");
        format!("({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {path:?}))),\n")
    });
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    fs::write(out.join("sdk_files.rs"), format!("&[\n{}]", entries.collect::<String>()))
}

fn collect(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        match entry?.path() {
            path if path.is_dir() => collect(&path, files)?,
            path => files.push(path),
        }
    }
    Ok(())
}
