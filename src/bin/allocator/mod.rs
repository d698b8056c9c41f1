//! The commands' allocator. Importing a graph is mostly small allocations.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Rust allocates before `main`, which is too late for these settings.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod settings {
    use std::ffi::{CStr, c_char, c_int, c_long};

    use mimalloc::sys::{mi_option_allow_thp, mi_option_arena_reserve};

    /// mimalloc would take a gigabyte at a time, which counts against a limit on a process's memory.
    const ARENA_KILOBYTES: c_long = 32 << 10;

    #[used]
    #[unsafe(link_section = ".init_array")]
    static AT_START: unsafe extern "C" fn(c_int, *const *const c_char) = apply;

    /// # Safety
    /// The arguments are those of C's `main`, as glibc passes them.
    unsafe extern "C" fn apply(count: c_int, arguments: *const *const c_char) {
        mimalloc::option_set(mi_option_arena_reserve, ARENA_KILOBYTES);
        // SAFETY: there are `count` strings.
        if count > 1 && unsafe { CStr::from_ptr(*arguments.add(1)) } == c"signatures" {
            // Clearing huge pages would take a good part of this command's time.
            mimalloc::option_set(mi_option_allow_thp, 0);
        }
    }
}
