//! An outline while it is built.

use std::collections::BTreeMap;

use super::{ARGUMENT, Enclosure, Link, Listing, OUTPUT, Provenance, RETURN, Step};
use crate::error::Result;
use crate::limits::{COPIED_BYTES_PER_OP, MAX_COPIED_BYTES, MAX_EXPANDED_OPS};

/// How a node is treated when the outline is simplified.
#[derive(Clone, Default, PartialEq)]
pub enum Role {
    #[default]
    Computes,
    /// Gives each input as the output at the same port, or only gathers control edges.
    Copies,
    /// A small constant, with its text.
    Literal(String),
    Reads,
    /// Checks a value or chooses a branch: what waits for it depends on it.
    Guards,
    Writes,
}

/// An outline before it is simplified.
#[derive(Default)]
pub struct Draft {
    pub nodes: Vec<Step>,
    pub roles: Vec<Role>,
    pub roots: Vec<usize>,
    /// Whether a node changes state, if that was settled before the nodes that only load were added.
    pub changes_state: Option<bool>,
    pub listings: BTreeMap<String, Listing>,
    pub enclosures: Vec<Enclosure>,
    /// The ops of the functions that were expanded, each function counted once.
    distinct_ops: usize,
    /// An estimate of the memory that further expansions of those functions take.
    copied_bytes: usize,
}

impl Draft {
    /// Accounts for a function of `ops` ops before it is expanded. The name of each node will start with `prefix`.
    pub fn charge(&mut self, ops: usize, prefix: &str, is_first_use: bool) -> Result<()> {
        /// A node with a few attributes and inputs.
        const NODE_BYTES: usize = 1024;
        if is_first_use {
            self.distinct_ops += ops;
            return Ok(());
        }
        self.copied_bytes += ops.max(1) * (NODE_BYTES + prefix.len());
        let limit = MAX_COPIED_BYTES + self.distinct_ops * COPIED_BYTES_PER_OP;
        if self.copied_bytes > limit {
            bail!(Limit, "with its calls expanded, the graph is over the limit of {} MiB for its size", limit >> 20);
        }
        Ok(())
    }

    /// Adds `count` blank nodes, and gives the index of the first.
    pub fn reserve(&mut self, count: usize) -> Result<usize> {
        let first = self.nodes.len();
        if first + count > MAX_EXPANDED_OPS {
            bail!(Limit, "with its calls expanded, the graph is over the limit of {MAX_EXPANDED_OPS} nodes");
        }
        self.nodes.resize(first + count, Step::default());
        self.roles.resize(first + count, Role::Computes);
        Ok(first)
    }

    pub fn add(&mut self, step: Step, role: Role) -> Result<Link> {
        let node = self.reserve(1)?;
        self.nodes[node] = step;
        self.roles[node] = role;
        Ok(Link { node, port: 0 })
    }

    pub fn port(&mut self, op: &str, key: &str, inputs: Vec<Link>) -> Result<Link> {
        let link = self.add(Step { inputs, ..Step::new(key, op).with("key", key) }, Role::Computes)?;
        if op == OUTPUT {
            self.roots.push(link.node);
        }
        Ok(link)
    }

    /// Gives back the text of a value, and keeps the value's elements if the text is a hash or a long list.
    pub fn listed(&mut self, text: String, elements: impl FnOnce() -> Option<Listing>) -> String {
        /// Shorter lists are read at a glance.
        const LEAST_NUMBERS: usize = 7;
        const LEAST_STRINGS: usize = 4;
        let least = if text.ends_with("']") { LEAST_STRINGS } else { LEAST_NUMBERS };
        let is_long = text.contains('#') || text.matches(", ").count() + 1 >= least;
        if is_long && !self.listings.contains_key(&text) {
            self.listings.extend(elements().map(|listing| (text.clone(), listing)));
        }
        text
    }

    /// Gives its position.
    pub fn enclose(&mut self, enclosure: Enclosure) -> usize {
        self.enclosures.push(enclosure);
        self.enclosures.len() - 1
    }

    /// Starts a body that is `depth` bodies deep. The names of its arguments begin with `stem`.
    pub fn body(&mut self, enclosure: Enclosure, stem: &str, arguments: usize, depth: usize) -> Result<Body> {
        let name = format!("{}/{}", enclosure.runner, enclosure.role.as_deref().unwrap_or_default());
        let enclosure = self.enclose(enclosure);
        let provenance = Provenance::inside(Some(enclosure));
        let argument = |index| {
            let step = Step::new(format!("{stem}/arg{index}"), ARGUMENT).with("index", index).with("depth", depth);
            self.add(Step { provenance, ..step }, Role::Computes)
        };
        let args = (0..arguments).map(argument).collect::<Result<_>>()?;
        let result = self.add(Step { provenance, ..Step::new(name, RETURN) }, Role::Computes)?;
        Ok(Body { enclosure, args, result })
    }
}

pub struct Body {
    pub enclosure: usize,
    pub args: Vec<Link>,
    /// The node that takes its results.
    pub result: Link,
}
