//! The parameters that routes take in their paths, queries and headers.

use cofferdam_engine::tenancy::SourceLanguage;
use schemars::SchemaGenerator;
use serde_json::{Map, Value, json};

use crate::model::{JobState, LABEL_LENGTH, NAME_PATTERN};

/// A parameter of the query, with the bounds that [`Request::number`](super::Request::number) holds it to.
pub struct WholeNumber {
    pub name: &'static str,
    pub least: i64,
    pub most: i64,
    pub default: i64,
}

/// The only parameter that is a header.
pub const IDEMPOTENCY_KEY: &str = "Idempotency-Key";

pub const LIMIT: WholeNumber = WholeNumber { name: "limit", least: 1, most: 1000, default: 100 };
pub const WAIT: WholeNumber = WholeNumber { name: "wait", least: 0, most: 60, default: 0 };

impl WholeNumber {
    fn schema(&self) -> Value {
        json!({"type": "integer", "minimum": self.least, "maximum": self.most, "default": self.default})
    }
}

/// The `parameters` of the OpenAPI document's components, by name.
pub(super) fn describe(schemas: &mut SchemaGenerator) -> Map<String, Value> {
    let text = || json!({"type": "string"});
    let matching = |pattern: &str| json!({"type": "string", "pattern": pattern});
    let label = json!({"type": "string", "maxLength": LABEL_LENGTH});

    let mut all = Map::new();
    let mut add = |place: &str, name: &str, schema: Value, description: Option<&str>| {
        let mut parameter = json!({"name": name, "in": place, "schema": schema});
        if place == "path" {
            parameter["required"] = true.into();
        }
        if let Some(description) = description {
            parameter["description"] = description.into();
        }
        all.insert(name.to_owned(), parameter);
    };
    add("path", "tenant", matching(NAME_PATTERN), None);
    add("path", "name", matching(NAME_PATTERN), None);
    add("path", "id", text(), None);
    add("path", "job", text(), None);
    add("path", "secret", matching("^[A-Za-z_][A-Za-z0-9_]{0,127}$"), None);
    add("path", "version", matching("^([0-9]+|latest)$"), None);
    add("path", "path", text(), Some("It may have slashes"));
    add("query", LIMIT.name, LIMIT.schema(), None);
    add("query", "cursor", text(), Some("The `next` of the page before"));
    add("query", "confirm", matching(NAME_PATTERN), Some("The tenant's name again, without which nothing is deleted"));
    add("query", "token", text(), Some("A token's id"));
    add("query", "outcome", json!({"type": "string", "enum": ["changed", "refused"]}), None);
    add("query", "since", text(), Some("A time, or a duration before now such as `24h`"));
    add(
        "query",
        "language",
        schemas.subschema_for::<SourceLanguage>().to_value(),
        Some("The language of a body that is source, and no component"),
    );
    add("query", "prefix", text(), None);
    add("query", "state", schemas.subschema_for::<JobState>().to_value(), None);
    add("query", "transform", text(), None);
    let discarding = "Whether to delete it though it has acknowledged events that it has not read";
    add("query", "discard_events", json!({"type": "boolean", "default": false}), Some(discarding));
    add("query", WAIT.name, WAIT.schema(), Some("The seconds for which to wait for the job's end"));
    add("header", IDEMPOTENCY_KEY, label, Some("The same key and body take effect once"));
    all.insert("of_tenant".into(), json!({"name": "tenant", "in": "query", "schema": matching(NAME_PATTERN)}));
    all
}
