//! A computation as it is prepared for each shape of its inputs, and kept for the next call.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use crate::error::Result;
use crate::fast::Executable;
use crate::tensor::Tensor;
use crate::threads::on_large_stack;
use crate::verify::IndexRanges;

/// The computation, imported and planned for arguments of certain shapes.
pub struct Prepared {
    pub executable: Executable,
    /// Its results are the outputs, then the new values of these variables, then the taps.
    pub changed_variables: Vec<usize>,
    /// The names of the tapped tensors, in the order of their computation.
    pub taps: Vec<String>,
    pub index_ranges: IndexRanges,
    pub is_shallow: bool,
    /// The arguments, if it has them built in.
    pub only_for: Option<Vec<Tensor>>,
}

struct Entry {
    shapes: Vec<Vec<usize>>,
    /// Threads that bring the same new shapes at once wait here for one of them to prepare it.
    prepared: OnceLock<Result<Arc<Prepared>>>,
}

pub struct Plans {
    /// The one that was used last is last.
    entries: Mutex<Vec<Arc<Entry>>>,
    capacity: usize,
}

impl Plans {
    pub fn new(capacity: usize) -> Self {
        Self { entries: Mutex::default(), capacity }
    }

    fn entries(&self) -> MutexGuard<'_, Vec<Arc<Entry>>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What is kept for the shapes of these arguments, or else what `prepare` makes.
    pub fn get(
        &self,
        arguments: &[Tensor],
        prepare: impl FnOnce() -> Result<Prepared> + Send,
    ) -> Result<Arc<Prepared>> {
        let entry = self.entry_for(arguments);
        if let Some(Ok(prepared)) = entry.prepared.get() {
            return Ok(prepared.clone());
        }
        let outcome = on_large_stack(|| entry.prepared.get_or_init(|| prepare().map(Arc::new)).clone());
        let mut entries = self.entries();
        if outcome.is_err() {
            // Shapes that the model refuses must not push out those that it serves.
            entries.retain(|other| !Arc::ptr_eq(other, &entry));
        } else {
            let surplus = entries.len().saturating_sub(self.capacity);
            entries.drain(..surplus);
        }
        outcome
    }

    fn entry_for(&self, arguments: &[Tensor]) -> Arc<Entry> {
        let shapes = || arguments.iter().map(Tensor::shape);
        let mut entries = self.entries();
        let entry = match entries.iter().rposition(|entry| entry.shapes.iter().map(Vec::as_slice).eq(shapes())) {
            Some(position) => entries.remove(position),
            None => Arc::new(Entry { shapes: shapes().map(<[usize]>::to_vec).collect(), prepared: OnceLock::new() }),
        };
        entries.push(entry.clone());
        entry
    }
}
