//! The blocks that follow a file's header: each is a count of rows, a size, the data and a sync marker.
//!
//! `arrow_avro`'s own reader takes a file that is cut short for a whole one, and never ends on a count that is too low.

use std::io::{self, BufRead, Read};

use arrow_avro::compression::CompressionCodec;

#[derive(Default)]
pub struct Block {
    pub rows: u64,
    pub data: Vec<u8>,
}

pub struct Blocks<R> {
    pub reader: R,
    pub codec: Option<CompressionCodec>,
    pub sync: [u8; 16],
}

pub fn damage(cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("it is damaged: {cause}"))
}

impl<R: BufRead> Blocks<R> {
    /// None if the file ends here.
    pub fn next_block(&mut self) -> io::Result<Option<Block>> {
        if self.reader.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let (rows, size) = (self.read_count()?, self.read_count()?);
        // The size may be wrong, so no memory is set aside for it.
        let (mut data, mut sync) = (Vec::new(), [0; 16]);
        self.reader.by_ref().take(size).read_to_end(&mut data)?;
        self.reader.read_exact(&mut sync)?;
        if sync != self.sync {
            return Err(damage("a block does not end in the file's sync marker"));
        }
        if let Some(codec) = self.codec {
            data = decompress(codec, &data)?;
        }
        Ok(Some(Block { rows, data }))
    }

    /// A zigzag varint, whose lowest bit is its sign.
    fn read_count(&mut self) -> io::Result<u64> {
        let (mut zigzag, mut byte) = (0u64, [0]);
        for shift in (0..u64::BITS).step_by(7) {
            self.reader.read_exact(&mut byte)?;
            zigzag |= u64::from(byte[0] & 0x7f) << shift;
            if byte[0] < 0x80 {
                return (zigzag & 1 == 0).then_some(zigzag >> 1).ok_or_else(|| damage("a block's length is negative"));
            }
        }
        Err(damage("a block's length has more than 64 bits"))
    }
}

fn decompress(codec: CompressionCodec, packed: &[u8]) -> io::Result<Vec<u8>> {
    let mut data = Vec::new();
    match codec {
        CompressionCodec::Deflate => {
            _ = flate2::bufread::DeflateDecoder::new(packed).read_to_end(&mut data).map_err(damage)?
        }
        CompressionCodec::ZStandard => zstd::stream::copy_decode(packed, &mut data).map_err(damage)?,
        CompressionCodec::Snappy => {
            let (packed, expected) = packed.split_last_chunk().ok_or_else(|| damage("a block has no checksum"))?;
            data = snap::raw::Decoder::new().decompress_vec(packed).map_err(damage)?;
            let mut checksum = flate2::Crc::new();
            checksum.update(&data);
            if checksum.sum() != u32::from_be_bytes(*expected) {
                return Err(damage("a block fails its checksum"));
            }
        }
        CompressionCodec::Bzip2 | CompressionCodec::Xz => {
            let codec = format!("{codec:?}").to_lowercase();
            return Err(io::Error::other(format!(
                "its codec is {codec}; only deflate, snappy and zstandard can be read"
            )));
        }
    }
    Ok(data)
}
