//! `wavesmith dis`.

use crate::cli::{Failure, Result};

/// Print a code object as source that assembles to the same file
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> Result {
    Err(Failure::new("`dis` is not written yet"))
}
