//! Kernel metadata of every generation. YAML and MessagePack both become a [`document::Document`],
//! and everything else works on that.

pub(crate) mod document;
mod edit;
mod json;
pub(crate) mod kernel_list;
mod merge;
pub(crate) mod msgpack;
pub(crate) mod pal;
pub(crate) mod scalar;
pub(crate) mod schema;
pub(crate) mod v2_text;
pub(crate) mod validate;
mod view;
pub(crate) mod yaml_read;
mod yaml_scalars;
pub(crate) mod yaml_write;

pub use edit::{Count, NewCounts, edit_notes};
pub use merge::merge_metadata;
pub use view::{Argument, Format, Kernel, Metadata};

/// How deeply lists and maps may nest unless the caller says otherwise.
pub const DEFAULT_NESTING: usize = 256;
/// The ceiling of any nesting limit. It keeps the recursion inside a thread's stack.
pub const MAX_NESTING: usize = 1024;
