//! What a code object tells the runtime about its kernels: descriptors, notes and metadata, from
//! text to bytes and back, and the occupancy that follows from them. It knows no instructions.
//!
//! A `version` parameter is the code object version, 2 to 6.

mod bits;
mod declaration;
mod descriptor;
mod error;
mod hardware;
mod kernel_code;
mod metadata;
mod note;
mod occupancy;
mod text;

pub use declaration::{ArgumentType, KernelDeclaration, RegisterCounts};
pub use descriptor::{DescriptorBlock, InitialRegister, KernelDescriptor, RegisterFile};
pub use error::{Error, Field, Result};
pub use hardware::{Hardware, special_sgprs};
pub use kernel_code::{KernelCode, KernelCodeBlock};
pub use metadata::{
    Argument, Count, DEFAULT_NESTING, Format, Kernel, MAX_NESTING, Metadata, NewCounts, edit_notes,
    merge_metadata,
};
pub use note::{Note, NoteAssembler, NoteDirective, Operand, PrintOptions};
pub use occupancy::{Limit, Occupancy, Usage};
