//! Tests of lower-enqueued-blocks.
