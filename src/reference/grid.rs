//! The process grid: one thread for each process, and queues of tensors between them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

use super::machine::{Datum, Machine};
use crate::error::Result;
use crate::ir::views::ParallelPrograms;
use crate::ir::{Attr, Function, Op};
use crate::limits::MAX_PROCESSES;
use crate::tensor::Tensor;

const STACK_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Queue {
    Infeed,
    /// A channel that any process may send to or receive from.
    Shared(i64),
    /// A channel from one process to another.
    Direct {
        channel: i64,
        from: usize,
        to: usize,
    },
}

#[derive(Default)]
struct Post {
    queues: BTreeMap<Queue, VecDeque<Vec<Tensor>>>,
    /// What each blocked process waits for.
    waiting: BTreeMap<usize, Queue>,
    finished: usize,
}

pub struct Grid {
    pub replicas: usize,
    pub partitions: usize,
    /// Whether `run_parallel` made it.
    is_parallel: bool,
    post: Mutex<Post>,
    changed: Condvar,
}

/// One process of a grid. Its `id` is `replica * partitions + partition`.
#[derive(Clone, Copy)]
pub struct Process<'g> {
    pub grid: &'g Grid,
    pub id: usize,
}

impl Grid {
    fn new(replicas: usize, partitions: usize) -> Self {
        Self { replicas, partitions, is_parallel: true, post: Mutex::default(), changed: Condvar::new() }
    }

    pub fn single() -> Self {
        Self { is_parallel: false, ..Self::new(1, 1) }
    }

    pub fn process(&self, id: usize) -> Process<'_> {
        Process { grid: self, id }
    }

    fn post(&self) -> MutexGuard<'_, Post> {
        self.post.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn send(&self, queue: Queue, tensors: Vec<Tensor>) {
        self.post().queues.entry(queue).or_default().push_back(tensors);
        self.changed.notify_all();
    }
}

impl Process<'_> {
    pub fn replica(self) -> usize {
        self.id / self.grid.partitions
    }

    pub fn partition(self) -> usize {
        self.id % self.grid.partitions
    }

    /// Waits for the next tensors, and fails once no process is left that could send them.
    pub fn receive(self, queue: Queue) -> Result<Vec<Tensor>> {
        let mut post = self.grid.post();
        post.waiting.insert(self.id, queue);
        let received = loop {
            if let Some(tensors) = post.queues.get_mut(&queue).and_then(VecDeque::pop_front) {
                break Ok(tensors);
            }
            let stuck = post.waiting.values().filter(|queue| post.queues.get(queue).is_none_or(VecDeque::is_empty));
            if stuck.count() + post.finished == self.grid.replicas * self.grid.partitions {
                break Err(error!(Invalid, "it waits for a value that no process will send"));
            }
            post = self.grid.changed.wait(post).unwrap_or_else(PoisonError::into_inner);
        };
        post.waiting.remove(&self.id);
        received
    }
}

/// Tells the other processes of one's end, however it comes.
struct Running<'g>(&'g Grid);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.post().finished += 1;
        self.0.changed.notify_all();
    }
}

/// `interpreter.run_parallel`: `programs` has a row for each replica and a column for each partition.
pub fn run_parallel(parent: &Machine<'_>, op: &Op, operands: Vec<Datum>) -> Result<Vec<Datum>> {
    if parent.process.grid.is_parallel {
        bail!(Unsupported, "interpreter.run_parallel cannot run inside another");
    }
    let functions = |names: &[Attr]| -> Result<Vec<&Function>> {
        names.iter().map(|name| parent.function(name.as_str().unwrap_or_default())).collect()
    };
    let named = ParallelPrograms::of(op);
    let row = |row: &Attr| if let Attr::Array(names) = row { functions(names) } else { Ok(Vec::new()) };
    let rows = named.grid.iter().map(row).collect::<Result<Vec<_>>>()?;
    let programs = rows.concat();
    let grid = Grid::new(rows.len(), rows.first().map_or(0, Vec::len));
    let is_grid = !programs.is_empty() && rows.iter().all(|row| row.len() == grid.partitions);
    ensure!(is_grid, "interpreter.run_parallel: programs must be a grid of functions");
    if programs.len() > MAX_PROCESSES {
        bail!(Limit, "{} processes are over the limit of {MAX_PROCESSES}", programs.len());
    }
    for feeder in functions(&named.infeed)? {
        grid.send(Queue::Infeed, Datum::tensors(parent.call(feeder, Vec::new())?));
    }
    let module = parent.module;
    let depth = parent.depth.get();
    let mut operands = operands.into_iter();
    thread::scope(|scope| {
        let start = |(id, function): (usize, &Function)| {
            let args: Vec<Datum> = operands.by_ref().take(function.body.args.len()).collect();
            let running = Running(&grid);
            let name = function.name.clone();
            thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || {
                let running = running;
                let machine = Machine::new(module, running.0.process(id));
                machine.depth.set(depth);
                machine.call(machine.function(&name)?, args)
            })
        };
        let threads: Vec<_> = programs.iter().copied().enumerate().map(start).collect();
        let mut results = Vec::new();
        for thread in threads {
            results.extend(thread?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(results)
    })
}
