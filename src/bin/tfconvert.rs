//! The `tfconvert` program.

mod allocator;

fn main() -> std::process::ExitCode {
    tfinspect::cli::tfconvert()
}
