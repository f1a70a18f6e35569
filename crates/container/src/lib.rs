//! Finds and replaces code objects in bundles and host libraries.
