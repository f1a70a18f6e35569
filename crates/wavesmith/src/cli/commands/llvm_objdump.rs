//! `wavesmith llvm-objdump`.

use std::ffi::OsString;

use crate::cli::{Failure, Result};

/// `arguments` are those after the command's name.
pub fn run(_arguments: Vec<OsString>) -> Result {
    Err(Failure::new("`llvm-objdump` is not written yet"))
}
