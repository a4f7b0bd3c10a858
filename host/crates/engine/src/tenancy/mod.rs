//! What a job may name when it runs on a server, for one tenant among others.
//!
//! Such a job runs in its tenant's folder, and every path here is relative to that. So no message shows where it is.

mod connection;
mod counts;
mod source;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

pub use self::connection::{Connection, System, covers, is_in_web_folder};
pub use self::counts::{Counts, EarlierCounts};
pub use self::source::SourceLanguage;
use cofferdam_data::base::{Error, Result, sync, text};
use cofferdam_data::row::key;

use crate::graph::Node;

pub struct Tenancy {
    pub tenant: String,
    pub job: String,
    /// The version to take of a function, whatever the pipeline says.
    pub functions: BTreeMap<String, u64>,
    /// The folder in which the job's components, scripts and templates are kept as they were when it was checked.
    pub pins: Option<PathBuf>,
    /// In a check, what to take from an earlier version of the job, and not from the tenant's files and functions.
    pub held: HeldPins,
    pub connections: Vec<Connection>,
    /// The highest `limits` that it may have.
    pub ceiling: Node,
    pub used: Mutex<Used>,
    pub earlier: Mutex<EarlierCounts>,
    /// The server takes these as they come, and may delete the files.
    pub read_files: Mutex<Vec<ReadFile>>,
}

/// One version of a watched file, all of whose rows are in a checkpoint.
#[derive(Serialize, Deserialize)]
pub struct ReadFile {
    pub transform: String,
    pub path: String,
    /// In microseconds since the epoch.
    pub modified: u64,
}

/// The code that a rollback has brought back, which later versions of the job keep.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct HeldPins {
    pub folder: PathBuf,
    /// The file that each pin in `folder` was made from, by the name of the pin.
    pub assets: BTreeMap<String, PathBuf>,
}

impl HeldPins {
    /// Lets go of a function, since another version of it has been asked for.
    pub fn release(&mut self, function: &str) {
        let folder = Path::new(Tenancy::FUNCTIONS).join(function);
        self.assets.retain(|_, file| !file.starts_with(&folder));
    }
}

/// What a pipeline has named.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Used {
    /// Each file to pin, by the name of its pin.
    pub assets: BTreeMap<String, PathBuf>,
    /// Each `ref` as `name@version`.
    pub functions: BTreeSet<String>,
    pub connections: BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
}

impl Tenancy {
    pub const FILES: &str = "files";
    pub const FUNCTIONS: &str = "functions";
    pub const JOBS: &str = "jobs";
    pub const OUTPUTS: &str = "out";
    pub const DEAD_LETTERS: &str = "dead";
    pub const EVENTS: &str = "events";

    /// The name of a tenant, a function or a connection.
    pub fn is_name(name: &str) -> bool {
        (1..=64).contains(&name.len())
            && name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-'))
    }

    /// What the names of a transform's files of dead letters start with.
    pub fn dead_letter_prefix(transform: &str) -> String {
        format!("{:016x}", key::hash(transform.as_bytes()))
    }

    /// A version with no `language` is a component.
    pub fn function_file(name: &str, version: u64, language: Option<SourceLanguage>) -> PathBuf {
        let extension = language.map_or("wasm", SourceLanguage::extension);
        Path::new(Self::FUNCTIONS).join(name).join(format!("{version}.{extension}"))
    }

    /// Whether `pin` can be the name of a pin, and so leads nowhere else.
    pub fn is_pin(pin: &str) -> bool {
        pin.splitn(2, '.').all(Self::is_name)
    }

    /// For a local path in a pipeline that is in `folder`: the folder that it cannot leave, and the path from there.
    pub fn locate(&self, folder: &Path, path: &str, access: Access) -> Result<(PathBuf, String)> {
        let of_job = |job: &str, part: &str| Path::new(Self::JOBS).join(job).join(part);
        let (root, start, rest) = match (path.split_once("://"), access) {
            (None, Access::Read) => {
                (Self::FILES.into(), folder.strip_prefix(Self::FILES).unwrap_or(Path::new("")), path)
            }
            (None, Access::Write) => (of_job(&self.job, Self::OUTPUTS), Path::new(""), path),
            (Some((scheme @ ("job" | "dead"), rest)), _) => {
                let (job, rest) = rest.split_once('/').unwrap_or((rest, ""));
                if !Self::is_name(job) || access == Access::Write && job != self.job {
                    return Err(Error::invalid(format!(
                        "`{scheme}://` takes the id of a job whose files are to be read"
                    )));
                }
                (of_job(job, if scheme == "job" { Self::OUTPUTS } else { Self::DEAD_LETTERS }), Path::new(""), rest)
            }
            (Some((scheme, _)), _) => return Err(Error::invalid(format!("`{scheme}://` cannot be used on a server"))),
        };
        let mut parts: Vec<&str> = start.iter().filter_map(|part| part.to_str()).collect();
        let stays_inside = !rest.starts_with('/')
            && rest.split('/').all(|part| match part {
                "" | "." => true,
                ".." => parts.pop().is_some(),
                name => {
                    parts.push(name);
                    true
                }
            });
        if !stays_inside {
            let place = if access == Access::Read { "the tenant's files" } else { "the job's outputs" };
            return Err(Error::invalid(format!("`{}` is outside {place}", text::shorten(path, 200)))
                .help("on a server, a path must be relative and stay within those"));
        }
        let inner = parts.join("/") + if rest.ends_with('/') && !parts.is_empty() { "/" } else { "" };
        // With its shard's number, an output must still have a path that the API takes.
        if access == Access::Write && (parts.len() > 30 || inner.len() > 900) {
            return Err(Error::invalid("on a server, a path to write may have up to 30 names and 900 bytes"));
        }
        refuse_links(&root, &root.join(&inner))?;
        Ok((root, inner))
    }

    /// A file that the job's code is made of.
    pub fn asset(&self, folder: &Path, path: &str) -> Result<PathBuf> {
        let (root, inner) = self.locate(folder, path, Access::Read)?;
        let file = root.join(inner);
        Ok(self.pinned(file.as_os_str().as_encoded_bytes()).unwrap_or_else(|pin| self.pin(pin, file)))
    }

    /// The component or the source that `name`, `name@latest` or `name@3` stands for.
    pub fn function(&self, reference: &str) -> Result<PathBuf> {
        let pin = match self.pinned(format!("ref {reference}").as_bytes()) {
            Ok(pinned) => {
                let sources = SourceLanguage::ALL.map(|language| pinned.with_extension(language.extension()));
                return Ok(sources.into_iter().find(|source| source.exists()).unwrap_or(pinned));
            }
            Err(pin) => pin,
        };
        let (name, wanted) = reference.split_once('@').unwrap_or((reference, "latest"));
        if let Some((pin, file)) = self.held.assets.iter().find(|(held, _)| held.starts_with(&pin)) {
            let version = file.file_stem().unwrap_or_default().display();
            sync::lock(&self.used).functions.insert(format!("{name}@{version}"));
            return Ok(self.pin(pin.clone(), file.clone()));
        }
        let names_in = |folder: PathBuf| {
            let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
            entries.filter_map(|entry| entry.file_name().into_string().ok())
        };
        let versions =
            Self::is_name(name).then(|| names_in(Path::new(Self::FUNCTIONS).join(name))).into_iter().flatten();
        let versions: BTreeMap<u64, Option<SourceLanguage>> = versions
            .filter_map(|file| Some((file.split_once('.')?.0.parse().ok()?, SourceLanguage::of_file(file.as_ref()))))
            .collect();
        let Some((&latest, _)) = versions.last_key_value() else {
            return Err(Error::invalid(format!("no function `{name}` has been uploaded"))
                .suggest(name, names_in(Self::FUNCTIONS.into())));
        };
        let version =
            self.functions.get(name).copied().or(if wanted == "latest" { Some(latest) } else { wanted.parse().ok() });
        let Some(version) = version.filter(|version| versions.contains_key(version)) else {
            let wanted = version.map_or(wanted.to_owned(), |version| version.to_string());
            return Err(
                Error::invalid(format!("`{name}` has no version `{wanted}`")).help(format!("its latest is {latest}"))
            );
        };
        sync::lock(&self.used).functions.insert(format!("{name}@{version}"));
        let language = versions[&version];
        let pin = language.map_or(pin.clone(), |language| format!("{pin}.{}", language.extension()));
        Ok(self.pin(pin, Self::function_file(name, version, language)))
    }

    /// The component that has `digest`. Unless the job has it already, `fetch` gives a file in the tenant's own cache.
    pub fn download(&self, digest: &str, fetch: impl FnOnce() -> Result<PathBuf>) -> Result<PathBuf> {
        let pin = match self.pinned(format!("download {digest}").as_bytes()) {
            Ok(pinned) => return Ok(pinned),
            Err(pin) => pin,
        };
        let file = self.held.assets.get(&pin).cloned().map_or_else(fetch, Ok)?;
        // A scratch file would be gone before the server could pin it.
        if file.is_absolute() {
            return Err(Error::failed("the server cannot keep the component, as the tenant's cache cannot be written"));
        }
        Ok(self.pin(pin, file))
    }

    /// The pinned file, or else the name for its pin.
    fn pinned(&self, what: &[u8]) -> Result<PathBuf, String> {
        let pin = format!("{:016x}", key::hash(what));
        self.pins.as_ref().map(|pins| pins.join(&pin)).ok_or(pin)
    }

    /// Notes that `file` is to be pinned, and returns where to read it.
    fn pin(&self, pin: String, file: PathBuf) -> PathBuf {
        let source = if self.held.assets.contains_key(&pin) { self.held.folder.join(&pin) } else { file.clone() };
        sync::lock(&self.used).assets.insert(pin, file);
        source
    }

    /// A job gets only the connections that its check has used, which cannot foresee the names in its rows.
    pub fn reserve_connections(&self, name: Option<&Node>, system: System) -> Result<()> {
        let wanted = self.connection_name(name)?;
        let fits = |each: &&Connection| each.system == system && wanted.is_none_or(|wanted| wanted == each.name);
        sync::lock(&self.used).connections.extend(self.connections.iter().filter(fits).map(|each| each.name.clone()));
        Ok(())
    }

    fn connection_name<'a>(&self, name: Option<&'a Node>) -> Result<Option<&'a str>> {
        let wanted = name.map(Node::text).transpose()?;
        let names = || self.connections.iter().map(|connection| &connection.name);
        match name.zip(wanted).filter(|(_, wanted)| names().all(|name| name != wanted)) {
            Some((node, name)) => Err(node.error(format!("there is no connection `{name}`")).suggest(name, names())),
            None => Ok(wanted),
        }
    }

    /// As [`find_connection`](Self::find_connection), for a connection that the job needs while it runs.
    pub fn connection(
        &self,
        name: Option<&Node>,
        what: &str,
        allows: impl Fn(&Connection) -> bool,
    ) -> Result<&Connection> {
        let connection = self.find_connection(name, what, allows)?;
        sync::lock(&self.used).connections.insert(connection.name.clone());
        Ok(connection)
    }

    /// The connection that `name` picks, or else the only one that `allows` the use of `what`.
    pub fn find_connection(
        &self,
        name: Option<&Node>,
        what: &str,
        allows: impl Fn(&Connection) -> bool,
    ) -> Result<&Connection> {
        let wanted = self.connection_name(name)?;
        let fits =
            |connection: &&Connection| wanted.is_none_or(|wanted| wanted == connection.name) && allows(connection);
        match Vec::from_iter(self.connections.iter().filter(fits))[..] {
            [] => Err(Error::invalid(match wanted {
                Some(name) => format!("the connection `{name}` does not allow {what}"),
                None => format!("no connection allows {what}"),
            })
            .help("the server's operator grants connections; `cofferdam connections` lists yours")),
            [only] => Ok(only),
            _ => Err(Error::invalid(format!("several connections allow {what}")).help("name one in `connection`")),
        }
    }
}

/// No tenant can make a link, so one that is there must not lead anywhere.
pub fn refuse_links(root: &Path, path: &Path) -> Result<()> {
    match path.ancestors().take_while(|part| part.starts_with(root)).find(|part| part.is_symlink()) {
        Some(link) => Err(Error::invalid(format!("{} is a link, which a server does not follow", link.display()))),
        None => Ok(()),
    }
}
