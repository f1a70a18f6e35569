//! `wavesmith completions`.

use crate::cli::{Failure, Result};

/// Print shell completions
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> Result {
    Err(Failure::new("`completions` is not written yet"))
}
