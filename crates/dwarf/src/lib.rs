//! Reads line tables and moves DWARF along with edited code.
