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
        self.0.store(false, Ordering::Relaxed);
    }
}

impl Bundle {
    /// Checks tensors until `work` ends, or that of a call inside it. A damaged one is left to fail when it is read.
    pub fn checking_ahead<T>(&self, work: impl FnOnce() -> T) -> T {
        let bytes = self.worth_checking().fold(0, |total: i64, entry| total.saturating_add(entry.proto.size));
        thread::scope(|scope| {
            let _finish = Finish(&self.is_checking_ahead);
            if bytes >= LEAST_BYTES
                && rayon::current_num_threads() > 1
                && !self.is_checking_ahead.swap(true, Ordering::Relaxed)
            {
                let _only_a_help =
                    thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || self.check_ahead());
            }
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

    fn check_ahead(&self) {
        let goes_on = || self.is_checking_ahead.load(Ordering::Relaxed);
        // A model's variables are stored in about the order of its layers.
        let mut entries: Vec<&Entry> = self.worth_checking().collect();
        entries.sort_by_key(|entry| (entry.proto.shard_id, entry.proto.offset));
        for entry in entries.into_iter().take_while(|_| goes_on()) {
            let is_wanted = || goes_on() && !entry.is_being_read.load(Ordering::Relaxed);
            if let Ok(stored) = self.stored_bytes(entry)
                && let Some(crc) = checksum::crc32c_while(&stored.data, is_wanted)
                && check(entry, crc, &stored).is_ok()
            {
                entry.checksum_held.store(true, Ordering::Relaxed);
            }
        }
    }
}
