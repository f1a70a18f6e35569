//! `wavesmith repack`.

use crate::cli::{Failure, Result};

/// Put an extracted folder back together
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> Result {
    Err(Failure::new("`repack` is not written yet"))
}
