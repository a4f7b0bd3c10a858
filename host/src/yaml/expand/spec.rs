use crate::base::Result;
use crate::graph::Node;

const COMMON_KEYS: [&str; 5] = ["type", "name", "input", "windowing", "resource_hints"];
const MEMBER_KEYS: [&str; 4] = ["source", "transforms", "sink", "extra_transforms"];

/// One transform as it was written, with its keys checked.
#[derive(Clone, Copy)]
pub struct Spec<'a> {
    pub node: &'a Node,
    pub kind: &'a str,
}

impl<'a> Spec<'a> {
    pub fn pipeline(node: &'a Node) -> Result<Self> {
        let keys = [&["type", "name", "windowing", "resource_hints"], &MEMBER_KEYS[..]].concat();
        let kinds = [("composite", "composite"), ("chain", "chain")];
        let kind = node.settings("a pipeline", &keys)?.read("type", |kind| kind.choice("pipeline type", &kinds))?;
        Ok(Self { node, kind: kind.unwrap_or("composite") })
    }

    pub fn new(node: &'a Node) -> Result<Self> {
        if !node.is_map() {
            return Err(node.expected("a transform, such as `type: Create`"));
        }
        let all_keys = [&COMMON_KEYS[..], &MEMBER_KEYS, &["output", "config"]].concat();
        let settings = node
            .settings("a transform", &all_keys)
            .map_err(|error| error.help("a transform's own settings go under `config`"))?;
        let spec = Self { node, kind: settings.require("type")?.text()? };
        let own_keys = if spec.is_composite() { [&MEMBER_KEYS[..], &["output"]].concat() } else { vec!["config"] };
        node.settings(&format!("`type: {}`", spec.kind), &[&COMMON_KEYS[..], &own_keys].concat())?;
        settings.read("name", Node::text)?;
        Ok(spec)
    }

    pub fn is_composite(&self) -> bool {
        matches!(self.kind, "composite" | "chain")
    }

    pub fn kind_node(&self) -> &'a Node {
        self.node.get("type").unwrap_or(self.node)
    }

    pub fn name(&self) -> Option<&'a str> {
        self.node.get("name").and_then(Node::spelling)
    }

    /// A composite's transforms, and how many of them come before `extra_transforms`.
    pub fn members(&self) -> Result<(Vec<Spec<'a>>, usize)> {
        let list = |key| self.node.get(key).map_or(Ok(&[][..]), Node::items);
        let main: Vec<_> =
            self.node.get("source").into_iter().chain(list("transforms")?).chain(self.node.get("sink")).collect();
        if main.is_empty() {
            return Err(self.node.error("there are no `transforms` here"));
        }
        let members = main.iter().copied().chain(list("extra_transforms")?).map(Spec::new);
        Ok((members.collect::<Result<_>>()?, main.len()))
    }
}

pub fn error_handler(transform: &Node) -> Option<&Node> {
    transform.get("config")?.get("error_handling")?.get("error_handler")
}

/// Whether `transform`, or one inside it, sends its dead letters to the handler `name`.
pub fn uses_handler(transform: &Node, name: &str) -> bool {
    let mut members = MEMBER_KEYS.iter().filter_map(|key| transform.get(key)).flat_map(Node::one_or_many);
    error_handler(transform).and_then(Node::spelling) == Some(name) || members.any(|member| uses_handler(member, name))
}
