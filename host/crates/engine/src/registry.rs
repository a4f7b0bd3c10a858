//! The types of transform that a pipeline may name.
//!
//! The engine has only the core transforms. Each connector's crate adds its own, and so can an embedding program.

use std::collections::BTreeMap;

use cofferdam_data::base::{Error, Result};

use crate::functions::Distribution;
use crate::graph::Node;
use crate::tenancy::{Connection, System};
use crate::transforms::expression::SqlLanguage;
use crate::transforms::late::LateRows;
use crate::transforms::{self, Bind, output_schema};

/// Fails on a setting that a connection's client does not know. It sends nothing.
pub type CheckConnection = fn(&Connection) -> Result<()>;

/// The keys of every type that calls a function.
pub const FUNCTION_KEYS: &[&str] = &["language", "dependencies", "side_inputs", "limits", "error_handling"];

/// What a pipeline can give as a transform's `type`.
#[derive(Clone, Copy)]
pub struct TransformType {
    /// As a pipeline spells it.
    pub name: &'static str,
    /// The keys of its `config`, in groups that types can share. Any other key is refused.
    pub keys: &'static [&'static [&'static str]],
    /// Checks the settings against the input, and adds the steps.
    pub bind: Bind,
}

impl TransformType {
    /// Its own keys, and those that the engine reads for it.
    pub fn all_keys(&self) -> Vec<&'static str> {
        let mut keys = self.keys.concat();
        keys.push(output_schema::KEY);
        // Rows can be late for a grouping, for a stateful function, and for whatever takes side inputs.
        if keys.contains(&LateRows::KEY) || keys.contains(&"side_inputs") {
            keys.push(LateRows::DROP_KEY);
        }
        keys
    }
}

/// The types of transform that a job knows, by name.
#[derive(Clone)]
pub struct Registry {
    types: BTreeMap<&'static str, TransformType>,
    /// The types that this build leaves out, each with the Cargo feature that has it.
    left_out: BTreeMap<&'static str, &'static str>,
    connections: Vec<(System, CheckConnection)>,
    /// What fetches components and checks their signatures, if this build has that.
    #[doc(hidden)]
    pub distribution: Option<&'static dyn Distribution>,
    /// What binds `language: sql`, if this build has that.
    #[doc(hidden)]
    pub sql: Option<SqlLanguage>,
}

impl Registry {
    /// The transforms that read and write nothing outside the job.
    pub fn core() -> Self {
        let types = transforms::ALL.iter().map(|ty| (ty.name, *ty)).collect();
        Self { types, left_out: BTreeMap::new(), connections: Vec::new(), distribution: None, sql: None }
    }

    /// Adds a type, in the place of any other of that name.
    pub fn add(&mut self, ty: TransformType) {
        self.types.insert(ty.name, ty);
    }

    /// Says which Cargo feature has some types that this build lacks.
    #[doc(hidden)]
    pub fn leave_out(&mut self, feature: &'static str, names: &[&'static str]) {
        self.left_out.extend(names.iter().map(|name| (*name, feature)));
    }

    /// Lets a server grant connections to `system`.
    #[doc(hidden)]
    pub fn add_system(&mut self, system: System, check: CheckConnection) {
        self.connections.push((system, check));
    }

    /// Checks a connection's settings with the connector that would use them.
    #[doc(hidden)]
    pub fn check_connection(&self, connection: &Connection) -> Result<()> {
        match self.connections.iter().find(|(system, _)| *system == connection.system) {
            Some((_, check)) => check(connection),
            None => Err(Error::invalid("this build has no connector for that type of connection")),
        }
    }

    /// The names of its types, in order.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.types.keys().copied()
    }

    /// Its types, in order of name.
    pub fn types(&self) -> impl Iterator<Item = &TransformType> {
        self.types.values()
    }

    /// The type that `kind` names.
    pub(crate) fn find(&self, kind: &Node) -> Result<TransformType> {
        let name = kind.text()?;
        if let Some(ty) = transforms::EMBEDDED.iter().find(|ty| ty.name == name) {
            return Ok(*ty);
        }
        if let Some(feature) = self.left_out.get(name).filter(|_| !self.types.contains_key(name)) {
            return Err(kind
                .error(format!("this build of Cofferdam has no `{name}`"))
                .help(format!("build it with the Cargo feature `{feature}`")));
        }
        let types: Vec<_> = self.types.iter().map(|(name, ty)| (*name, *ty)).collect();
        kind.choice("transform type", &types)
    }
}
