//! Tests of the `wavesmith` command as a user runs it. Each area has its module.

mod support;

mod assemble;
mod build_systems;
mod check;
mod containers;
mod debug_information;
mod descriptors;
mod disassemble;
mod docs;
mod enqueued_blocks;
mod frame;
mod inspect;
mod instrument;
mod isa;
mod link;
mod many_files;
mod objdump;
mod report;
mod stored;
