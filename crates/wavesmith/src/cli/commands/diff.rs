//! `wavesmith diff`.

use crate::cli::{Failure, Result};

/// Show what differs between two code objects
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> Result {
    Err(Failure::new("`diff` is not written yet"))
}
