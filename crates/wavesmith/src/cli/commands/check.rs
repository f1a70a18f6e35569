//! `wavesmith check`.

use crate::cli::{Failure, Result};

/// Find missing waits, hazards and resource mistakes
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> Result {
    Err(Failure::new("`check` is not written yet"))
}
