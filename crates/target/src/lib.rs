//! AMD GPU processors, target ids and features.

mod processor;
mod target;

pub use processor::Processor;
pub use target::{Setting, Target, TargetError, WaveSize};
