//! The host's part in a side input.

use std::collections::BTreeMap;

use serde_json::json;

use super::session::Session;
use crate::abi::{Part, Signature};
use crate::{Error, Result};

/// Loads each side input that the function takes, and gives the part by which a data operation names them.
pub fn load_all(signature: &Signature, rows: &BTreeMap<String, Part>, session: &mut Session) -> Result<Part> {
    let mut ids = BTreeMap::new();
    for (id, name) in signature.side_inputs.iter().map(|input| input.name).enumerate() {
        let rows = rows.get(name).ok_or_else(|| Error::new(format!("the test gives no side input `{name}`")))?;
        let request = [Part::json("config", &json!({"name": name, "id": id, "last": true})), rows.clone()];
        session
            .call("load", &request)
            .map_err(|error| Error::new(format!("cannot load the side input `{name}`: {error}")))?;
        ids.insert(name, id);
    }
    Ok(Part::json("side-inputs", &ids))
}
