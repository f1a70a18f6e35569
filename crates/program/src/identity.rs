//! The target and the code object version that an image's header and notes state.

use wavesmith_object::elf::{
    ELFOSABI_AMDGPU_HSA, ELFOSABI_AMDGPU_MESA3D, ELFOSABI_AMDGPU_PAL, SHT_NOTE,
};
use wavesmith_object::{ElfNote, Image};
use wavesmith_target::Target;

/// What a code object was built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity {
    /// Nothing when the file names no GPU, or one that is not known.
    pub target: Option<Target>,
    /// The code object version, for the HSA runtime only.
    pub version: Option<u8>,
    /// The triple's third part, such as `amdhsa`.
    pub os: &'static str,
}

impl Identity {
    pub fn of(image: &Image) -> Identity {
        let header = image.header;
        let version = header.code_object_version();
        let target = header.target().or_else(|| noted_target(image));
        let os = match header.os_abi {
            ELFOSABI_AMDGPU_HSA => "amdhsa",
            ELFOSABI_AMDGPU_PAL => "amdpal",
            ELFOSABI_AMDGPU_MESA3D => "mesa3d",
            _ => "unknown",
        };
        Identity {
            target,
            version,
            os,
        }
    }
}

fn noted_target(image: &Image) -> Option<Target> {
    let sections = image
        .sections
        .iter()
        .filter(|section| section.kind == SHT_NOTE);
    sections
        .flat_map(|section| ElfNote::all(&section.data))
        .find_map(|note| note.target())
}
