//! Tests on small pieces of assembly.
