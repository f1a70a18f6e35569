//! Tests of as, llvm-mc and clang.
