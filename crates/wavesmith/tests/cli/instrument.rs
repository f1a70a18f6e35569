//! Tests of instrument.
