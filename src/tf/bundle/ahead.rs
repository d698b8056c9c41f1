//! Checks tensors on a spare core, before an import asks for them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use super::{Bundle, Entry, check, checksum};

/// A smaller tensor is checked in less time than it takes to tell another thread.
const LEAST_TENSOR_BYTES: i64 = 32 << 10;
/// Less than this is not worth a thread.
const LEAST_BYTES: i64 = 4 << 20;
const STACK_BYTES: usize = 256 << 10;

/// Ends the checks even if the work panics.
struct Finish<'a>(&'a AtomicBool);

impl Drop for Finish<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Bundle {
    /// Checks tensors for as long as `work` takes. A damaged one is left as it is, and fails when it is read.
    pub fn checking_ahead<T>(&self, work: impl FnOnce() -> T) -> T {
        let bytes = self.worth_checking().fold(0, |total: i64, entry| total.saturating_add(entry.proto.size));
        if bytes < LEAST_BYTES || rayon::current_num_threads() == 1 {
            return work();
        }
        let is_over = AtomicBool::new(false);
        thread::scope(|scope| {
            let _finish = Finish(&is_over);
            let _only_a_help =
                thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || self.check_until(&is_over));
            work()
        })
    }

    fn worth_checking(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| {
            entry.proto.size >= LEAST_TENSOR_BYTES
                && entry.data_type.dtype().is_ok_and(|dtype| dtype.is_float() || dtype.is_integer())
                && !entry.checksum_held.load(Ordering::Relaxed)
                && memchr::memmem::find(&entry.key.to_ascii_lowercase(), b"optimizer").is_none()
        })
    }

    fn check_until(&self, is_over: &AtomicBool) {
        // A model's variables are stored in about the order of its layers.
        let mut entries: Vec<&Entry> = self.worth_checking().collect();
        entries.sort_by_key(|entry| (entry.proto.shard_id, entry.proto.offset));
        for entry in entries.into_iter().take_while(|_| !is_over.load(Ordering::Relaxed)) {
            let is_wanted = || !is_over.load(Ordering::Relaxed) && !entry.is_being_read.load(Ordering::Relaxed);
            if let Ok(stored) = self.stored_bytes(entry)
                && let Some(crc) = checksum::crc32c_while(&stored.data, is_wanted)
                && check(entry, crc, &stored).is_ok()
            {
                entry.checksum_held.store(true, Ordering::Relaxed);
            }
        }
    }
}
