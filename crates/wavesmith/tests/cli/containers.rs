//! Tests of extract and repack.
