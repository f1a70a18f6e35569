//! Finds registers that a kernel and everything it calls never touch, and enlarges its allocation to hold them.

use std::collections::{HashMap, HashSet};

use wavesmith_abi::{Hardware, Kernel as Stated, Metadata, Note, RegisterFile, special_sgprs};
use wavesmith_isa::{File, scalar};
use wavesmith_object::elf::SHT_NOTE;

use crate::code::Code;
use crate::descriptors::Settings;
use crate::options::{Wish, Wishes};
use crate::sites::Site;
use crate::{Error, Result};

/// The AGPRs start at a multiple of this, where they share a file with the VGPRs.
const ACCUM_GRANULE: u32 = 4;
const NAMED_VGPRS: u32 = 256;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Range {
    pub first: u32,
    pub count: u32,
    /// The count for the metadata, with AGPRs or special SGPRs; zero if it stays as it is.
    pub total: u32,
}

pub(crate) struct Reservation {
    pub kernel: usize,
    /// With the new counts.
    pub settings: Settings,
    pub vgprs: Range,
    pub sgprs: Range,
    /// Waves per SIMD before and after.
    pub occupancy: [u32; 2],
    /// Whether it is one of the kernels that share their ranges, because snippets go into functions.
    pub is_shared: bool,
}

/// One more than the highest register of each file that some code uses.
#[derive(Clone, Copy, Default)]
struct Usage {
    vgprs: u32,
    agprs: u32,
    sgprs: u32,
    vcc: bool,
    flat_scratch: bool,
    /// Register numbers are computed at run time, so the code may use all that it was given.
    indexes_vgprs: bool,
    indexes_sgprs: bool,
}

impl Usage {
    fn of(code: &Code, function: usize) -> Self {
        let graph = code.graph(function);
        let numbered = Hardware::of(&code.program.target()).addressable_sgprs;
        let mut usage = Self::default();
        for index in 0..graph.insts().len() {
            for registers in graph.accesses(index).iter().map(|access| access.registers) {
                let end = u32::from(registers.first + registers.count);
                match registers.file {
                    File::Vgpr => usage.vgprs = usage.vgprs.max(end),
                    File::Agpr => usage.agprs = usage.agprs.max(end),
                    File::Scalar if end <= numbered => usage.sgprs = usage.sgprs.max(end),
                    File::Scalar if registers.first < scalar::VCC_LO => usage.flat_scratch = true,
                    File::Scalar if registers.first <= scalar::VCC_HI => usage.vcc = true,
                    File::Scalar | File::Scc => {}
                }
            }
            if graph.is_indexed(index) {
                *if graph.insts()[index].inst.mnemonic().starts_with("s_") {
                    &mut usage.indexes_sgprs
                } else {
                    &mut usage.indexes_vgprs
                } = true;
            }
        }
        usage
    }

    fn join(self, other: Self) -> Self {
        Self {
            vgprs: self.vgprs.max(other.vgprs),
            agprs: self.agprs.max(other.agprs),
            sgprs: self.sgprs.max(other.sgprs),
            vcc: self.vcc || other.vcc,
            flat_scratch: self.flat_scratch || other.flat_scratch,
            indexes_vgprs: self.indexes_vgprs || other.indexes_vgprs,
            indexes_sgprs: self.indexes_sgprs || other.indexes_sgprs,
        }
    }
}

/// A kernel that is to get registers.
struct Candidate<'a> {
    kernel: usize,
    name: &'a str,
    wish: Wish,
    settings: Settings,
    usage: Usage,
    /// The counts that the metadata states, or zero.
    stated_vgprs: u32,
    stated_agprs: u32,
    stated_sgprs: u32,
    workgroup_size: Option<u32>,
    is_shared: bool,
}

fn stated_kernels(code: &Code) -> HashMap<String, Stated> {
    let sections = code
        .program
        .image()
        .sections
        .iter()
        .filter(|section| section.kind == SHT_NOTE);
    let notes: Vec<Note> = sections
        .flat_map(|section| Note::all(&section.data))
        .collect();
    // Metadata that cannot be read is reported when it is to be updated.
    let kernels = Metadata::from_notes(&notes)
        .ok()
        .flatten()
        .map_or(Vec::new(), |metadata| metadata.kernels);
    kernels
        .into_iter()
        .map(|kernel| (kernel.entry_symbol().to_owned(), kernel))
        .collect()
}

pub(crate) fn plan(code: &Code, wishes: &Wishes, sites: &[Site]) -> Result<Vec<Reservation>> {
    let stated = stated_kernels(code);
    let in_functions = sites.iter().filter(|site| {
        site.snippet().is_some() && code.functions()[site.function].kernel.is_none()
    });
    let with_snippets: HashSet<usize> = in_functions.map(|site| site.function).collect();
    let mut usages = HashMap::new();
    let mut candidates = Vec::new();
    for kernel in code
        .kernels()
        .filter(|&kernel| wishes.0[kernel].vgprs != 0 || wishes.0[kernel].sgprs != 0)
    {
        let Some(settings) = Settings::of(code.program, &code.functions()[kernel]) else {
            continue;
        };
        let name = code.name(kernel);
        let functions = code.closure([kernel].into_iter());
        let mut usage = Usage::default();
        for &function in &functions {
            if let Some(offset) = code.unknown_call(function) {
                let message = format!(
                    "no register is known to be free in `{name}`: the callee at {} is not known",
                    code.describe(function, offset)
                );
                return Err(Error::new(message).help("it is called through a pointer or defined elsewhere; link it in, or choose other kernels with --kernel"));
            }
            if !usages.contains_key(&function) {
                code.require_decoded(function)?;
            }
            usage = usage.join(
                *usages
                    .entry(function)
                    .or_insert_with(|| Usage::of(code, function)),
            );
        }
        for initial in settings.descriptor.initial_registers() {
            match initial.file {
                RegisterFile::Vgpr => usage.vgprs = usage.vgprs.max(initial.first + initial.count),
                RegisterFile::Sgpr => usage.sgprs = usage.sgprs.max(initial.first + initial.count),
                _ => {}
            }
        }
        let narrow = |count: u64| u32::try_from(count).ok();
        let count =
            |field: fn(&Stated) -> Option<u64>| stated.get(name).and_then(field).and_then(narrow);
        let in_header = |field| {
            settings
                .header
                .as_ref()
                .and_then(|header| header.get(field))
                .and_then(narrow)
        };
        candidates.push(Candidate {
            kernel,
            name,
            wish: wishes.0[kernel],
            usage,
            stated_vgprs: count(|stated| stated.vgprs)
                .max(in_header("workitem_vgpr_count"))
                .unwrap_or(0),
            stated_agprs: count(|stated| stated.agprs).unwrap_or(0),
            stated_sgprs: count(|stated| stated.sgprs)
                .max(in_header("wavefront_sgpr_count"))
                .unwrap_or(0),
            workgroup_size: count(|stated| stated.max_workgroup_size),
            is_shared: functions
                .iter()
                .any(|function| with_snippets.contains(function)),
            settings,
        });
    }
    // A snippet in a function is the same for every kernel that calls it, and so must its registers be.
    let shared = || candidates.iter().filter(|candidate| candidate.is_shared);
    let shared_firsts = (
        shared().map(Candidate::first_vgpr).max(),
        shared().map(Candidate::first_sgpr).max(),
    );
    candidates
        .into_iter()
        .map(|candidate| candidate.reserve(shared_firsts))
        .collect()
}

/// Where a range of `count` registers starts. It goes above what the metadata states too, if there is room for that.
fn first_free(used: u32, stated: u32, count: u32, align: u32, limit: u32) -> u32 {
    let above_stated = used.max(stated.min(limit)).next_multiple_of(align);
    if above_stated.saturating_add(count) <= limit {
        above_stated
    } else {
        used.next_multiple_of(align)
    }
}

impl Candidate<'_> {
    fn hardware(&self) -> Hardware {
        Hardware::of(&self.settings.descriptor.target())
    }

    fn agprs(&self) -> u32 {
        let allocated = self.settings.descriptor.agprs();
        if self.usage.indexes_vgprs && self.usage.agprs != 0 {
            allocated
        } else {
            self.usage.agprs.max(self.stated_agprs.min(allocated))
        }
    }

    /// How many registers the kernel can have as `v0` and up.
    fn vgpr_limit(&self) -> u32 {
        match self.settings.descriptor.accum_offset() {
            Some(_) => NAMED_VGPRS
                .min((self.hardware().max_vgprs - self.agprs()) / ACCUM_GRANULE * ACCUM_GRANULE),
            None => self.hardware().max_vgprs,
        }
    }

    fn first_vgpr(&self) -> u32 {
        let descriptor = &self.settings.descriptor;
        let used = if self.usage.indexes_vgprs {
            descriptor.arch_vgprs()
        } else {
            self.usage.vgprs
        };
        let stated = match descriptor.accum_offset() {
            Some(offset) => self.stated_vgprs.saturating_sub(self.agprs()).min(offset),
            None if self.agprs() >= self.stated_vgprs => 0,
            None => self.stated_vgprs,
        };
        // Only these GPUs want a pair of VGPRs at an even number.
        let processor = descriptor.target().processor;
        let aligned =
            self.wish.vgprs > 1 && (processor.has_unified_vgprs() || processor.is_gfx125_family());
        first_free(
            used,
            stated,
            self.wish.vgprs,
            if aligned { 2 } else { 1 },
            self.vgpr_limit(),
        )
    }

    /// A snippet may use VCC where the kernel does not.
    fn special_sgprs(&self) -> u32 {
        special_sgprs(
            &self.settings.descriptor.target(),
            self.usage.vcc || self.wish.takes_snippets,
            self.usage.flat_scratch,
        )
    }

    fn sgpr_limit(&self) -> u32 {
        let addressable = self.hardware().addressable_sgprs;
        // Where the whole allocation can be named, the special registers come out of it.
        let holds_special = self
            .settings
            .descriptor
            .clone()
            .set_sgprs(addressable + self.special_sgprs())
            .is_ok();
        if holds_special {
            addressable
        } else {
            addressable - self.special_sgprs()
        }
    }

    fn first_sgpr(&self) -> u32 {
        let (descriptor, usage) = (&self.settings.descriptor, &self.usage);
        let used = if usage.indexes_sgprs {
            descriptor.usable_sgprs(usage.vcc, usage.flat_scratch)
        } else {
            usage.sgprs
        };
        let stated = self.stated_sgprs.saturating_sub(special_sgprs(
            &descriptor.target(),
            usage.vcc,
            usage.flat_scratch,
        ));
        first_free(
            used,
            stated,
            self.wish.sgprs,
            1 << self.wish.sgprs.clamp(1, 4).ilog2(),
            self.sgpr_limit(),
        )
    }

    fn range(&self, file: &str, first: u32, count: u32, limit: u32) -> Result<Range> {
        if count == 0 || first.saturating_add(count) <= limit {
            return Ok(Range {
                first,
                count,
                total: 0,
            });
        }
        let (name, free, gpu) = (
            self.name,
            limit.saturating_sub(first),
            self.settings.descriptor.target().processor.name,
        );
        let users = if self.is_shared {
            "it and the kernels that share its functions use"
        } else {
            "it uses"
        };
        Err(Error::new(format!(
            "{count} {file}s do not fit in `{name}`: {users} {first} of the {limit} that it can have on {gpu}, which leaves {free}"
        )))
    }

    fn reserve(mut self, shared_firsts: (Option<u32>, Option<u32>)) -> Result<Reservation> {
        let (shared_vgpr, shared_sgpr) = if self.is_shared {
            shared_firsts
        } else {
            (None, None)
        };
        let mut vgprs = self.range(
            "VGPR",
            shared_vgpr.unwrap_or(self.first_vgpr()),
            self.wish.vgprs,
            self.vgpr_limit(),
        )?;
        let mut sgprs = self.range(
            "SGPR",
            shared_sgpr.unwrap_or(self.first_sgpr()),
            self.wish.sgprs,
            self.sgpr_limit(),
        )?;
        let (agprs, special, name) = (self.agprs(), self.special_sgprs(), self.name);
        let refused = |error: wavesmith_abi::Error| {
            Error::new(format!(
                "the registers do not fit in `{name}`: {}",
                error.message
            ))
        };
        let descriptor = &mut self.settings.descriptor;
        let before = descriptor.occupancy(self.workgroup_size).waves;
        if vgprs.count != 0 {
            let mut needed = vgprs.first + vgprs.count;
            if let Some(old) = descriptor.accum_offset() {
                let offset = old.max(needed.next_multiple_of(ACCUM_GRANULE));
                if self.settings.header.is_none() {
                    descriptor.set_accum_offset(offset).map_err(refused)?;
                }
                needed = if agprs == 0 { needed } else { offset + agprs };
            }
            descriptor
                .set_vgprs(needed.max(descriptor.vgprs()))
                .map_err(refused)?;
            vgprs.total = needed.max(self.stated_vgprs);
        }
        if sgprs.count != 0 {
            let needed = sgprs.first + sgprs.count + special;
            if needed > descriptor.sgprs() {
                descriptor.set_sgprs(needed).map_err(refused)?;
            }
            sgprs.total = needed.max(self.stated_sgprs);
        }
        let occupancy = [before, descriptor.occupancy(self.workgroup_size).waves];
        Ok(Reservation {
            kernel: self.kernel,
            settings: self.settings,
            vgprs,
            sgprs,
            occupancy,
            is_shared: self.is_shared,
        })
    }
}
