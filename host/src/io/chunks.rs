//! Cutting files into runs of whole records. Only this is done in turn; threads parse their chunks in parallel.

use std::fs::File;
use std::io::Read;
use std::ops::Range;

use super::csv;
use super::paths::InputFile;
use crate::base::{Error, Result};

const MAX_RECORD_BYTES: usize = 256 << 20;

/// Where a record ends.
#[derive(Clone, Copy)]
pub enum Framing {
    Lines,
    /// At a line's end that is outside quotes.
    Csv {
        delimiter: u8,
    },
}

pub struct Chunk {
    pub bytes: Vec<u8>,
    /// The file's position among those read.
    pub file: usize,
    /// The number of the chunk's first line, from 1.
    pub line: u64,
}

impl Chunk {
    /// Each line, without its end.
    pub fn lines(&self) -> impl Iterator<Item = Range<usize>> {
        let unended = Some(self.bytes.len()).filter(|_| self.bytes.last().is_some_and(|&last| last != b'\n'));
        memchr::memchr_iter(b'\n', &self.bytes).chain(unended).scan(0, |next, end| {
            let start = std::mem::replace(next, end + 1);
            Some(start..end - usize::from(self.bytes[start..end].ends_with(b"\r")))
        })
    }

    pub fn text(&self, record: &Range<usize>) -> Result<&str, String> {
        simdutf8::basic::from_utf8(&self.bytes[record.clone()]).map_err(|_| "the text is not UTF-8".to_owned())
    }
}

pub struct Chunks {
    files: Vec<InputFile>,
    framing: Framing,
    size: usize,
    next_file: usize,
    open: Option<OpenFile>,
}

struct OpenFile {
    file: File,
    /// What was read past the last whole record.
    rest: Vec<u8>,
    line: u64,
}

impl Chunks {
    pub fn new(files: Vec<InputFile>, framing: Framing, size: usize) -> Self {
        Self { files, framing, size, next_file: 0, open: None }
    }

    /// The start of each file, for inferring a schema. Only the first files give more than a few records.
    pub fn samples(files: &[InputFile], framing: Framing) -> impl Iterator<Item = Result<Chunk>> {
        files.iter().enumerate().filter_map(move |(index, file)| {
            let size = if index < 8 { 1 << 20 } else { 16 << 10 };
            let sample = Self::new(vec![file.clone()], framing, size).next().transpose()?;
            Some(sample.map(|chunk| Chunk { file: index, ..chunk }))
        })
    }

    pub fn next(&mut self) -> Result<Option<Chunk>> {
        loop {
            let mut open = match (self.open.take(), self.files.get(self.next_file)) {
                (Some(open), _) => open,
                (None, None) => return Ok(None),
                (None, Some(file)) => {
                    self.next_file += 1;
                    OpenFile::new(file)?
                }
            };
            let (file, line) = (self.next_file - 1, open.line);
            let (bytes, has_more) = open.read_records(&self.files[file], self.framing, self.size)?;
            self.open = has_more.then_some(open);
            if !bytes.is_empty() {
                return Ok(Some(Chunk { bytes, file, line }));
            }
        }
    }
}

impl OpenFile {
    fn new(InputFile { path, .. }: &InputFile) -> Result<Self> {
        let mut start = Vec::new();
        let file = File::open(path).and_then(|file| (&file).take(4).read_to_end(&mut start).map(|_| file));
        let file = file.map_err(|error| Error::unreadable(path, &error))?;
        let unsupported = match start[..] {
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => "is in UTF-16; save it as UTF-8",
            [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd] | [b'P', b'K', 3, 4] => "is compressed; unpack it first",
            _ => {
                return Ok(Self {
                    file,
                    rest: start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start).to_vec(),
                    line: 1,
                });
            }
        };
        Err(Error::invalid(format!("{} {unsupported}", path.display())))
    }

    /// About `size` bytes of whole records, and whether the file may have more.
    fn read_records(&mut self, input: &InputFile, framing: Framing, size: usize) -> Result<(Vec<u8>, bool)> {
        let mut bytes = std::mem::take(&mut self.rest);
        while bytes.len() <= MAX_RECORD_BYTES {
            let wanted = size.max(bytes.len());
            bytes.reserve(wanted.min(input.bytes as usize));
            let read = (&self.file).take(wanted as u64).read_to_end(&mut bytes);
            if read.map_err(|error| Error::unreadable(&input.path, &error))? < wanted {
                return Ok((bytes, false));
            }
            let end = match framing {
                Framing::Lines => memchr::memrchr(b'\n', &bytes),
                Framing::Csv { delimiter } => csv::records::last_record_end(&bytes, delimiter),
            };
            if let Some(end) = end {
                self.rest = bytes.split_off(end + 1);
                self.line += memchr::memchr_iter(b'\n', &bytes).count() as u64;
                return Ok((bytes, true));
            }
        }
        let error = Error::failed(format!("{}:{}: a record is longer than 256 MiB", input.path.display(), self.line));
        Err(if matches!(framing, Framing::Csv { .. }) {
            error.help("look for a quote that is never closed")
        } else {
            error
        })
    }
}
