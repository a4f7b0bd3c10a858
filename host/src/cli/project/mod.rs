//! `cofferdam new` and `cofferdam build`.

mod rust;
mod toolchain;

use std::fs;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use super::terminal;
use crate::base::units::format_size;
use crate::base::{Error, Result, text};
use crate::sandbox::Limits;

#[derive(Args)]
pub struct New {
    /// The folder to make
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The functions' language
    #[arg(long, value_enum, default_value = "rust")]
    lang: Language,
}

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    Rust,
}

impl New {
    pub fn execute(self) -> Result<()> {
        let shown = self.folder.display();
        if self.folder.is_file() || fs::read_dir(&self.folder).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(Error::invalid(format!("{shown} already exists and is not an empty folder")));
        }
        match self.lang {
            Language::Rust => rust::create(&self.folder, &project_name(&self.folder))?,
        }
        terminal::tell(&format!(
            "Made {shown}. Next:\n\n  cd {shown}\n  cofferdam build\n  cofferdam run pipeline.yaml"
        ));
        Ok(())
    }
}

/// The folder's name, as far as a package can be called that.
fn project_name(folder: &Path) -> String {
    let folder = fs::canonicalize(folder).unwrap_or_else(|_| folder.to_owned());
    let name = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let words: Vec<_> =
        name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty()).collect();
    match words.first() {
        Some(first) if first.starts_with(|c: char| c.is_ascii_alphabetic()) => words.join("-"),
        _ => [&["functions"], &words[..]].concat().join("-"),
    }
}

#[derive(Args)]
pub struct Build {
    /// The project
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// Where to put the component [default: DIR/<package>.wasm]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Build {
    pub fn execute(self) -> Result<()> {
        if !self.folder.join("Cargo.toml").is_file() {
            return Err(Error::invalid(format!(
                "{} is not a function project: it has no Cargo.toml",
                self.folder.display()
            ))
            .help("`cofferdam new DIR --lang rust` starts one"));
        }
        let (name, wasm) = rust::build(&self.folder)?;
        let output = self.output.unwrap_or_else(|| self.folder.join(format!("{name}.wasm")));
        write(&output, &wasm)?;

        // Loading it proves that it works, and leaves it compiled for the first run.
        let options = super::base_options()?;
        let component = options.loader(&options.context()).load(&output, false, &Limits::default(), |_| Ok(()))?;
        let functions = text::count(component.descriptor.functions.len() as u64, "function");
        terminal::tell(&format!("Built {}: {functions}, {}", output.display(), format_size(wasm.len() as u64)));
        Ok(())
    }
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder.and_then(|()| fs::write(path, bytes)).map_err(|error| Error::unwritable(path, &error))
}
