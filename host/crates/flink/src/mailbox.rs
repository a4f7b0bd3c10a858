//! A hidden folder that all machines share, in which workers leave *letters* for the command: their figures, their logs, and
//! what they have printed. No row between stages and no state goes this way.
//!
//! The command holds a lock there for as long as it reads them. So a worker can tell that nobody does.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use cofferdam_data::base::{Error, Result, lock};
use cofferdam_files::Staging;

const LOCK: &str = "lock";
const LETTER: &str = "letter";

pub struct Letter {
    /// JSON, on one line.
    pub progress: Vec<u8>,
    pub printed: Vec<u8>,
}

pub struct Mailbox {
    _lock: Option<File>,
    folder: Staging,
    /// For each worker, the number of the letter that comes next.
    expected: HashMap<String, u64>,
}

impl Mailbox {
    pub fn create(parent: &Path, job_id: &str) -> Result<Self> {
        let unwritable = |error| Error::unwritable(parent, &error);
        let folder = Staging::shared(parent, job_id).map_err(unwritable)?;
        let lock = lock::exclusive(&folder.path().join(LOCK)).map_err(unwritable)?;
        Ok(Self { _lock: lock, folder, expected: HashMap::new() })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// How many workers have written so far.
    pub fn writers(&self) -> usize {
        self.expected.len()
    }

    /// Takes the letters that have come, each worker's in order.
    pub fn collect(&mut self) -> Result<Vec<Letter>> {
        let unreadable = |path: &Path, error| Error::unreadable(path, &error);
        let mut names = BTreeSet::new();
        for entry in fs::read_dir(self.path()).map_err(|error| unreadable(self.path(), error))? {
            let name = entry.map_err(|error| unreadable(self.path(), error))?.file_name();
            if let Some([LETTER, worker, number]) = name.to_str().map(|name| Vec::from_iter(name.split('-'))).as_deref()
            {
                names.extend(number.parse::<u64>().map(|number| (worker.to_string(), number)));
            }
        }
        let mut letters = Vec::new();
        for (worker, number) in names {
            let path = self.path().join(format!("{LETTER}-{worker}-{number}"));
            let expected = self.expected.entry(worker).or_default();
            // A listing may miss a file and have a later one.
            if number != *expected {
                continue;
            }
            *expected += 1;
            let mut progress = fs::read(&path).map_err(|error| unreadable(&path, error))?;
            fs::remove_file(&path).map_err(|error| Error::unwritable(&path, &error))?;
            let end = progress.iter().position(|&byte| byte == b'\n').map_or(progress.len(), |end| end + 1);
            let printed = progress.split_off(end);
            letters.push(Letter { progress, printed });
        }
        Ok(letters)
    }
}

/// A worker's end of the mailbox.
pub struct Sender {
    folder: PathBuf,
    id: u64,
    sent: u64,
}

impl Sender {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, id: rand::random(), sent: 0 }
    }

    pub fn is_read(&self) -> bool {
        match File::open(self.folder.join(LOCK)) {
            // Where there are no locks, the folder must do.
            Ok(lock) => matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock | TryLockError::Error(_))),
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        }
    }

    pub fn send(&mut self, Letter { progress, printed }: &Letter) -> Result<()> {
        let unfinished = self.folder.join(format!("{:016x}", self.id));
        let path = self.folder.join(format!("{LETTER}-{:016x}-{}", self.id, self.sent));
        let unwritable = |error| Error::unwritable(&path, &error);
        fs::write(&unfinished, [progress, &b"\n"[..], printed].concat()).map_err(unwritable)?;
        fs::rename(&unfinished, &path).map_err(unwritable)?;
        self.sent += 1;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn letters_come_once_and_in_order_until_the_command_has_gone() {
        let parent = tempfile::tempdir().unwrap();
        let mut mailbox = Mailbox::create(parent.path(), "job").unwrap();
        let mut sender = Sender::new(mailbox.path().to_owned());
        for number in 0..12 {
            sender.send(&Letter { progress: b"{}".into(), printed: format!("{number}\n").into() }).unwrap();
        }
        let printed: Vec<u8> = mailbox.collect().unwrap().into_iter().flat_map(|letter| letter.printed).collect();
        assert_eq!(printed, (0..12).flat_map(|number| format!("{number}\n").into_bytes()).collect::<Vec<_>>());
        assert!(mailbox.collect().unwrap().is_empty() && sender.is_read());
        drop(mailbox);
        assert!(!sender.is_read());
    }
}
