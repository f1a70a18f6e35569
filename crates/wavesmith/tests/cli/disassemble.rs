//! Tests of dis.
