//! Finds missing waits, hazards and resource mistakes.
