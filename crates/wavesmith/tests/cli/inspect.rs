//! Tests of info, diff, report and llvm-objdump.
