//! The functions that AMDGPU adds to expressions, which compilers use for register counts.

use std::ops::RangeInclusive;

use wavesmith_target::Processor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Max,
    Min,
    Or,
    AlignTo,
    ExtraSgprs,
    TotalVgprs,
    Occupancy,
}

impl Function {
    const ALL: [Function; 7] = [
        Function::Max,
        Function::Min,
        Function::Or,
        Function::AlignTo,
        Function::ExtraSgprs,
        Function::TotalVgprs,
        Function::Occupancy,
    ];

    pub fn named(name: &[u8]) -> Option<Function> {
        Self::ALL.into_iter().find(|f| f.name().as_bytes() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Function::Max => "max",
            Function::Min => "min",
            Function::Or => "or",
            Function::AlignTo => "alignto",
            Function::ExtraSgprs => "extrasgprs",
            Function::TotalVgprs => "totalnumvgprs",
            Function::Occupancy => "occupancy",
        }
    }

    pub fn arity(self) -> RangeInclusive<u32> {
        match self {
            Function::Max | Function::Min | Function::Or => 1..=u32::MAX,
            Function::AlignTo | Function::TotalVgprs => 2..=2,
            Function::ExtraSgprs => 3..=3,
            Function::Occupancy => 7..=7,
        }
    }

    pub fn needs_processor(self) -> bool {
        matches!(self, Function::ExtraSgprs | Function::TotalVgprs)
    }

    /// Nothing for a division by zero. The number of arguments was checked against [`Function::arity`].
    pub fn apply(self, arguments: &[i64], processor: Option<&Processor>) -> Option<i64> {
        let all = arguments.iter().copied();
        match (self, arguments) {
            (Function::Max, _) => all.max(),
            (Function::Min, _) => all.min(),
            (Function::Or, _) => all.reduce(|a, b| a | b),
            (Function::AlignTo, &[value, unit]) => align_to(value, unit),
            (Function::ExtraSgprs, &[vcc, flat_scratch, xnack]) => Some(extra_sgprs(
                processor?,
                vcc != 0,
                flat_scratch != 0,
                xnack != 0,
            )),
            (Function::TotalVgprs, &[agprs, vgprs]) => Some(total_vgprs(processor?, agprs, vgprs)),
            (Function::Occupancy, &[waves, granule, file, generation, start, sgprs, vgprs]) => {
                let by_sgprs = match (sgprs, generation) {
                    (0, _) => start,
                    _ => waves_by_sgprs(sgprs, generation).unwrap_or(waves),
                };
                let by_vgprs = match vgprs {
                    0 => start,
                    _ if vgprs < granule => waves,
                    _ => file
                        .checked_div(align_to(vgprs, granule)?)?
                        .max(1)
                        .min(waves),
                };
                Some(start.min(by_sgprs).min(by_vgprs))
            }
            _ => None,
        }
    }
}

fn align_to(value: i64, unit: i64) -> Option<i64> {
    (unit != 0).then(|| {
        (value as u64)
            .div_ceil(unit as u64)
            .wrapping_mul(unit as u64) as i64
    })
}

/// VCC, the XNACK mask and FLAT_SCRATCH lie at the top of the allocation, so using one reserves those above it.
fn extra_sgprs(processor: &Processor, vcc: bool, flat_scratch: bool, xnack: bool) -> i64 {
    match processor.major() {
        ..8 if flat_scratch => 4,
        8 | 9 if flat_scratch || processor.has_architected_scratch() => 6,
        8 | 9 if xnack => 4,
        _ => 2 * i64::from(vcc),
    }
}

/// Where AGPRs share the file, they start at a multiple of four after the VGPRs.
pub fn total_vgprs(processor: &Processor, agprs: i64, vgprs: i64) -> i64 {
    match processor.has_unified_vgprs() && agprs != 0 {
        true => (vgprs.wrapping_add(3) & !3).wrapping_add(agprs),
        false => vgprs.max(agprs),
    }
}

/// `generation` is LLVM's own number for one: 7 is gfx8, and from 9 (gfx10) SGPRs limit nothing.
fn waves_by_sgprs(sgprs: i64, generation: i64) -> Option<i64> {
    let steps: &[i64] = match generation {
        ..7 => &[48, 56, 64, 72, 80],
        7 | 8 => &[80, 88, 100],
        _ => return None,
    };
    Some(10 - steps.iter().filter(|&&most| sgprs > most).count() as i64)
}
