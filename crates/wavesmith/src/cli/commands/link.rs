//! `wavesmith link`.

use crate::cli::{Failure, Result};

/// Link relocatable objects into a loadable code object
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> Result {
    Err(Failure::new("`link` is not written yet"))
}
