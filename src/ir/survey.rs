//! What an import learns of each node of its source, for reports about layers.
//!
//! Names do not tell nodes apart: JAX gives one name to many ops, and a function may be called twice. So a builder that
//! surveys marks its ops with a [`Site`], which anything that walks the same source can work out for itself.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Dim, Loc, Op, TensorType, Type};
use crate::tensor::DType;

/// One node in one call of its function: a hash of the way there. The default is the top-level graph, or the entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Site(u64);

impl Site {
    /// The TensorFlow node at this index of the graph that this site is.
    pub fn node(self, index: usize) -> Self {
        Self(xxh3_64_with_seed(&(index as u64).to_le_bytes(), self.0))
    }

    /// The graph of a function that the TensorFlow node at this site runs.
    pub fn function(self, name: &str) -> Self {
        Self(xxh3_64_with_seed(name.as_bytes(), !self.0))
    }

    /// An op of the StableHLO function that this site calls. Ops without results share one site.
    pub fn op(self, op: &Op) -> Self {
        self.node(op.results.first().map_or(usize::MAX, |result| result.index()))
    }
}

/// What one output of a node turned out to be.
#[derive(Clone, Debug)]
pub enum Seen {
    Tensor(TensorType),
    List(DType),
    /// It cannot be computed.
    Blocked,
    /// A handle, a token, or a result that nothing needs.
    Other,
}

impl Seen {
    pub fn of(ty: &Type) -> Self {
        ty.as_tensor().cloned().map_or(Self::Other, Self::Tensor)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Sighting {
    /// The call, loop or branch that the node is in.
    pub within: Option<Site>,
    pub outputs: Vec<Seen>,
    /// Whether none of them could be computed, when it was last met.
    pub is_blocked: bool,
}

/// A node that stands in the way.
#[derive(Clone, Debug)]
pub struct Hindrance {
    /// `None` for an input or a variable.
    pub site: Option<Site>,
    pub op: String,
    pub node: String,
    pub why: String,
}

#[derive(Debug, Default)]
pub struct Survey {
    sightings: RefCell<FxHashMap<Site, Sighting>>,
    hindrances: RefCell<Vec<Hindrance>>,
}

impl Survey {
    /// `outer` is the location that the builder had before the node. A node in a loop is met several times, and keeps
    /// the sizes that it had each time.
    pub fn record(&self, site: Site, outer: &Loc, mut outputs: Vec<Seen>) {
        let mut sightings = self.sightings.borrow_mut();
        let sighting = sightings.entry(site).or_default();
        let is_blocked = !outputs.is_empty() && outputs.iter().all(|output| matches!(output, Seen::Blocked));
        for (now, before) in outputs.iter_mut().zip(&sighting.outputs) {
            match (&mut *now, before) {
                (Seen::Tensor(now), Seen::Tensor(before)) if now.rank() == before.rank() => {
                    let differing = now.shape.iter_mut().zip(&before.shape).filter(|(now, before)| now != before);
                    differing.for_each(|(size, _)| *size = Dim::Unknown);
                }
                (Seen::Other | Seen::Blocked, _) => *now = before.clone(),
                _ => {}
            }
        }
        *sighting = Sighting { within: outer.site(), outputs, is_blocked };
    }

    pub fn record_hindrance(&self, hindrance: Hindrance) {
        self.hindrances.borrow_mut().push(hindrance);
    }

    pub fn take_sightings(&self) -> FxHashMap<Site, Sighting> {
        self.sightings.take()
    }

    pub fn take_hindrances(&self) -> Vec<Hindrance> {
        self.hindrances.take()
    }
}
