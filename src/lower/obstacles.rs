//! Why a value cannot be computed, and the one error that reports all of it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::rc::Rc;
use std::sync::Arc;

use crate::error::{Error, ErrorKind};
use crate::ir::survey::{Hindrance, Site, Survey};
use crate::tf::DataType;

/// A value that cannot be computed. It is an error only if an output needs it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Blocked(usize);

pub enum Cause {
    NoLowering,
    /// A string or other value that StableHLO has no type for. The ops that use it say more.
    NotNumeric(Option<String>),
    Failed(Error),
}

pub struct Obstacle {
    pub op: String,
    pub node: Arc<str>,
    /// `None` for an input or a variable.
    pub site: Option<Site>,
    /// Such as `line 12`, if the model is MLIR text.
    pub place: Option<String>,
    /// The functions that were called on the way to the node.
    pub calls: Vec<String>,
    pub cause: Cause,
    /// The node's inputs that do convert, where a graph can be cut at them.
    pub sound_inputs: Vec<String>,
}

#[derive(Default)]
pub struct Entry {
    pub obstacle: Option<Rc<Obstacle>>,
    pub sources: Vec<Blocked>,
    /// The tensor's name, if the graph can be cut there.
    pub tensor: Option<String>,
    pub is_numeric: bool,
}

pub struct Obstacles {
    entries: RefCell<Vec<Entry>>,
    /// Whether the module is to run here, and not to be written.
    is_for_a_run: bool,
}

/// Tensors at which to cut so that only the numeric core is left.
#[derive(Default)]
pub struct Cut {
    pub inputs: BTreeSet<String>,
    pub outputs: Vec<String>,
}

impl Obstacles {
    pub fn new(is_for_a_run: bool) -> Self {
        Self { entries: RefCell::default(), is_for_a_run }
    }

    pub fn add(&self, entry: Entry) -> Blocked {
        let mut entries = self.entries.borrow_mut();
        entries.push(entry);
        Blocked(entries.len() - 1)
    }

    /// A value that no node of the walk computes, and that cannot be had: an input or a variable.
    pub fn add_root(&self, op: &str, node: Arc<str>, cause: Cause) -> Blocked {
        let obstacle =
            Obstacle { op: op.to_owned(), node, site: None, place: None, calls: vec![], cause, sound_inputs: vec![] };
        self.add(Entry { obstacle: Some(Rc::new(obstacle)), ..Entry::default() })
    }

    /// One error for everything that stands behind `blocked`.
    pub fn refusal(&self, blocked: &[Blocked]) -> Error {
        refusal(&self.behind(blocked), self.is_for_a_run)
    }

    /// Tells a survey of each node that [`Obstacles::refusal`] counts.
    pub fn tell(&self, survey: &Survey, blocked: &[Blocked]) {
        for obstacle in worth_naming(&self.behind(blocked)) {
            let why = obstacle.why(self.is_for_a_run).to_owned();
            survey.record_hindrance(Hindrance {
                site: obstacle.site,
                op: obstacle.op.clone(),
                node: obstacle.node.to_string(),
                why,
            });
        }
    }

    /// Whether strings, and ops that `is_host_op`, are all that stands behind `blocked`.
    pub fn need_only_the_host(&self, blocked: &[Blocked], is_host_op: impl Fn(&str) -> bool) -> bool {
        let is_for_the_host = |obstacle: &Rc<Obstacle>| match &obstacle.cause {
            Cause::NotNumeric(_) => true,
            Cause::NoLowering => is_host_op(&obstacle.op),
            Cause::Failed(error) => error.message() == DataType::STRING.lacking().message(),
        };
        self.behind(blocked).iter().all(is_for_the_host)
    }

    /// A value that all of `sources` block.
    pub fn join(&self, sources: impl IntoIterator<Item = Blocked>) -> Option<Blocked> {
        let sources: Vec<Blocked> = sources.into_iter().collect::<BTreeSet<_>>().into_iter().collect();
        match sources[..] {
            [] | [_] => sources.first().copied(),
            _ => Some(self.add(Entry { sources, is_numeric: true, ..Entry::default() })),
        }
    }

    /// The text of a string constant.
    pub fn text(&self, blocked: Blocked) -> Option<String> {
        if let Cause::NotNumeric(text) = &self.entries.borrow()[blocked.0].obstacle.as_ref()?.cause {
            text.clone()
        } else {
            None
        }
    }

    /// Visits each entry behind `start` once; `visit` says whether to go on to its sources.
    fn search(&self, start: &[Blocked], mut visit: impl FnMut(Blocked, &Entry) -> bool) {
        let entries = self.entries.borrow();
        let mut pending = start.to_vec();
        let mut seen = BTreeSet::new();
        while let Some(blocked) = pending.pop() {
            if seen.insert(blocked) && visit(blocked, &entries[blocked.0]) {
                pending.extend(&entries[blocked.0].sources);
            }
        }
    }

    /// The obstacles behind `blocked`, in the order in which they were met.
    fn behind(&self, blocked: &[Blocked]) -> Vec<Rc<Obstacle>> {
        let mut found = BTreeMap::new();
        self.search(blocked, |id, entry| {
            found.extend(entry.obstacle.clone().map(|obstacle| (id, obstacle)));
            true
        });
        let mut obstacles: Vec<Rc<Obstacle>> = found.into_values().collect();
        obstacles.dedup_by(|a, b| Rc::ptr_eq(a, b));
        obstacles
    }

    /// Where to cut off what comes before and after the numbers. Each output is a tensor's name.
    pub fn numeric_core(&self, outputs: &[(String, Option<Blocked>)]) -> Option<Cut> {
        let mut cut = Cut::default();
        let mut ends = vec![];
        let mut possible = true;
        for (name, blocked) in outputs {
            let Some(blocked) = blocked else {
                cut.outputs.push(name.clone());
                continue;
            };
            self.search(&[*blocked], |id, entry| {
                if entry.is_numeric {
                    let name = if id == *blocked { Some(name) } else { entry.tensor.as_ref() };
                    if let Some(name) = name {
                        ends.push((id, name.clone()));
                    }
                } else if let Some(obstacle) = &entry.obstacle {
                    cut.outputs.extend(obstacle.sound_inputs.iter().cloned());
                }
                !entry.is_numeric
            });
        }
        let entries = self.entries.borrow();
        let starts_the_core = |entry: &Entry| {
            entry.obstacle.is_some() || entry.sources.iter().any(|source| !entries[source.0].is_numeric)
        };
        ends.retain(|(id, _)| !starts_the_core(&entries[id.0]));
        self.search(&ends.iter().map(|end| end.0).collect::<Vec<_>>(), |_, entry| {
            if starts_the_core(entry) {
                possible &= entry.tensor.is_some();
                cut.inputs.extend(entry.tensor.clone());
            }
            !starts_the_core(entry)
        });
        cut.outputs.extend(ends.into_iter().map(|end| end.1));
        let mut seen = BTreeSet::new();
        cut.outputs.retain(|name| seen.insert(name.clone()));
        (possible && !cut.outputs.is_empty()).then_some(cut)
    }
}

impl Obstacle {
    fn why(&self, is_for_a_run: bool) -> &str {
        match &self.cause {
            Cause::NoLowering if is_for_a_run => "it has no StableHLO form, and is no op of the host",
            Cause::NoLowering => "it has no StableHLO form",
            Cause::NotNumeric(_) => "its value is not numeric",
            Cause::Failed(error) => error.message(),
        }
    }

    fn place(&self) -> String {
        let through = if self.calls.is_empty() { String::new() } else { format!(" in {}", self.calls.join(" > ")) };
        let line = self.place.as_ref().map(|place| format!(" on {place}")).unwrap_or_default();
        format!("node `{}`{line}{through}", self.node)
    }
}

/// A value that is not numeric counts only if no op explains more.
fn worth_naming(obstacles: &[Rc<Obstacle>]) -> impl Iterator<Item = &Obstacle> {
    let is_mere_type = |obstacle: &Obstacle| matches!(obstacle.cause, Cause::NotNumeric(_));
    let only_types = obstacles.iter().all(|obstacle| is_mere_type(obstacle));
    obstacles.iter().map(|obstacle| &**obstacle).filter(move |obstacle| only_types || !is_mere_type(obstacle))
}

/// One error for all of `obstacles`. Damage comes first, since it may explain the rest.
fn refusal(obstacles: &[Rc<Obstacle>], is_for_a_run: bool) -> Error {
    for obstacle in obstacles {
        match &obstacle.cause {
            Cause::Failed(error) if error.kind() == ErrorKind::Usage => return error.clone(),
            Cause::Failed(error) if error.kind() != ErrorKind::Unsupported => {
                return error.clone().context(format_args!("{} {}", obstacle.op, obstacle.place()));
            }
            _ => {}
        }
    }
    let mut by_op = BTreeMap::<&str, Vec<&Obstacle>>::new();
    for obstacle in worth_naming(obstacles) {
        by_op.entry(&obstacle.op).or_default().push(obstacle);
    }
    let work = if is_for_a_run { "a run" } else { "conversion" };
    let mut message = match by_op.len() {
        1 => format!("1 op type stands in the way of {work}"),
        count => format!("{count} op types stand in the way of {work}"),
    };
    let mut next_steps = BTreeSet::new();
    for (op, nodes) in by_op {
        if let Cause::Failed(error) = &nodes[0].cause {
            next_steps.extend(error.next_step().cloned());
        }
        let why = nodes[0].why(is_for_a_run);
        let others = if nodes.len() > 1 { format!(", and {} more", nodes.len() - 1) } else { String::new() };
        let _ = write!(message, "\n  {op}: {why} ({}{others})", nodes[0].place());
    }
    let error = Error::new(ErrorKind::Unsupported, message);
    match next_steps.into_iter().reduce(|all, step| wording![all, "; ", step]) {
        Some(hint) => error.hint(hint),
        None => error,
    }
}
