//! What several parsers need of text: floating-point numbers, and the name that a slip was meant for.

mod float;
mod nearest;

pub use float::FloatFormat;
pub use nearest::nearest;
