//! The ops of a block run in their order, and the nodes of a graph in any. Control edges keep the order where it matters.

use crate::tf::conduct::Conduct;

/// What the ops so far have done with state.
#[derive(Default)]
pub struct Order {
    /// The last node that changes state or may fail. It waits for all earlier ones.
    pub last_effect: Option<usize>,
    /// The nodes that have read state since then.
    reads: Vec<usize>,
    /// The most demanding of all.
    pub conduct: Conduct,
}

impl Order {
    /// The nodes that a further one with this conduct must wait for.
    pub fn before(&self, conduct: Conduct) -> Vec<usize> {
        match conduct {
            Conduct::Pure => vec![],
            Conduct::Reads => self.last_effect.into_iter().collect(),
            Conduct::Checks | Conduct::Writes => self.last_effect.iter().chain(&self.reads).copied().collect(),
        }
    }

    pub fn record(&mut self, node: usize, conduct: Conduct) {
        self.conduct = self.conduct.max(conduct);
        match conduct {
            Conduct::Pure => {}
            Conduct::Reads => self.reads.push(node),
            Conduct::Checks | Conduct::Writes => {
                self.last_effect = Some(node);
                self.reads.clear();
            }
        }
    }
}
