//! `wavesmith instrument`.

use crate::cli::{Failure, Result};

/// Make room for debuggers and profilers
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> Result {
    Err(Failure::new("`instrument` is not written yet"))
}
