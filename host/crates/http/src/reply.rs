//! Turns the body of a successful response into a value for each row of its call.

use cofferdam_data::base::{Result, text, units};
use cofferdam_data::failure::{Failure, FailureKind};
use cofferdam_data::row::{Batch, Extension, Field, Nulls, Schema, Type, Value, column, json};
use cofferdam_engine::graph::{Node, Settings};
use cofferdam_engine::operator::Collection;
use cofferdam_engine::schema;
use reqwest::StatusCode;
use serde_json::value::RawValue;

use crate::credentials::Credentials;

const DEFAULT_FIELD: &str = "reply";
const DEFAULT_MOST_BYTES: u64 = 4 << 20;
/// A column of text holds 2 GiB.
const MOST_BYTES: u64 = 1 << 30;

pub struct Replies {
    pub most_bytes: usize,
    /// The statuses that give null, and no failure.
    pub null_on: Vec<StatusCode>,
    ty: Type,
    nulls: Nulls,
    is_json: bool,
    is_batched: bool,
    extension: Extension,
}

impl Replies {
    pub fn read(settings: Settings<'_>, input: &Collection) -> Result<Self> {
        let is_batched = settings.get("batch").is_some();
        let is_json =
            settings.read("reply_format", |node| node.choice("format", &[("json", true), ("text", false)]))?;
        let is_json = is_json.unwrap_or(true);
        if let Some(node) = settings.get("schema").or(settings.get("batch")).filter(|_| !is_json) {
            return Err(node.error("`schema` and `batch` need a reply in JSON"));
        }
        let (ty, nulls) = match settings.read("schema", schema::parse_value)? {
            Some(declared) => (declared.ty, Nulls { forbidden: false, ..declared.nulls }),
            None => (if is_json { Type::Any } else { Type::String }, Nulls::default()),
        };
        let field = settings.read("into", Node::text)?.unwrap_or(DEFAULT_FIELD);
        if input.schema.names().any(|name| name == field) {
            let place = settings.get("into").map_or_else(|| settings.require("url"), Ok)?;
            return Err(place.error(format!("the input already has a field `{field}`")).help("name another in `into`"));
        }
        let most_bytes = settings.read("max_reply", |node| match node.size()? {
            bytes @ 1..=MOST_BYTES => Ok(bytes),
            _ => Err(node.expected("a size from 1 byte to 1GiB")),
        })?;
        let statuses = settings.get("null_on").map(Node::one_or_many).unwrap_or_default();
        let added = Schema::Fixed([Field::new(field, ty.clone())].into());
        Ok(Self {
            most_bytes: most_bytes.unwrap_or(DEFAULT_MOST_BYTES) as usize,
            null_on: statuses.iter().map(read_status).collect::<Result<_>>()?,
            ty,
            nulls,
            is_json,
            is_batched,
            extension: Extension::new(&input.schema, Vec::new(), added),
        })
    }

    pub fn schema(&self) -> Schema {
        self.extension.schema.clone()
    }

    /// `body` is none if it is too large.
    pub fn parse(&self, body: Option<&[u8]>, rows: usize, credentials: &Credentials) -> Vec<Result<Value, Failure>> {
        let all_fail = |kind, message: String| vec![Err(Failure::new(kind, message)); rows];
        let Some(body) = body else {
            let limit = units::format_size(self.most_bytes as u64);
            return all_fail(FailureKind::Output, format!("the reply is larger than the `max_reply` of {limit}"));
        };
        let Ok(body) = str::from_utf8(body) else {
            return all_fail(FailureKind::Parse, "the reply is not UTF-8 text".into());
        };
        let body = credentials.mask_reply(body.trim_start_matches('\u{feff}'));
        if !self.is_json {
            return vec![Ok(Value::String(body.into_owned()))];
        }
        if body.trim().is_empty() {
            return vec![Ok(Value::Null); rows];
        }
        if !self.is_batched {
            return vec![self.parse_value(&body)];
        }
        match serde_json::from_str::<Vec<&RawValue>>(&body) {
            Ok(items) if items.len() == rows => items.iter().map(|item| self.parse_value(item.get())).collect(),
            Ok(items) => {
                let [items, rows] =
                    [(items.len(), "item"), (rows, "row")].map(|(count, noun)| text::count(count as u64, noun));
                all_fail(FailureKind::Parse, format!("the reply has {items} for a batch of {rows}"))
            }
            Err(_) => all_fail(FailureKind::Parse, "the reply to a batch is not a JSON array".into()),
        }
    }

    fn parse_value(&self, text: &str) -> Result<Value, Failure> {
        let failure = |reason| Failure::new(FailureKind::Parse, format!("cannot read the reply: {reason}"));
        let value = json::parse(text, &self.ty).map_err(failure)?;
        self.nulls.check(&self.ty, &value).map_err(failure)?;
        Ok(value)
    }

    pub fn add_to(&self, rows: &Batch, replies: Vec<Value>) -> Result<Batch> {
        self.extension.apply(rows, vec![column::from_values(&self.ty, replies)?])
    }
}

fn read_status(node: &Node) -> Result<StatusCode> {
    let status = StatusCode::from_bytes(node.text()?.as_bytes()).ok();
    status.filter(|status| (300..600).contains(&status.as_u16())).ok_or_else(|| node.expected("a status such as 404"))
}
