//! No attribute is overlooked: a node is refused unless each one that it sets is read or dismissed.
//!
//! A lowering reads through its `Site`, which keeps a record. `dismissed.rs` lists the attributes that may go
//! unread, with the reasons.

use std::cell::RefCell;

use super::dismissed::is_dismissed;
use crate::error::Result;
use crate::tf::Node;

/// The positions, among one node's stored attributes, of those that have been read.
#[derive(Default)]
pub struct AttributesRead(RefCell<Vec<usize>>);

impl AttributesRead {
    pub fn record(&self, node: &Node, name: &str) {
        let mut read = self.0.borrow_mut();
        if let Some(position) = node.attrs.position(name).filter(|position| !read.contains(position)) {
            read.push(position);
        }
    }

    /// Refuses `node` if it sets an attribute that may matter, and that nothing has read.
    pub fn require_all(&self, node: &Node) -> Result<()> {
        let read = self.0.borrow();
        let mut unread = node.attrs.keys().enumerate().filter(|(position, _)| !read.contains(position));
        match unread.find_map(|(_, name)| must_be_read(node, name).then_some(name)) {
            None => Ok(()),
            Some(name) if node.declares(name) => {
                bail!(Unsupported, "`{name}` is set, and the lowering does not follow it")
            }
            Some(name) => bail!(Unsupported, "`{name}` is set, and is no known attribute of this op"),
        }
    }
}

fn must_be_read(node: &Node, name: &str) -> bool {
    node.may_depend_on(name) && !is_dismissed(&node.op, name)
}
