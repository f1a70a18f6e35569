//! Ways to look at a code object: summaries, differences, llvm-objdump's listing and an HTML report.

pub mod diff;
pub mod info;
mod names;
pub mod objdump;
pub mod report;

pub use names::demangle;
