//! Assembler, linker, disassembler, checker and instrumenter for AMD GPU machine code.

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod loader;
mod selection;
