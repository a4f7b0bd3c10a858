//! The read-only files that a pipeline grants under `fn.files`, by the names that it gives them.

use std::io::{self, ErrorKind, Read, Seek, SeekFrom};

use super::imports;

/// The most that is asked of the host at once, and so the most memory that a read needs beyond its result.
const CHUNK_BYTES: usize = 4 << 20;

/// Reads a whole file.
pub fn read(name: &str) -> io::Result<Vec<u8>> {
    let mut contents = Vec::new();
    File::open(name)?.read_to_end(&mut contents)?;
    Ok(contents)
}

/// Reads a whole file of UTF-8 text.
pub fn read_to_string(name: &str) -> io::Result<String> {
    String::from_utf8(read(name)?)
        .map_err(|error| io::Error::new(ErrorKind::InvalidData, format!("the file `{name}` is not UTF-8: {error}")))
}

/// A granted file, to be read in pieces. Each read calls the host, so put small ones behind a `BufReader`.
#[derive(Clone, Debug)]
pub struct File {
    name: String,
    size: u64,
    position: u64,
}

impl File {
    /// Opens a file. The error is [`ErrorKind::NotFound`] if the pipeline did not grant it.
    pub fn open(name: &str) -> io::Result<Self> {
        match imports::file_size(name) {
            Some(size) => Ok(Self { name: name.to_owned(), size, position: 0 }),
            None => Err(io::Error::new(ErrorKind::NotFound, format!("no file `{name}` is granted under `files`"))),
        }
    }

    /// The file's length in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    fn remaining(&self) -> usize {
        self.size.saturating_sub(self.position).try_into().unwrap_or(usize::MAX)
    }

    /// Up to `wanted` bytes, and none only at the end.
    fn next_chunk(&mut self, wanted: usize) -> io::Result<Vec<u8>> {
        let length = wanted.min(self.remaining()).min(CHUNK_BYTES);
        if length == 0 {
            return Ok(Vec::new());
        }
        let chunk = imports::read_file(&self.name, self.position, length as u32).map_err(io::Error::other)?;
        self.position += chunk.len() as u64;
        Ok(chunk)
    }
}

impl Read for File {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let chunk = self.next_chunk(buffer.len())?;
        buffer[..chunk.len()].copy_from_slice(&chunk);
        Ok(chunk.len())
    }

    // The default grows by doubling, which needs up to three times the file's size.
    fn read_to_end(&mut self, contents: &mut Vec<u8>) -> io::Result<usize> {
        let start = contents.len();
        contents.try_reserve_exact(self.remaining())?;
        loop {
            match self.next_chunk(CHUNK_BYTES)?.as_slice() {
                [] => return Ok(contents.len() - start),
                chunk => contents.extend_from_slice(chunk),
            }
        }
    }
}

impl Seek for File {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(offset) => self.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or_else(|| io::Error::new(ErrorKind::InvalidInput, "seek out of range"))?;
        Ok(self.position)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_file(contents: &[u8], test: impl FnOnce()) {
        imports::StandIn { files: [("data".into(), contents.to_vec())].into(), ..Default::default() }.serve(test);
    }

    #[test]
    fn a_file_of_several_chunks_takes_only_its_own_size() {
        let contents: Vec<u8> = (0..=250).cycle().take(2 * CHUNK_BYTES + 3).collect();
        with_file(&contents, || {
            let loaded = read("data").unwrap();
            assert!(loaded == contents);
            assert_eq!(loaded.capacity(), contents.len());
        });
    }

    #[test]
    fn seeks_from_either_end() {
        with_file(b"0123456789", || {
            let (mut file, mut buffer) = (File::open("data").unwrap(), [0; 4]);
            assert_eq!(file.seek(SeekFrom::End(-3)).unwrap(), 7);
            assert_eq!((file.read(&mut buffer).unwrap(), &buffer), (3, b"789\0"));
            assert_eq!(file.seek(SeekFrom::Current(-11)).unwrap_err().kind(), ErrorKind::InvalidInput);
            file.seek(SeekFrom::Start(99)).unwrap();
            assert_eq!(file.read(&mut buffer).unwrap(), 0);
        });
    }
}
