//! The blocks that follow a file's header: each is a count of rows, a size, the data and a sync marker.
//!
//! `arrow_avro`'s own reader takes a file that is cut short for a whole one, and never ends on a count that is too low.

use std::io::{self, BufRead, Read};

use arrow_avro::compression::CompressionCodec;

use crate::read::chunks::MAX_RECORD_BYTES;

pub struct Block {
    pub rows: u64,
    pub packed: Vec<u8>,
    codec: Option<CompressionCodec>,
}

impl Block {
    pub fn unpack(self) -> io::Result<Vec<u8>> {
        match self.codec {
            Some(codec) => decompress(codec, &self.packed),
            None => Ok(self.packed),
        }
    }
}

pub struct Blocks<R> {
    pub reader: R,
    pub codec: Option<CompressionCodec>,
    pub sync: [u8; 16],
}

pub fn damage(cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("it is damaged: {cause}"))
}

impl<R: BufRead> Iterator for Blocks<R> {
    type Item = io::Result<Block>;

    fn next(&mut self) -> Option<io::Result<Block>> {
        self.next_block().transpose()
    }
}

impl<R: BufRead> Blocks<R> {
    /// None if the file ends here.
    fn next_block(&mut self) -> io::Result<Option<Block>> {
        if self.reader.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let rows = self.read_count()?;
        let size = self.read_count()?;
        // The size may be wrong, so no memory is set aside for it.
        let packed = read_block(self.reader.by_ref().take(size), |error| error)?;
        let mut sync = [0; 16];
        self.reader.read_exact(&mut sync)?;
        if sync != self.sync {
            return Err(damage("a block does not end in the file's sync marker"));
        }
        Ok(Some(Block { rows, packed, codec: self.codec }))
    }

    fn read_count(&mut self) -> io::Result<u64> {
        read_long(&mut self.reader)?.try_into().map_err(|_| damage("a block's length is negative"))
    }
}

/// A zigzag varint, whose lowest bit is its sign.
pub fn read_long(reader: &mut impl Read) -> io::Result<i64> {
    let mut zigzag = 0u64;
    let mut byte = [0];
    for shift in (0..u64::BITS).step_by(7) {
        reader.read_exact(&mut byte)?;
        zigzag |= u64::from(byte[0] & 0x7f) << shift;
        if byte[0] < 0x80 {
            return Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
        }
    }
    Err(damage("a number has more than 64 bits"))
}

fn too_long() -> io::Error {
    io::Error::other("a block of its rows is longer than 256 MiB")
}

/// `explain` rewords the errors of `reader` itself.
fn read_block(reader: impl Read, explain: fn(io::Error) -> io::Error) -> io::Result<Vec<u8>> {
    let mut data = Vec::new();
    reader.take(MAX_RECORD_BYTES as u64 + 1).read_to_end(&mut data).map_err(explain)?;
    if data.len() > MAX_RECORD_BYTES { Err(too_long()) } else { Ok(data) }
}

fn decompress(codec: CompressionCodec, packed: &[u8]) -> io::Result<Vec<u8>> {
    match codec {
        CompressionCodec::Deflate => read_block(flate2::bufread::DeflateDecoder::new(packed), damage),
        CompressionCodec::ZStandard => read_block(zstd::Decoder::with_buffer(packed)?, damage),
        CompressionCodec::Snappy => {
            let (packed, expected) = packed.split_last_chunk().ok_or_else(|| damage("a block has no checksum"))?;
            if snap::raw::decompress_len(packed).map_err(damage)? > MAX_RECORD_BYTES {
                return Err(too_long());
            }
            let data = snap::raw::Decoder::new().decompress_vec(packed).map_err(damage)?;
            let mut checksum = flate2::Crc::new();
            checksum.update(&data);
            if checksum.sum() != u32::from_be_bytes(*expected) {
                return Err(damage("a block fails its checksum"));
            }
            Ok(data)
        }
        CompressionCodec::Bzip2 | CompressionCodec::Xz => {
            let codec = format!("{codec:?}").to_lowercase();
            Err(io::Error::other(format!("its codec is {codec}; only deflate, snappy and zstandard can be read")))
        }
    }
}
