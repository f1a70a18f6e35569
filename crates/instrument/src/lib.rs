//! Adds no-ops, reserved registers and snippets to kernels.
