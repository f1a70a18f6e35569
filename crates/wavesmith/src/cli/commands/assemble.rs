//! `wavesmith as`.

use crate::cli::{Failure, Result};

/// Assemble source into a code object
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> Result {
    Err(Failure::new("`as` is not written yet"))
}
