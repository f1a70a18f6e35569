//! AMDGPU ELF files: reading, layout, writing and linking.
