//! A table's name in its catalog.

use std::fmt;

use cofferdam_data::base::Result;
use cofferdam_engine::graph::Node;

#[derive(Clone)]
pub struct TableName {
    /// It has at least one level.
    pub namespace: Vec<String>,
    pub table: String,
}

impl TableName {
    /// Each part becomes a folder or a segment of a URL, so none may hold what would end one.
    pub fn parse(node: &Node) -> Result<Self> {
        let text = node.text()?;
        if text.contains(['{', '}']) {
            return Err(node
                .error("a table's name cannot come from the rows")
                .help("use Partition, with one WriteToIceberg for each table"));
        }
        let mut namespace: Vec<String> = text.split('.').map(str::to_owned).collect();
        let is_odd = |letter: char| letter.is_control() || letter == '/' || letter == '\\';
        if namespace.len() < 2 || namespace.iter().any(|part| part.is_empty() || part.contains(is_odd)) {
            return Err(node.expected("a name such as `namespace.table`"));
        }
        let table = namespace.pop().unwrap_or_default();
        Ok(Self { namespace, table })
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", self.namespace.join("."), self.table)
    }
}
