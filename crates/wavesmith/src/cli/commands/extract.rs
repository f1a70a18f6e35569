//! `wavesmith extract`.

use crate::cli::{Failure, Result};

/// Take every code object out of a library or bundle
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> Result {
    Err(Failure::new("`extract` is not written yet"))
}
