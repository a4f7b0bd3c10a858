//! How an accumulator travels between calls. This is the only module that names bincode.

mod shape;

use bincode::config::{Configuration, Limit, LittleEndian, Varint};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result, ensure};

/// Keeps a corrupt length from asking for more memory than any real accumulator could have.
const MAX_DECODED_BYTES: usize = 1 << 30;

const ENCODING: Configuration<LittleEndian, Varint, Limit<MAX_DECODED_BYTES>> =
    bincode::config::standard().with_limit();

pub fn encode(accumulator: &impl Serialize, bytes: &mut Vec<u8>) -> Result<()> {
    match bincode::serde::encode_into_std_write(accumulator, bytes, ENCODING) {
        Ok(_) => Ok(()),
        Err(error) => Err(Error::new(format!("cannot encode an accumulator: {error}"))),
    }
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let (accumulator, used) = bincode::serde::decode_from_slice(bytes, ENCODING)
        .map_err(|error| Error::new(format!("cannot decode an accumulator: {error}")))?;
    ensure!(used == bytes.len(), "cannot decode an accumulator: {} bytes are left over", bytes.len() - used);
    Ok(accumulator)
}

/// Text that changes when `T`'s encoding does, and with nothing else: not the compiler, nor the build.
pub fn fingerprint<T: DeserializeOwned>() -> Result<String> {
    let Some(lines) = shape::trace::<T>() else {
        crate::bail!(
            "the accumulator cannot be decoded without field names and types in its encoding: avoid serde's \
             `flatten`, `tag` and `untagged`, and use `cofferdam_sdk::Value` in place of `serde_json::Value`"
        );
    };
    Ok(format!("bincode2:{:016x}", fnv1a(lines.iter().flat_map(|line| line.bytes().chain(*b"\n")))))
}

fn fnv1a(bytes: impl Iterator<Item = u8>) -> u64 {
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

#[cfg(test)]
mod tests;
