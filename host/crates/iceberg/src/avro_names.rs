//! Mends the names of partition fields in a manifest's header, on its way to or from the library.
//!
//! A partition field may have any name, such as `order date`, but a field of Avro may not. So Iceberg's Java library
//! escapes it there, and finds it again by its id. The Rust library does neither: others could not open its manifest, and
//! it would take each such value in theirs for null. Avro's records hold no names, so only the header has to change.

use std::collections::HashMap;

use apache_avro::types::Value as Avro;
use apache_avro::{Schema, from_avro_datum, to_avro_datum};
use bytes::Bytes;
use serde_json::Value as Json;

const MAGIC: &[u8] = b"Obj\x01";
const SPEC: &str = "partition-spec";
const AVRO_SCHEMA: &str = "avro.schema";

/// Escapes the names in the Avro schema of a manifest that the library has written.
pub fn for_others(manifest: Bytes) -> Bytes {
    rewrite(&manifest, AVRO_SCHEMA, |_, schema| {
        for field in partition_fields(schema)? {
            field["name"] = escape(field["name"].as_str()?).into();
        }
        Some(())
    })
    .unwrap_or(manifest)
}

/// Gives the fields of a manifest's partition spec the names that its Avro schema has for them.
pub fn for_library(manifest: Bytes) -> Bytes {
    rewrite(&manifest, SPEC, |header, spec| {
        let mut schema = json_in(header, AVRO_SCHEMA)?;
        let stored = partition_fields(&mut schema)?;
        for field in spec.as_array_mut()? {
            if let Some(same) =
                stored.iter().find(|same| same["field-id"].is_number() && same["field-id"] == field["field-id"])
            {
                field["name"] = same["name"].clone();
            }
        }
        Some(())
    })
    .unwrap_or(manifest)
}

type Header = HashMap<String, Avro>;

/// The file with one entry of its header changed. None if nothing changes, or if it is no manifest.
fn rewrite(file: &[u8], key: &str, change: impl FnOnce(&Header, &mut Json) -> Option<()>) -> Option<Bytes> {
    let header_type = Schema::map(Schema::Bytes);
    let mut rest = file.strip_prefix(MAGIC)?;
    let Avro::Map(mut header) = from_avro_datum(&header_type, &mut rest, None).ok()? else { return None };
    let before = json_in(&header, key)?;
    let mut after = before.clone();
    change(&header, &mut after).filter(|()| after != before)?;
    header.insert(key.to_owned(), Avro::Bytes(after.to_string().into_bytes()));
    Some([MAGIC, &to_avro_datum(&header_type, Avro::Map(header)).ok()?, rest].concat().into())
}

fn json_in(header: &Header, key: &str) -> Option<Json> {
    let Avro::Bytes(text) = header.get(key)? else { return None };
    serde_json::from_slice(text).ok()
}

fn partition_fields(schema: &mut Json) -> Option<&mut Vec<Json>> {
    let mut record = schema;
    for name in ["data_file", "partition"] {
        record = record
            .get_mut("fields")?
            .as_array_mut()?
            .iter_mut()
            .find(|field| field["name"] == name)?
            .get_mut("type")?;
    }
    record.get_mut("fields")?.as_array_mut()
}

fn escape(name: &str) -> String {
    let mut escaped = String::new();
    for (position, letter) in name.chars().enumerate() {
        match letter {
            '0'..='9' if position == 0 => escaped.extend(['_', letter]),
            '0'..='9' | 'a'..='z' | 'A'..='Z' | '_' => escaped.push(letter),
            _ => escaped.push_str(&format!("_x{:X}", u32::from(letter))),
        }
    }
    escaped
}
