//! From a draft to the outline's canonical form.

use xxhash_rust::xxh3::xxh3_64;

use super::{Draft, Link, ON_LOAD, ON_PYTHON_LOAD, Outline, Role, Step, UniqueNames, detail_name, mix};

impl Draft {
    pub(super) fn simplified(mut self) -> Outline {
        self.drop_idle_control_edges();
        let is_idle = |node: &Step| [ON_LOAD, ON_PYTHON_LOAD].contains(&node.op.as_str()) && node.after.is_empty();
        self.roots.retain(|&root| !is_idle(&self.nodes[root]));
        self.skip_copies();
        self.absorb_literals();
        self.order_control_edges();
        let order = postorder(&self.nodes, &self.roots);
        let mut position = vec![0; self.nodes.len()];
        order.iter().enumerate().for_each(|(new, &old)| position[old] = new);
        let mut names = UniqueNames::default();
        let renumbered = |old: usize| {
            let mut step = std::mem::take(&mut self.nodes[old]);
            step.inputs.iter_mut().chain(&mut step.after).for_each(|link| link.node = position[link.node]);
            step.after.sort();
            step.after.dedup();
            let name = names.claim(&step.name);
            step.provenance.suffix_bytes = name.len() - step.name.len();
            Step { name, ..step }
        };
        let nodes: Vec<Step> = order.into_iter().map(renumbered).collect();
        let texts = nodes.iter().flat_map(|node| node.attrs.values());
        let listings = texts.filter_map(|text| self.listings.remove_entry(text)).collect();
        Outline { nodes, listings, enclosures: self.enclosures }
    }

    /// Waiting for a node means nothing unless an effect or a branch lies behind it.
    fn drop_idle_control_edges(&mut self) {
        let mut users = vec![Vec::new(); self.nodes.len()];
        for (user, node) in self.nodes.iter().enumerate() {
            node.links().for_each(|link| users[link.node].push(user));
        }
        let state_changes = self.changes_state.unwrap_or_else(|| self.roles.contains(&Role::Writes));
        let orders =
            |role: &Role| matches!(role, Role::Guards | Role::Writes) || (state_changes && *role == Role::Reads);
        let mut pending: Vec<usize> = (0..self.nodes.len()).filter(|&node| orders(&self.roles[node])).collect();
        let mut matters = vec![false; self.nodes.len()];
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut matters[node], true) {
                pending.extend(&users[node]);
            }
        }
        self.nodes.iter_mut().for_each(|node| node.after.retain(|link| matters[link.node]));
    }

    fn is_plain_copy(&self, node: usize) -> bool {
        self.roles[node] == Role::Copies && self.nodes[node].after.is_empty()
    }

    /// The tensor behind a chain of copies. The chain is shortened on the way, so that each is walked once.
    fn source(&mut self, mut link: Link) -> Link {
        let mut chain = Vec::new();
        while let Some(&next) = self.nodes[link.node].inputs.get(link.port).filter(|_| self.is_plain_copy(link.node)) {
            // Pointing each copy at itself ends the walk around a cycle.
            self.nodes[link.node].inputs[link.port] = link;
            if next == link {
                break;
            }
            chain.push(std::mem::replace(&mut link, next));
        }
        chain.into_iter().for_each(|copy| self.nodes[copy.node].inputs[copy.port] = link);
        link
    }

    fn skip_copies(&mut self) {
        for node in 0..self.nodes.len() {
            for slot in 0..self.nodes[node].inputs.len() {
                self.nodes[node].inputs[slot] = self.source(self.nodes[node].inputs[slot]);
            }
            for slot in 0..self.nodes[node].after.len() {
                let link = self.nodes[node].after[slot];
                if self.nodes[link.node].inputs.len() == 1 {
                    self.nodes[node].after[slot] = self.source(link);
                }
            }
        }
    }

    fn absorb_literals(&mut self) {
        let mut literals = Vec::new();
        for (role, node) in self.roles.iter().zip(&mut self.nodes) {
            literals.push(match role {
                Role::Literal(text) if node.after.is_empty() => Some((text, std::mem::take(&mut node.attrs))),
                Role::Literal(text) => {
                    node.attrs.insert("value".into(), text.clone());
                    None
                }
                _ => None,
            });
        }
        for node in &mut self.nodes {
            for slot in 0..node.inputs.len() {
                let Some((text, details)) = &literals[node.inputs[slot].node] else { continue };
                node.attrs.insert(format!("input {slot}"), text.to_string());
                for (name, value) in details {
                    node.add_detail(&format!("{} of input {slot}", detail_name(name).unwrap_or(name)), value);
                }
            }
            node.inputs.retain(|link| literals[link.node].is_none());
        }
    }

    /// Control edges have no order of their own, so they get that of the structure behind them, then of its weights.
    fn order_control_edges(&mut self) {
        if self.nodes.iter().all(|node| node.after.len() < 2) {
            return;
        }
        let mut hashes = vec![[0; 2]; self.nodes.len()];
        let order = postorder(&self.nodes, &self.roots);
        for &index in &order {
            let node = &self.nodes[index];
            let weight = node.weight.as_ref().map(String::as_bytes).or(node.constant.as_ref().map(|t| t.as_bytes()));
            let own = [node.label(), weight.map_or(0, xxh3_64)];
            hashes[index] = [0, 1].map(|kind| {
                let behind = |link: &Link| {
                    let is_back_edge = closes_loop(&self.nodes[link.node]);
                    mix(if is_back_edge { 0 } else { hashes[link.node][kind] }, [link.port as u64])
                };
                let waited = node.after.iter().map(behind).fold(0, u64::wrapping_add);
                mix(own[kind], node.inputs.iter().map(behind).chain([waited]))
            });
        }
        for index in order {
            let mut after = std::mem::take(&mut self.nodes[index].after);
            after.sort_by_key(|link| (hashes[link.node], link.port, &self.nodes[link.node].name));
            self.nodes[index].after = after;
        }
    }
}

fn closes_loop(node: &Step) -> bool {
    node.op.ends_with("NextIteration")
}

/// The nodes that the roots need, each after its inputs. The back edge of a loop is followed last.
fn postorder(nodes: &[Step], roots: &[usize]) -> Vec<usize> {
    let mut order = Vec::new();
    let mut seen = vec![false; nodes.len()];
    let mut starts = std::collections::VecDeque::from(roots.to_vec());
    let mut stack = Vec::new();
    while let Some(start) = starts.pop_front() {
        if !std::mem::replace(&mut seen[start], true) {
            stack.push((start, nodes[start].links()));
        }
        while let Some((node, links)) = stack.last_mut() {
            match links.next().map(|link| link.node) {
                None => {
                    order.push(*node);
                    stack.pop();
                }
                Some(next) if seen[next] => {}
                Some(next) if closes_loop(&nodes[next]) => starts.push_back(next),
                Some(next) => {
                    seen[next] = true;
                    stack.push((next, nodes[next].links()));
                }
            }
        }
    }
    order
}
