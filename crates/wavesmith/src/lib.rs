//! Assembler, linker, disassembler, checker and instrumenter for AMD GPU machine code.
