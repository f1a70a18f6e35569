//! AMD GPU processors, target ids and features.
