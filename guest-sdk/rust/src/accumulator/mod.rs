//! How an accumulator travels between calls, and so do state, restrictions and tokens. An error calls the value `what`.
//!
//! This is the only module that names bincode.

mod shape;

use std::fmt::Display;

use bincode::config::{Configuration, Limit, LittleEndian, Varint};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result, ensure};

/// Keeps a corrupt length from asking for more memory than any real accumulator could have.
const MAX_DECODED_BYTES: usize = 1 << 30;

const ENCODING: Configuration<LittleEndian, Varint, Limit<MAX_DECODED_BYTES>> =
    bincode::config::standard().with_limit();

pub fn encode(what: impl Display, value: &impl Serialize, bytes: &mut Vec<u8>) -> Result<()> {
    match bincode::serde::encode_into_std_write(value, bytes, ENCODING) {
        Ok(_) => Ok(()),
        Err(error) => Err(Error::new(format!("cannot encode {what}: {error}"))),
    }
}

pub fn to_bytes(what: impl Display, value: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    encode(what, value, &mut bytes).map(|()| bytes)
}

pub fn decode<T: DeserializeOwned>(what: impl Display, bytes: &[u8]) -> Result<T> {
    let (value, used) = bincode::serde::decode_from_slice(bytes, ENCODING)
        .map_err(|error| Error::new(format!("cannot decode {what}: {error}")))?;
    ensure!(used == bytes.len(), "cannot decode {what}: {} bytes are left over", bytes.len() - used);
    Ok(value)
}

/// Text that changes when `T`'s encoding does, and with nothing else: not the compiler, nor the build.
pub fn fingerprint<T: DeserializeOwned>(what: &str) -> Result<String> {
    let Some(lines) = shape::trace::<T>() else {
        crate::bail!(
            "{what} cannot be decoded without field names and types in its encoding: avoid serde's \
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
