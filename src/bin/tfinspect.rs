//! The `tfinspect` program.

/// Importing a graph is mostly small allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    tfinspect::cli::tfinspect()
}
