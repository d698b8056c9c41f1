//! Shares a kernel's tasks between threads that stay awake from one kernel to the next.
//!
//! Waking one of rayon's workers takes longer than many a kernel. So a thread that runs kernels invites workers to its
//! team, where they watch for work until none has come for a while. It never waits for them to arrive: it does whatever
//! tasks are left. Each member starts on the same share of every kernel, which it then finds in its own cache.

use std::any::Any;
use std::cell::Cell;
use std::num::NonZero;
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

/// Roughly the processor cycles that make one more thread worth its while.
const LEAST_CYCLES_PER_THREAD: usize = 4_000;
/// How long a helper watches for work before it returns to its pool.
const PATIENCE: Duration = Duration::from_micros(500);
/// After so many looks, a waiting thread offers its core to others between looks.
const EAGER_LOOKS: usize = 1_000;

static RUNS_UNDER_WAY: AtomicUsize = AtomicUsize::new(0);

/// Counts a run while it lives. Runs that overlap divide the cores, as a waiting helper would only be in the way.
pub struct Running(());

impl Running {
    pub fn start() -> Self {
        RUNS_UNDER_WAY.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        RUNS_UNDER_WAY.fetch_sub(1, Relaxed);
    }
}

/// Runs `task` for each index below `count`, on as many threads as about so many `cycles` in all are worth.
pub fn for_each(count: usize, cycles: usize, task: &(dyn Fn(usize) + Sync)) {
    thread_local!(static TEAM: Cell<Option<Arc<Team>>> = const { Cell::new(None) });
    let threads = useful_threads(count, cycles);
    if threads <= 1 {
        return (0..count).for_each(task);
    }
    let team = TEAM.take().filter(|team| team.seats.len() >= threads).unwrap_or_else(Team::new);
    team.lead(count, &Job { task, threads, panic: Mutex::new(None) });
    TEAM.set(Some(team));
}

/// Whether work of about so many cycles stays on one thread, however it is cut.
pub fn is_too_little(cycles: usize) -> bool {
    cycles < 2 * LEAST_CYCLES_PER_THREAD
}

fn useful_threads(count: usize, cycles: usize) -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
    let wanted = count.min(cycles / LEAST_CYCLES_PER_THREAD);
    if wanted <= 1 || u32::try_from(count).is_err() {
        return 1;
    }
    match RUNS_UNDER_WAY.load(Relaxed) {
        0 | 1 => wanted.min(rayon::current_num_threads()),
        runs => wanted.min(rayon::current_num_threads()).min(*CORES / runs),
    }
}

struct Job<'a> {
    task: &'a (dyn Fn(usize) + Sync),
    /// How many seats take part.
    threads: usize,
    /// That of a task, which the leader passes on once nobody looks at the job any more.
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

struct Team {
    leader: ThreadId,
    /// The first is the leader's.
    seats: Box<[Apart<Seat>]>,
    /// A [`Job`] on the leader's stack, or null.
    job: AtomicPtr<()>,
    /// How many jobs there have been.
    round: AtomicUsize,
    /// The helpers that may be looking at the job.
    visitors: AtomicUsize,
}

/// A value with cache lines of its own, so that changing it takes nothing else from other threads.
#[derive(Default)]
#[repr(align(128))]
pub struct Apart<T>(T);

impl<T> Deref for Apart<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

#[derive(Default)]
struct Seat {
    /// The tasks that are left of its share: the first in the low half, and the end in the high half.
    tasks: AtomicU64,
    /// Whether a helper has been invited to it, and has not left.
    is_taken: AtomicBool,
}

impl Seat {
    fn take_first(&self) -> Option<usize> {
        let before = self.tasks.fetch_update(Relaxed, Relaxed, |tasks| Self::has_any(tasks).then(|| tasks + 1));
        Some(before.ok()? as u32 as usize)
    }

    fn take_last(&self) -> Option<usize> {
        let before = self.tasks.fetch_update(Relaxed, Relaxed, |tasks| Self::has_any(tasks).then(|| tasks - (1 << 32)));
        Some((before.ok()? >> 32) as usize - 1)
    }

    fn has_any(tasks: u64) -> bool {
        u64::from(tasks as u32) < tasks >> 32
    }
}

impl Team {
    fn new() -> Arc<Self> {
        Arc::new(Self {
            leader: thread::current().id(),
            seats: (0..rayon::current_num_threads()).map(|_| Apart::default()).collect(),
            job: AtomicPtr::default(),
            round: AtomicUsize::new(0),
            visitors: AtomicUsize::new(0),
        })
    }

    fn lead(self: &Arc<Self>, count: usize, job: &Job) {
        let start = |seat: usize| count as u64 * seat as u64 / job.threads as u64;
        for (index, seat) in self.seats[..job.threads].iter().enumerate() {
            seat.tasks.store(start(index) | start(index + 1) << 32, Relaxed);
            if index > 0 && !seat.is_taken.load(Relaxed) {
                seat.is_taken.store(true, Relaxed);
                let team = self.clone();
                rayon::spawn(move || team.help(index));
            }
        }
        // Nothing unwinds from here until the last visitor has gone.
        self.job.store(std::ptr::from_ref(job).cast_mut().cast(), SeqCst);
        self.round.fetch_add(1, Release);
        self.work(job, 0);
        self.job.store(std::ptr::null_mut(), SeqCst);
        wait_until(None, || self.visitors.load(SeqCst) == 0);
        if let Some(panic) = job.panic.lock().unwrap_or_else(PoisonError::into_inner).take() {
            resume_unwind(panic);
        }
    }

    fn help(&self, seat: usize) {
        // A leader that is one of rayon's workers may come across its own invitation.
        let mut is_wanted = thread::current().id() != self.leader;
        while is_wanted {
            let round = self.round.load(Acquire);
            self.visitors.fetch_add(1, SeqCst);
            // SAFETY: the leader withdraws its job, and then waits for the visitors, before the job's borrows end.
            if let Some(job) = unsafe { self.job.load(SeqCst).cast::<Job>().as_ref() }
                && seat < job.threads
            {
                self.work(job, seat);
            }
            self.visitors.fetch_sub(1, Release);
            is_wanted = wait_until(Some(PATIENCE), || self.round.load(Relaxed) != round);
        }
        self.seats[seat].is_taken.store(false, Relaxed);
    }

    /// Does the seat's own tasks, and then the others' from their ends.
    fn work(&self, job: &Job, seat: usize) {
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            std::iter::from_fn(|| self.seats[seat].take_first()).for_each(job.task);
            for other in self.seats[seat + 1..job.threads].iter().chain(&self.seats[..seat]) {
                std::iter::from_fn(|| other.take_last()).for_each(job.task);
            }
        }));
        if let Err(panic) = outcome {
            *job.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
        }
    }
}

/// Whether it came true before the patience ran out.
fn wait_until(patience: Option<Duration>, is_true: impl Fn() -> bool) -> bool {
    for _ in 0..EAGER_LOOKS {
        if is_true() {
            return true;
        }
        std::hint::spin_loop();
    }
    let start = Instant::now();
    while !is_true() {
        if patience.is_some_and(|patience| start.elapsed() > patience) {
            return false;
        }
        thread::yield_now();
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
    }

    #[test]
    fn each_task_runs_once_before_the_call_returns() {
        for threads in [1, 2, 5] {
            on_threads(threads, || {
                for count in (0..40).cycle().take(2_000) {
                    let runs: Vec<AtomicUsize> = (0..count).map(|_| AtomicUsize::new(0)).collect();
                    for_each(count, usize::MAX, &|index| _ = runs[index].fetch_add(1, Relaxed));
                    assert!(runs.iter().all(|runs| runs.load(Relaxed) == 1));
                }
            });
        }
    }

    #[test]
    fn leaders_that_fill_their_pool_do_not_wait_for_helpers() {
        use rayon::prelude::*;
        let total = AtomicUsize::new(0);
        let add_up = |_| for_each(10, usize::MAX, &|index| _ = total.fetch_add(index, Relaxed));
        on_threads(3, || (0..100).into_par_iter().for_each(add_up));
        assert_eq!(total.into_inner(), 100 * 45);
    }

    #[test]
    fn a_panic_in_any_task_reaches_the_caller() {
        for failing in 0..4 {
            let run = || for_each(4, usize::MAX, &|index| assert_ne!(index, failing));
            assert!(on_threads(2, || catch_unwind(run).is_err()));
        }
    }
}
