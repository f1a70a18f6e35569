//! `wavesmith isa`.

use crate::cli::{Failure, Result};

/// Look an instruction up
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> Result {
    Err(Failure::new("`isa` is not written yet"))
}
