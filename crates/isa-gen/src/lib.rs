//! Compiles the instruction set description into tables.
