//! Kernel descriptors, metadata and occupancy.
