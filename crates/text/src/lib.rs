//! What several parsers need of text: its encoding, numbers, runs of bytes, patterns, and suggestions for mistyped names.

mod class;
pub mod decimal;
mod decode;
mod float;
pub mod hex;
mod nearest;
mod wildcard;

pub use class::{ByteClass, QUOTABLE, SPACE};
pub use decode::decode;
pub use float::FloatFormat;
pub use nearest::nearest;
pub use wildcard::matches_wildcard;
