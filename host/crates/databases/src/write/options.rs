//! What a writer's settings ask for.

use cofferdam_data::base::{Result, Span};
use cofferdam_data::row::Schema;
use cofferdam_engine::graph::Node;

use crate::grant::{Grant, Subject};

/// Those that mean nothing to a `query`.
pub const TABLE_KEYS: [&str; 3] = ["upsert_on", "write_disposition", "create_disposition"];

pub struct Options {
    pub subject: Subject,
    /// The place of the setting that names the subject.
    pub span: Span,
    pub schema: Schema,
    /// The fields of an upsert's key. Without any, rows are inserted.
    pub key: Vec<String>,
    pub replaces: bool,
    pub creates: bool,
}

impl Options {
    pub fn new(grant: &Grant<'_>, schema: &Schema) -> Result<Self> {
        let settings = grant.settings;
        if let Subject::Query(_) = grant.subject {
            if let Some((key, node)) = TABLE_KEYS.iter().find_map(|key| Some((key, settings.get(key)?))) {
                return Err(node.error(format!("`{key}` goes with `table`, not `query`")));
            }
            if *schema == Schema::Open {
                return Err(grant
                    .at
                    .error("a query takes a row's fields in order, and these rows have no fixed fields")
                    .help("list them in a MapToFields, or write to a `table`"));
            }
        }
        let mut key = Vec::new();
        for node in settings.read("upsert_on", Node::distinct_names)?.unwrap_or_default() {
            let name = node.text()?;
            if *schema != Schema::Open && !schema.names().any(|known| known == name) {
                let error = node.error(format!("the rows have no field `{name}`")).for_lack_of(name);
                return Err(error.suggest(name, schema.names()));
            }
            key.push(name.to_owned());
        }
        let replaces = settings.read("write_disposition", |node| {
            node.choice("write disposition", &[("WRITE_APPEND", false), ("WRITE_TRUNCATE", true)])
        })?;
        let creates = settings.read("create_disposition", |node| {
            node.choice("create disposition", &[("CREATE_IF_NEEDED", true), ("CREATE_NEVER", false)])
        })?;
        Ok(Self {
            subject: grant.subject.clone(),
            span: grant.at.span,
            schema: schema.clone(),
            key,
            replaces: replaces.unwrap_or(false),
            creates: creates.unwrap_or(true),
        })
    }

    /// Whether a second run would add its rows to the first one's.
    pub fn appends(&self) -> bool {
        self.key.is_empty() && !self.replaces
    }
}
