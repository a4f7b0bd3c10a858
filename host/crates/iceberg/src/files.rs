//! The files of one table, on a disk or in a bucket. Every path in its metadata comes through here, and is judged here.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use cofferdam_data::base::{Error, Result, Span, sync, text};
use cofferdam_engine::context::JobContext;
use cofferdam_engine::graph::{Content, Node};
use cofferdam_engine::monitor::Monitor;
use cofferdam_engine::outage::{Outage, Patience};
use cofferdam_files::storage::{Bucket, InputFile, Place};

use crate::grant::{self, Grant, Reach};
use crate::properties::{Properties, StorageOptions};
use crate::renewal::Renewal;

/// A larger file is sent in parts.
const ONE_REQUEST_BYTES: u64 = 8 << 20;

pub struct TableFiles {
    pub grant: Grant,
    pub job: Arc<JobContext>,
    pub monitor: Arc<Monitor>,
    /// That of the catalog. While its patience is endless, a bucket's outages are waited out too.
    pub outage: Outage,
    pub renewal: Renewal,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The table's folder, once that is known.
    folder: Option<String>,
    /// What the catalog has said of the table's storage, such as short-lived credentials.
    vended: Properties,
    buckets: HashMap<String, Bucket>,
}

enum Target {
    Local(PathBuf),
    Object(Bucket, String),
}

impl TableFiles {
    pub fn new(grant: Grant, monitor: &Arc<Monitor>, job: &Arc<JobContext>) -> Arc<Self> {
        let outage = Outage::new("the Iceberg catalog".into(), monitor, job);
        outage.be_patient(Patience::Brief);
        Arc::new(Self {
            grant,
            job: job.clone(),
            monitor: monitor.clone(),
            outage,
            renewal: Renewal::default(),
            state: Mutex::default(),
        })
    }

    /// Learns where the table is, and how its catalog says to get there.
    pub fn enter(&self, folder: &str, vended: Properties) -> Result<()> {
        if let Reach::Granted { locations } = &self.grant.reach
            && !grant::is_inside(folder, locations)
        {
            let name = &self.grant.name;
            return Err(Error::invalid(format!("{name} is at {folder}, which its connection does not allow")));
        }
        let scheme = folder.split_once("://").map_or("", |(scheme, _)| scheme);
        if self.takes_vended(scheme) && !vended.credentials(scheme).is_empty() {
            self.renewal.start_term(vended.expiry(scheme));
        }
        let mut state = sync::lock(&self.state);
        state.folder = Some(grant::normal_form(folder));
        if state.vended != vended {
            vended.hide_secrets(&self.job.secrets);
            state.vended = vended;
            state.buckets.clear();
        }
        Ok(())
    }

    fn locate(&self, path: &str) -> Result<Target> {
        self.renewal.renew_if_due()?;
        let mut state = sync::lock(&self.state);
        if matches!(self.grant.reach, Reach::Granted { .. }) && !grant::is_inside(path, state.folder.as_slice()) {
            let name = &self.grant.name;
            return Err(Error::invalid(format!("{name} names {path}, which is outside its own folder")).note(
                "note",
                "on a server, a job may touch only the files in the folder of a table that it was granted",
            ));
        }
        if let Some(local) = path.strip_prefix("file://").or(path.strip_prefix("file:")) {
            return Ok(Target::Local(local.into()));
        }
        let url = grant::normal_form(path);
        let Some((scheme, rest)) = url.split_once("://") else { return Ok(Target::Local(path.into())) };
        let (name, key) = rest.split_once('/').unwrap_or((rest, ""));
        let root = format!("{scheme}://{name}");
        if !state.buckets.contains_key(&root) {
            let bucket = self.connect(scheme, name, &state.vended)?;
            state.buckets.insert(root.clone(), bucket);
        }
        let mut bucket = state.buckets[&root].clone();
        let is_endless = self.outage.patience() == Patience::Endless;
        bucket.outage = is_endless.then(|| Arc::new(Outage::new(root, &self.monitor, &self.job)));
        Ok(Target::Object(bucket, key.to_owned()))
    }

    /// What the user has said goes before what the catalog has.
    fn takes_vended(&self, scheme: &str) -> bool {
        let has_options =
            matches!(&self.grant.reach, Reach::Own { storage_options, .. } if !storage_options.is_empty());
        self.grant.properties.credentials(scheme).is_empty() && !has_options
    }

    /// Credentials are taken as a whole set.
    fn connect(&self, scheme: &str, name: &str, vended: &Properties) -> Result<Bucket> {
        let own = &self.grant.properties;
        let mut credentials = own.credentials(scheme);
        let mut options = StorageOptions::new();
        if self.takes_vended(scheme) {
            credentials = vended.credentials(scheme);
            // The catalog's address gets no credentials but its own.
            if !credentials.is_empty() && matches!(self.grant.reach, Reach::Own { .. }) {
                options = vended.address(scheme);
            }
        }
        let is_anonymous = credentials.is_empty();
        options.extend(own.address(scheme));
        options.extend(credentials);
        match &self.grant.reach {
            Reach::Own { storage_options, .. } => {
                Bucket::connect(scheme, name, &[&as_settings(options), &storage_options[..]].concat())
            }
            Reach::Granted { .. } if is_anonymous => {
                Err(Error::invalid(format!("neither the connection nor its catalog has credentials for s3://{name}")))
            }
            Reach::Granted { .. } => {
                Bucket::of_connection(scheme, name, &grant::storage_connection(Vec::new(), options))
            }
        }
    }

    /// None if there is no such file.
    pub fn find(&self, path: &str) -> Result<Option<InputFile>> {
        let found = match self.locate(path)? {
            Target::Local(local) => match fs::metadata(&local) {
                Ok(metadata) if metadata.is_file() => Ok(Some(InputFile::local(&local, &metadata))),
                Ok(_) => Err(io::Error::other("it is not a regular file")),
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
                Err(error) => Err(error),
            },
            Target::Object(bucket, key) => {
                let object = bucket.patiently(|| bucket.head(&key));
                object.map(|object| object.map(|object| InputFile::object(&bucket, object)))
            }
        };
        found.map_err(|error| failure("read", path, &error))
    }

    pub fn open(&self, path: &str) -> Result<InputFile> {
        self.find(path)?.ok_or_else(|| Error::failed(format!("{} names {path}, which is missing", self.grant.name)))
    }

    /// The file that was opened at `path`, with the credentials of now.
    pub fn reopen(&self, path: &str, file: &InputFile) -> Result<InputFile> {
        let mut file = file.clone();
        if let (Place::Object(old, _), Target::Object(new, _)) = (&mut file.place, self.locate(path)?) {
            *old = new;
        }
        Ok(file)
    }

    pub fn read(&self, path: &str) -> Result<Bytes> {
        let file = self.open(path)?;
        read_range(&file, 0..file.bytes)
    }

    /// The names of the files in a folder.
    pub fn list(&self, folder: &str) -> Result<Vec<String>> {
        let names: io::Result<Vec<String>> = match self.locate(folder)? {
            Target::Local(local) => match fs::read_dir(local) {
                Ok(entries) => entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect(),
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
                Err(error) => Err(error),
            },
            Target::Object(bucket, key) => bucket.patiently(|| bucket.list(&key, false)).map(|objects| {
                objects.iter().filter_map(|object| object.location.filename().map(str::to_owned)).collect()
            }),
        };
        names.map_err(|error| failure("list", folder, &error))
    }

    /// Makes a whole file appear at once, in the place of any other.
    pub fn write(&self, path: &str, bytes: Bytes) -> Result<()> {
        self.put(path, bytes, true).map(drop)
    }

    /// As [`write`](Self::write), but it returns false if the file exists. Of several that race, one wins.
    pub fn write_new(&self, path: &str, bytes: Bytes) -> Result<bool> {
        self.put(path, bytes, false)
    }

    fn put(&self, path: &str, bytes: Bytes, may_replace: bool) -> Result<bool> {
        let written = match self.locate(path)? {
            Target::Local(local) => put_local(&local, &bytes, may_replace),
            Target::Object(bucket, key) => bucket.patiently(|| bucket.put(&key, bytes.clone(), may_replace)),
        };
        match written {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists && !may_replace => Ok(false),
            Err(error) => Err(failure("write", path, &error)),
        }
    }

    /// Starts a file that may be large. Nothing refers to it until it is [finished](Self::finish).
    pub fn create(&self, path: &str) -> Result<File> {
        match self.locate(path)? {
            Target::Local(local) => {
                let created = fs::create_dir_all(folder_of(&local)).and_then(|()| File::create_new(&local));
                created.map_err(|error| failure("write", path, &error))
            }
            Target::Object(..) => self.job.memory.disk.scratch(),
        }
    }

    /// Makes a file durable, and returns its size.
    pub fn finish(&self, path: &str, file: &File) -> Result<u64> {
        let unwritable = |error| failure("write", path, &error);
        let size = file.metadata().map_err(unwritable)?.len();
        match self.locate(path)? {
            Target::Local(local) => {
                file.sync_all().map_err(unwritable)?;
                sync_folder_of(&local).map_err(unwritable)?;
            }
            Target::Object(bucket, key) => bucket.patiently(|| send(&bucket, &key, file, size)).map_err(unwritable)?,
        }
        Ok(size)
    }

    /// Removes a file that nothing refers to. If that fails, it only takes up room.
    pub fn discard(&self, path: &str) {
        let _ = match self.find(path).ok().flatten().map(|file| file.place) {
            Some(Place::Local(local)) => fs::remove_file(local),
            Some(Place::Object(bucket, object)) => bucket.delete(vec![object]),
            None => Ok(()),
        };
    }
}

pub fn read_range(file: &InputFile, range: Range<u64>) -> Result<Bytes> {
    if range.end > file.bytes {
        return Err(file.fault("it is shorter than the table's metadata says"));
    }
    let read = match &file.place {
        _ if range.is_empty() => Ok(Bytes::new()),
        Place::Local(local) => File::open(local).and_then(|opened| {
            let mut bytes = vec![0; (range.end - range.start) as usize];
            std::os::unix::fs::FileExt::read_exact_at(&opened, &mut bytes, range.start)?;
            Ok(bytes.into())
        }),
        Place::Object(bucket, object) => bucket.read(object, &[range]).map(|mut parts| parts.remove(0)),
    };
    read.map_err(|error| file.failure(&error))
}

pub fn as_settings(options: StorageOptions) -> Vec<(Node, String)> {
    options.into_iter().map(|(key, value)| (Node::new(Content::Text(key), Span::default()), value)).collect()
}

fn send(bucket: &Bucket, key: &str, mut file: &File, size: u64) -> io::Result<()> {
    file.rewind()?;
    if size > ONE_REQUEST_BYTES {
        return bucket.upload(key, file.try_clone()?)?.complete();
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    bucket.put(key, bytes.into(), true)
}

fn put_local(path: &Path, bytes: &[u8], may_replace: bool) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    fs::create_dir_all(folder_of(path))?;
    // A temporary file is private by default, and other users must be able to read the table.
    let mut file =
        tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder_of(path))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    if may_replace {
        file.persist(path)?;
    } else {
        file.persist_noclobber(path)?;
    }
    sync_folder_of(path)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn sync_folder_of(path: &Path) -> io::Result<()> {
    File::open(folder_of(path))?.sync_all()
}

fn failure(verb: &str, path: &str, error: &io::Error) -> Error {
    Error::failed(format!("cannot {verb} {path}: {}", text::io_cause(error)))
}
