//! The `tfinspect` program.

mod allocator;

fn main() -> std::process::ExitCode {
    tfinspect::cli::tfinspect()
}
