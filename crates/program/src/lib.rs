//! Code objects as instructions with symbolic references.
