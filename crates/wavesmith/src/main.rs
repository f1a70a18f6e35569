//! The `wavesmith` command.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: wavesmith::cli::Allocator = wavesmith::cli::Allocator;

fn main() -> ExitCode {
    ExitCode::from(wavesmith::cli::main(std::env::args_os().collect()))
}
