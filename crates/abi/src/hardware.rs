//! How many registers, waves and bytes of LDS a GPU has.

use wavesmith_target::{Processor, Setting, Target, WaveSize};

/// The resources of a GPU in one wave size and work-group mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hardware {
    /// Bytes of LDS that one work-group can have.
    pub max_lds: u32,
    /// Bytes of LDS that the work-groups of a compute unit, or a work-group processor, share.
    pub shared_lds: u32,
    /// Vector registers that one wave can have, AGPRs included where they share the file.
    pub max_vgprs: u32,
    /// Vector registers that the waves of one SIMD share.
    pub shared_vgprs: u32,
    /// Vector registers are allocated in multiples of this.
    pub vgpr_granule: u32,
    /// A descriptor counts vector registers in multiples of this.
    pub vgpr_encoding_granule: u32,
    /// Scalar registers that code can name by number.
    pub addressable_sgprs: u32,
    /// Waves that one SIMD can hold.
    pub max_waves: u32,
    /// SIMDs that share the LDS.
    pub simds: u32,
    /// Work-groups of more than one wave that can share the LDS: each takes a barrier.
    pub barriers: u32,
}

/// The GPUs whose vector register file is half as large again.
const LARGE_VGPR_FILE: [&str; 6] = [
    "gfx1100",
    "gfx1101",
    "gfx1151",
    "gfx1200",
    "gfx1201",
    "gfx12-generic",
];

/// On gfx802 and gfx805 a kernel must allocate exactly this many SGPRs, or they start corrupt.
pub(crate) const FIXED_SGPRS: u32 = 96;

pub(crate) fn has_fixed_sgprs(processor: &Processor) -> bool {
    matches!(processor.version, [8, 0, 2 | 5])
}

/// gfx10 to gfx12.0 pair their compute units into work-group processors.
pub(crate) fn has_wgp_mode(processor: &Processor) -> bool {
    processor.major() >= 10 && !processor.is_gfx125_family()
}

pub(crate) fn may_replay(target: &Target) -> bool {
    matches!(target.xnack, Setting::On | Setting::Any)
}

impl Hardware {
    pub fn of(target: &Target) -> Hardware {
        let processor = target.processor;
        let version = processor.version;
        let unified = processor.has_unified_vgprs();
        let gfx125 = processor.is_gfx125_family();
        let paired = has_wgp_mode(processor) && !target.cu_mode;
        // A register of half as many lanes takes half the room.
        let narrow = if target.wave_size() == WaveSize::Wave32 {
            2
        } else {
            1
        };
        let (shared_vgprs, vgpr_granule) = match version {
            _ if unified => (512, 8),
            [..10, ..] => (256, 4),
            _ if LARGE_VGPR_FILE.contains(&processor.name) => (768 * narrow, 12 * narrow),
            [10, ..3, _] => (512 * narrow, 4 * narrow),
            _ => (512 * narrow, 8 * narrow),
        };
        let max_lds = match version {
            [6, ..] => 32 << 10,
            [9, 5, _] => 160 << 10,
            _ if gfx125 => 320 << 10,
            _ => 64 << 10,
        };
        Hardware {
            max_lds,
            shared_lds: if paired { 2 * max_lds } else { max_lds },
            max_vgprs: if gfx125 {
                512 * narrow
            } else if unified {
                512
            } else {
                256
            },
            shared_vgprs,
            vgpr_granule,
            vgpr_encoding_granule: if gfx125 || unified {
                8 * narrow
            } else {
                4 * narrow
            },
            addressable_sgprs: match processor.major() {
                _ if has_fixed_sgprs(processor) => FIXED_SGPRS,
                ..8 => 104,
                8 | 9 => 102,
                _ => 106,
            },
            max_waves: match version {
                _ if unified => 8,
                [..10, ..] => 10,
                [10, ..3, _] => 20,
                _ => 16,
            },
            simds: if has_wgp_mode(processor) && target.cu_mode {
                2
            } else {
                4
            },
            barriers: if paired { 32 } else { 16 },
        }
    }
}

/// How many of a kernel's SGPRs go to VCC, the XNACK mask and the flat scratch address.
///
/// They lie at the top of the allocation in a fixed order, so each takes the room of those above it.
pub fn special_sgprs(target: &Target, vcc: bool, flat_scratch: bool) -> u32 {
    match target.processor.major() {
        ..8 if flat_scratch => 4,
        8 | 9 if flat_scratch || target.processor.has_architected_scratch() => 6,
        8 | 9 if may_replay(target) => 4,
        _ if vcc => 2,
        _ => 0,
    }
}
