//! Most of the client's time goes to loading Flink's classes. So the first client lists them, and the JVM makes an archive of
//! those, which later clients map. That is only an optimisation: whatever goes wrong here, the client loads them as usual.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use cofferdam_data::base::cache;
use cofferdam_engine::context::TextDigest;

use crate::installation::Installation;

/// Room for the archives of a few releases of Java, Flink and the shim.
const MAX_BYTES: u64 = 256 << 20;

pub struct ClassArchive {
    /// In the user's cache.
    path: PathBuf,
    /// Where a client that has no archive lists its classes.
    list: PathBuf,
    dump: Command,
}

impl ClassArchive {
    pub fn new(installation: &Installation, shim: &Path, scratch: &Path) -> Option<Self> {
        let folder = cache::folder()?.join("flink/classes");
        cache::make_private(&folder).ok()?;
        // The JVM ignores an archive once any of these has changed.
        let jars = fs::read_dir(installation.home.join("lib")).ok()?.flatten().map(|entry| entry.path());
        let files = jars.chain([installation.java.canonicalize().ok()?, shim.to_owned()]);
        let modified = |file: &Path| fs::metadata(file).and_then(|metadata| metadata.modified()).ok();
        let versions: BTreeSet<_> = files.map(|file| (modified(&file), file)).collect();
        let path = folder.join(format!("{}.jsa", TextDigest::of(&format!("{versions:?}"))));

        let list = scratch.join("classes");
        let mut dump = Command::new(&installation.java);
        dump.arg("-Xshare:dump").arg(format!("-XX:SharedClassListFile={}", list.display()));
        dump.arg("-cp").arg(installation.class_path(Some(shim)));
        dump.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        Some(Self { path, list, dump })
    }

    /// For the client's JVM.
    pub fn option(&self) -> String {
        if self.path.is_file() {
            format!("-XX:SharedArchiveFile={}", self.path.display())
        } else {
            format!("-XX:DumpLoadedClassList={}", self.list.display())
        }
    }

    /// Makes the archive, if a client that has ended has left a list.
    pub fn make(mut self) -> Option<()> {
        let folder = self.path.parent().filter(|_| self.list.is_file())?;
        // The JVM would crash on half an archive.
        let new = tempfile::NamedTempFile::new_in(folder).ok()?.into_temp_path();
        self.dump.arg(format!("-XX:SharedArchiveFile={}", new.display()));
        self.dump.status().ok().filter(|status| status.success())?;
        fs::File::open(&new).and_then(|file| file.sync_data()).ok()?;
        new.persist(&self.path).ok()?;
        cache::trim(folder, MAX_BYTES).ok()
    }
}
