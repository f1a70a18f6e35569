//! `wavesmith info`.

use crate::cli::{Failure, Result};

/// Show targets, kernels, arguments, resources and occupancy
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> Result {
    Err(Failure::new("`info` is not written yet"))
}
