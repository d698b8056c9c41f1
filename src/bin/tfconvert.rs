//! The `tfconvert` program.

fn main() -> std::process::ExitCode {
    tfinspect::cli::tfconvert()
}
