//! Lowers OpenCL enqueued blocks in LLVM IR text.
