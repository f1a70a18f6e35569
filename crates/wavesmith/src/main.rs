//! The `wavesmith` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    ExitCode::from(wavesmith::cli::main(std::env::args_os().collect()))
}
