//! Tests of isa.
