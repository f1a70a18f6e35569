//! Prints a code object as source that assembles back to it.
