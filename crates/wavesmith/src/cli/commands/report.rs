//! `wavesmith report`.

use crate::cli::{Failure, Result};

/// Write an HTML page about a kernel
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> Result {
    Err(Failure::new("`report` is not written yet"))
}
