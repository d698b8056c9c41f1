//! The `tfinspect` program.

fn main() -> std::process::ExitCode {
    tfinspect::cli::tfinspect()
}
