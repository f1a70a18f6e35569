//! The `wavesmith` command. It is a crate of its own, so it can use only the library's public API.

mod cli;

use std::process::ExitCode;

use wavesmith::*;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// The unwinder as part of the command. Loading `libgcc_s` for it takes longer than assembling a small kernel.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[link(name = "gcc_eh", kind = "static")]
unsafe extern "C" {}

fn main() -> ExitCode {
    ExitCode::from(cli::main(std::env::args_os().collect()))
}
