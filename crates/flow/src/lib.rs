//! Control flow, loops and liveness of AMD GPU code.
