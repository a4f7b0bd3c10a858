//! The names of a sink's files, as Beam gives them: `PATH-START-END-SHARD-of-SHARDS`, then a suffix.
//! In a stream, the number of the commit stands before the shard's. In a partitioned table, `PATH/key=value/part` stands for
//! the path.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};

use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::time::{SECOND, format_timestamp, parse_timestamp};
use cofferdam_data::window::{Window, Windowing};
use cofferdam_engine::context::TextDigest;
use cofferdam_engine::graph::Settings;
use percent_encoding::percent_decode_str;

use crate::storage::partitions::folder_name;
use crate::storage::{Compression, Location, REQUESTS_AT_ONCE, resolved};

const MAX_SHARDS: u64 = 10_000;
/// What the names of the files in a partition start with.
const PART: &str = "part";

/// A window, and a shard's number in it.
pub type Shard = (Window, usize);

#[derive(Clone)]
pub struct Names {
    pub location: Location,
    pub shards: usize,
    /// Where they are only some of a cluster's: the number of the first, and how many there are in all.
    pub among: Option<(usize, usize)>,
    /// Whether the pipeline has asked for so many.
    pub has_fixed_shards: bool,
    /// The last part of the path.
    pub prefix: String,
    pub suffix: String,
    /// The windows that get files of their own: the global one, unless the sink has `windowed_writes`.
    pub windowing: Windowing,
    /// Whether files may be written beside earlier ones that have the same rows.
    pub allows_duplicates: bool,
    /// The fields that name a table's folders. If there are any, `location` ends in `/`, and each ending starts with those.
    pub partition_by: Vec<String>,
    resolved_folder: PathBuf,
}

impl Names {
    pub fn new(location: Location, settings: Settings<'_>, windowing: Windowing) -> Result<Self> {
        let prefix = match &location {
            Location::Local(_, path) | Location::Object(_, path) => path.rsplit('/').next().unwrap_or_default(),
            Location::Standard => "-",
        };
        if ["", ".", ".."].contains(&prefix) {
            return Err(settings.require("path")?.expected("a path that ends in a file's name"));
        }
        let prefix = prefix.to_owned();
        let resolved_folder = resolved(&Path::new(&location.name()).with_file_name("."));
        Ok(Self { prefix, resolved_folder, ..Self::read(location, settings, windowing)? })
    }

    /// Other tools find a table's files by their `extension`, so that is the default suffix.
    pub fn of_table(mut location: Location, settings: Settings<'_>, keys: &[String], extension: &str) -> Result<Self> {
        match &mut location {
            Location::Local(_, path) | Location::Object(_, path) if path.is_empty() || path.ends_with('/') => {}
            Location::Local(_, path) | Location::Object(_, path) => path.push('/'),
            Location::Standard => return Err(settings.require("path")?.error("stdout has no folders to partition")),
        }
        let resolved_folder = resolved(&Path::new(&location.name()).join("."));
        let mut names =
            Self { partition_by: keys.to_vec(), resolved_folder, ..Self::read(location, settings, Windowing::Global)? };
        if settings.get("file_name_suffix").is_none() {
            names.suffix = extension.to_owned();
        }
        Ok(names)
    }

    fn read(location: Location, settings: Settings<'_>, windowing: Windowing) -> Result<Self> {
        let path = settings.require("path")?;
        let shards = settings.read("num_shards", |node| {
            Some(node.count()?).filter(|&count| count <= MAX_SHARDS).ok_or_else(|| node.expected("at most 10,000"))
        })?;
        let suffix = settings.read("file_name_suffix", |node| {
            Some(node.text()?)
                .filter(|suffix| !suffix.contains('/'))
                .ok_or_else(|| node.expected("a suffix with no `/`"))
        })?;
        let has_fixed_shards = shards > Some(0);
        let shards = shards.unwrap_or(0).max(1) as usize;
        let is_windowed = settings.flag("windowed_writes")?;
        if matches!(location, Location::Standard) && (shards > 1 || is_windowed) {
            return Err(path.error("stdout is one stream, so it takes neither `num_shards` nor `windowed_writes`"));
        }
        Ok(Self {
            prefix: String::new(),
            suffix: suffix.unwrap_or_default().to_owned(),
            windowing: if is_windowed { windowing } else { Windowing::Global },
            allows_duplicates: settings.flag("allow_duplicates")?,
            location,
            shards,
            among: None,
            has_fixed_shards,
            partition_by: Vec::new(),
            resolved_folder: PathBuf::new(),
        })
    }

    pub fn is_table(&self) -> bool {
        !self.partition_by.is_empty()
    }

    /// A table has many files, each of which would otherwise wait for the bucket's answer about the last.
    pub fn requests_at_once(&self) -> usize {
        if self.is_table() && matches!(self.location, Location::Object(..)) { REQUESTS_AT_ONCE } else { 1 }
    }

    pub fn compression(&self) -> Compression {
        Compression::of_name(&format!("{}{}", if self.is_table() { PART } else { &self.prefix }, self.suffix))
    }

    /// Two sinks with the same one would replace each other's files.
    pub fn identity(&self) -> PathBuf {
        self.resolved_folder.join(if self.is_table() {
            "*=*".into()
        } else {
            format!("{}-*{}", self.prefix, self.suffix)
        })
    }

    /// The resolved path of a file that a stream might write.
    pub fn example(&self) -> PathBuf {
        let folder = Vec::from_iter(self.partition_by.iter().map(|key| folder_name(key, Some("1")))).join("/");
        resolved(self.name(&self.ending_in(&folder, (Window::GLOBAL, 0), Some(1))).as_ref())
    }

    /// What follows the path, for a file in the `folder` of a partition. That is empty if the sink has none.
    pub fn ending_in(&self, folder: &str, shard: Shard, commit: Option<u64>) -> String {
        let ending = self.ending(shard, commit);
        if folder.is_empty() { ending } else { format!("{folder}/{PART}{ending}") }
    }

    /// What follows the path.
    pub fn ending(&self, (window, shard): Shard, commit: Option<u64>) -> String {
        // As Python's `isoformat` has it.
        let time = |micros: i64| {
            let whole = format_timestamp(micros - micros.rem_euclid(SECOND));
            let fraction = Some(micros.rem_euclid(SECOND)).filter(|&fraction| fraction > 0);
            format!(
                "-{}{}",
                whole.trim_end_matches('Z'),
                fraction.map_or(String::new(), |fraction| format!(".{fraction:06}"))
            )
        };
        let bounds = if window == Window::GLOBAL { String::new() } else { time(window.start) + &time(window.end) };
        let commit = commit.map_or(String::new(), |number| format!("-{number:08}"));
        let (first, total) = self.among.unwrap_or((0, self.shards));
        format!("{bounds}{commit}-{:05}-of-{total:05}{}", first + shard, self.suffix)
    }

    /// The ending of a file that a run of this sink may have written, with any windows and shards.
    pub fn own_ending(&self, name: &str) -> Option<Ending> {
        self.parse_ending(name.strip_prefix(&self.prefix)?)
    }

    /// In a table, any data file in one of its partitions has an ending, also one that another tool has written.
    pub fn parse_ending(&self, text: &str) -> Option<Ending> {
        if !self.is_table() {
            return Ending::parse(text, 0, &self.suffix);
        }
        let (folder, name) = text.rsplit_once('/')?;
        let keys = folder
            .split('/')
            .map(|name| name.split_once('=').map(|(key, _)| percent_decode_str(key).decode_utf8_lossy()));
        if !keys.eq(self.partition_by.iter().map(|key| Some(key.into()))) || !self.is_data_file(text) {
            return None;
        }
        let suffix = around_shard(name).filter(|_| name.starts_with(PART)).map(|(_, suffix)| suffix);
        let own = suffix.and_then(|suffix| Ending::parse(text, folder.len() + 1 + PART.len(), suffix));
        let end = text.len();
        own.or_else(|| {
            Some(Ending { text: text.into(), window: Window::GLOBAL, commit: None, bounds_end: end, shard_start: end })
        })
    }

    /// Whether a file in a table is named as this sink names its own, or has their suffix.
    pub fn is_data_file(&self, path: &str) -> bool {
        let name = path.rsplit('/').next().unwrap_or_default();
        (name.starts_with(PART) && around_shard(name).is_some())
            || (!self.suffix.is_empty() && name.ends_with(&self.suffix))
    }

    /// The error for a sink that cannot write its files.
    pub fn unwritable(&self, is_stream: bool, cause: &io::Error) -> Error {
        let ending = match is_stream {
            _ if self.is_table() => String::new(),
            true => "-*".into(),
            false => self.ending((Window::GLOBAL, 0), None),
        };
        Error::unwritable(Path::new(&self.name(&ending)), cause)
    }

    /// As messages give it.
    pub fn name(&self, ending: &str) -> String {
        format!("{}{ending}", self.location.name())
    }

    /// Where the files of a local path go.
    pub fn folder(&self) -> PathBuf {
        let name = self.name("-");
        Path::new(&name).parent().filter(|folder| folder != &Path::new("")).unwrap_or(Path::new(".")).to_owned()
    }

    /// Whether a run would replace or remove the file at this resolved path.
    pub fn covers(&self, file: &Path) -> bool {
        let path = file.strip_prefix(&self.resolved_folder).ok().and_then(Path::to_str);
        let ending = path.filter(|path| self.is_table() || !path.contains('/')).and_then(|path| self.own_ending(path));
        ending.is_some_and(|ending| ending.commit.is_none())
    }
}

/// What follows the sink's path in a file's name.
pub struct Ending {
    pub text: String,
    pub window: Window,
    /// Set for a stream's file.
    pub commit: Option<u64>,
    bounds_end: usize,
    shard_start: usize,
}

/// The folder of the partition that the file with this ending is in. It is empty if the sink has none.
pub fn folder_of(ending: &str) -> &str {
    ending.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The hidden folder has no folders of its own, so a partition's file has a digest there for its ending.
pub fn staged_ending(ending: &str) -> Cow<'_, str> {
    if ending.contains('/') { format!("-{}", TextDigest::of(ending)).into() } else { ending.into() }
}

impl Ending {
    /// The window, the commit and the shard follow the first `start` bytes of `text`.
    fn parse(text: &str, start: usize, suffix: &str) -> Option<Self> {
        let (rest, "") = around_shard(text[start..].strip_suffix(suffix)?)? else { return None };
        let (bounds, commit) = match rest.rsplit_once('-') {
            Some((bounds, number)) if number.len() >= 8 && is_digits(number) => (bounds, Some(number.parse().ok()?)),
            _ => (rest, None),
        };
        let window = if bounds.is_empty() { Window::GLOBAL } else { parse_window(bounds.strip_prefix('-')?)? };
        Some(Self {
            text: text.to_owned(),
            window,
            commit,
            bounds_end: start + bounds.len(),
            shard_start: start + rest.len(),
        })
    }

    /// That of the same window and shard in another commit.
    pub fn in_commit(&self, number: u64) -> String {
        format!("{}-{number:08}{}", &self.text[..self.bounds_end], self.shard())
    }

    /// Whether a file that was staged with this ending may have been published with `other`.
    pub fn may_have_become(&self, other: &Ending) -> bool {
        let is_same_or_later = self.commit.is_some() == other.commit.is_some() && self.commit <= other.commit;
        is_same_or_later
            && self.text[..self.bounds_end] == other.text[..other.bounds_end]
            && self.shard() == other.shard()
    }

    fn shard(&self) -> &str {
        &self.text[self.shard_start..]
    }
}

/// What stands before and after the `-00000-of-00001` in a file's name.
pub fn around_shard(name: &str) -> Option<(&str, &str)> {
    let (rest, after) = name.rsplit_once("-of-")?;
    let (before, shard) = rest.rsplit_once('-')?;
    let (shards, after) = after.split_at_checked(5)?;
    (shard.len() == 5 && is_digits(shard) && is_digits(shards)).then_some((before, after))
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// `bounds` is two times with a `-` between them.
fn parse_window(bounds: &str) -> Option<Window> {
    let time = |text: &str| if text.contains('T') && text.contains(':') { parse_timestamp(text) } else { None };
    bounds
        .match_indices('-')
        .find_map(|(at, _)| Some(Window { start: time(&bounds[..at])?, end: time(&bounds[at + 1..])? }))
}
