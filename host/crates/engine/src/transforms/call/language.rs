//! A transform's `language`.

use cofferdam_data::base::{Error, Result};
use cofferdam_toolchain::Interpreter;

use crate::graph::Node;
use crate::transforms::Binder;
use crate::transforms::expression::SqlLanguage;

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    /// Fields, literals and operators. Any language can also name a component's functions.
    Generic,
    Inline(Interpreter),
    Sql,
    /// One of Beam's, whose code cannot run here.
    Foreign(&'static str),
}

const NAMES: [(&str, Language); 7] = [
    ("generic", Language::Generic),
    ("wasm", Language::Generic),
    ("python", Language::Inline(Interpreter::Python)),
    ("javascript", Language::Inline(Interpreter::Javascript)),
    ("java", Language::Foreign("java")),
    ("sql", Language::Sql),
    ("calcite", Language::Sql),
];

impl Language {
    pub fn of(config: &Node) -> Result<Self> {
        config.get("language").map_or(Ok(Self::Generic), |node| node.choice("language", &NAMES))
    }

    /// The interpreter for the code at `node`.
    pub fn interpreter(self, node: &Node) -> Result<Interpreter> {
        match self {
            Self::Inline(interpreter) => Ok(interpreter),
            Self::Generic => Err(Self::suggest(node.error("this is code, but the transform names no language for it"))),
            Self::Sql => Err(node
                .error("`language: sql` has only expressions, and a function is needed here")
                .help("write it in `language: python` or `javascript`, or use the transform `Sql`")),
            Self::Foreign(name) => Err(node.error(format!("code in `language: {name}` cannot run here")).help(
                "write it in `language: python` or `javascript`, or name a function that `cofferdam build` made",
            )),
        }
    }

    /// What binds the SQL at `node`, if this build has that.
    pub fn sql(binder: &Binder<'_>, node: &Node) -> Result<SqlLanguage> {
        binder.environment.sql.ok_or_else(|| {
            node.error("this build of Cofferdam has no `language: sql`").help("build it with the Cargo feature `sql`")
        })
    }

    pub fn suggest(error: Error) -> Error {
        error.help("for code, add `language: python` or `language: javascript` to the config")
    }
}
