//! `wavesmith lower-enqueued-blocks`.

use crate::cli::{Failure, Result};

/// Give OpenCL enqueued blocks their runtime handles
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> Result {
    Err(Failure::new("`lower-enqueued-blocks` is not written yet"))
}
