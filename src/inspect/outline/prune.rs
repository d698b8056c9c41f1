//! Parts of an outline: what an earlier snapshot would hold, and what serving needs.

use super::{FETCHABLE, Link, ON_LOAD, ON_PYTHON_LOAD, Outline, Step, detail_name};

fn loads(node: &Step) -> bool {
    [ON_LOAD, ON_PYTHON_LOAD].contains(&node.op.as_str())
}

impl Outline {
    /// Takes out what version 1 of snapshots lacks.
    pub fn reduce_to_version_1(&mut self) {
        let is_later = |node: &Step| [ON_PYTHON_LOAD, FETCHABLE].contains(&node.op.as_str());
        let roots = self.sinks().filter(|&node| !is_later(&self.nodes[node])).collect();
        self.keep(&self.ancestors(roots));
        for node in &mut self.nodes {
            node.attrs.retain(|name, _| detail_name(name).is_none());
            node.table = None;
        }
    }

    /// Takes out the steps of loading that touch nothing which a call uses.
    pub fn reduce_to_serving(&mut self) {
        let roots: Vec<usize> = self.sinks().filter(|&node| !loads(&self.nodes[node])).collect();
        let is_called = self.ancestors(roots.clone());
        let mut is_kept = self.ancestors(self.linked_by_data(&is_called));
        // The ops that only gather these steps differ with the steps that are gone, so one node waits for them all.
        let mut is_awaited = vec![false; self.nodes.len()];
        for node in (0..self.nodes.len()).filter(|&node| is_kept[node]) {
            self.nodes[node].links().for_each(|link| is_awaited[link.node] = true);
        }
        let last_steps = (0..self.nodes.len()).filter(|&node| is_kept[node] && !is_called[node] && !is_awaited[node]);
        let after: Vec<Link> = last_steps.map(|node| Link { node, port: 0 }).collect();
        if !after.is_empty() {
            self.nodes.push(Step { after, ..Step::new(ON_LOAD, ON_LOAD) });
            is_kept.push(true);
        }
        self.keep(&is_kept);
    }

    /// Whether a call needs each node.
    pub fn called(&self) -> Vec<bool> {
        let is_root = |node: &Step| !loads(node) && node.op != FETCHABLE;
        self.ancestors(self.sinks().filter(|&node| is_root(&self.nodes[node])).collect())
    }

    /// The nodes that no other takes or waits for.
    fn sinks(&self) -> impl Iterator<Item = usize> {
        let mut is_sink = vec![true; self.nodes.len()];
        self.nodes.iter().flat_map(Step::links).for_each(|link| is_sink[link.node] = false);
        (0..self.nodes.len()).filter(move |&node| is_sink[node])
    }

    /// Whether each node is one of these, or is needed by one.
    fn ancestors(&self, mut pending: Vec<usize>) -> Vec<bool> {
        let mut is_needed = vec![false; self.nodes.len()];
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut is_needed[node], true) {
                pending.extend(self.nodes[node].links().map(|link| link.node));
            }
        }
        is_needed
    }

    /// The marked nodes, and those that data edges join to them in either direction.
    fn linked_by_data(&self, marked: &[bool]) -> Vec<usize> {
        let mut neighbours = vec![Vec::new(); self.nodes.len()];
        for (user, node) in self.nodes.iter().enumerate() {
            for link in &node.inputs {
                neighbours[user].push(link.node);
                neighbours[link.node].push(user);
            }
        }
        let mut found: Vec<usize> = (0..marked.len()).filter(|&node| marked[node]).collect();
        let mut is_found = marked.to_vec();
        let mut next = 0;
        while let Some(&node) = found.get(next) {
            found.extend(neighbours[node].iter().filter(|&&other| !std::mem::replace(&mut is_found[other], true)));
            next += 1;
        }
        found
    }

    /// What is kept must include all that it needs.
    fn keep(&mut self, is_kept: &[bool]) {
        let kept_before =
            |count: &mut usize, &is_kept: &bool| Some(std::mem::replace(count, *count + usize::from(is_kept)));
        let positions: Vec<usize> = is_kept.iter().scan(0, kept_before).collect();
        let mut marks = is_kept.iter();
        self.nodes.retain(|_| marks.next() == Some(&true));
        for node in &mut self.nodes {
            node.inputs.iter_mut().chain(&mut node.after).for_each(|link| link.node = positions[link.node]);
        }
    }
}
