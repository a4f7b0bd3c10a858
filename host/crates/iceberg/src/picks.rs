//! The settings `keep` and `drop`, which pick the columns that are read or the fields that are written.

use cofferdam_data::base::Result;
use cofferdam_engine::graph::{Node, Settings};

#[derive(Clone, Default)]
pub struct Picks {
    names: Vec<Node>,
    /// Whether the names are those to keep, and not those to drop.
    keeps: bool,
}

impl Picks {
    pub const KEYS: [&str; 2] = ["keep", "drop"];

    pub fn new(settings: Settings<'_>) -> Result<Self> {
        // In Beam, an empty list is the same as none.
        let list = |key| settings.get(key).filter(|node| !node.one_or_many().is_empty());
        match (list("keep"), list("drop")) {
            (Some(_), Some(drop)) => Err(drop.error("give either `keep` or `drop`")),
            (Some(keep), None) => Ok(Self { names: keep.distinct_names()?.to_vec(), keeps: true }),
            (None, Some(drop)) => Ok(Self { names: drop.distinct_names()?.to_vec(), keeps: false }),
            (None, None) => Ok(Self::default()),
        }
    }

    /// Refuses a name that is not among the `known`. `lack` says so, as in "the table has no column".
    pub fn check(&self, known: &[&str], lack: &str) -> Result<()> {
        for node in &self.names {
            let name = node.text()?;
            if !known.contains(&name) {
                return Err(node.error(format!("{lack} `{name}`")).suggest(name, known));
            }
        }
        Ok(())
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|node| node.spelling() == Some(name)) == self.keeps
    }
}
