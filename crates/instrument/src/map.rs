//! What was done, for the tool that will use the file. This is the JSON of `--map`.

use serde::Serialize;
use wavesmith_object::SectionId;
use wavesmith_program::{Location, Program};

use crate::code::Code;
use crate::reserve::{Range, Reservation};
use crate::sites::{Content, Lines, Site, placed};

/// In a relocatable object every address is an offset in its section.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Map {
    /// The version of this format: 1.
    pub format: u32,
    pub sites: Vec<SiteReport>,
    /// Those that had registers reserved.
    pub kernels: Vec<KernelReport>,
    /// All loaded code and data but the padding between functions.
    pub addresses: Vec<MovedRange>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SiteReport {
    /// Its index among the sites, which a snippet knows as `tool.site`.
    pub number: usize,
    /// Which of the insertions is here; nothing for no-ops.
    pub snippet: Option<usize>,
    pub section: String,
    pub address: u64,
    pub size: u64,
    /// That of the instruction after it, in the input.
    pub old_address: u64,
    pub function: String,
    /// The same name if the function is a kernel.
    pub kernel: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct KernelReport {
    pub name: String,
    pub reserved_vgprs: Option<Reserved>,
    pub reserved_sgprs: Option<Reserved>,
    /// In waves per SIMD.
    pub old_occupancy: u32,
    pub occupancy: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Reserved {
    pub first: u32,
    pub count: u32,
}

/// The `size` bytes that were at `old` are at `new`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct MovedRange {
    pub section: String,
    pub old: u64,
    pub new: u64,
    pub size: u64,
}

impl Map {
    pub(crate) fn new(
        code: &Code,
        rebuilt: &Program,
        lines: &Lines,
        reservations: &[Reservation],
        sites: &[Site],
    ) -> Self {
        let reported = placed(code, sites)
            .into_iter()
            .filter(|(site, _)| site.content == Content::Nops || site.snippet().is_some());
        let site = |(number, (site, distance)): (usize, (&Site, u64))| {
            let (old, new) = (
                &code.functions()[site.function],
                &rebuilt.functions()[site.function],
            );
            SiteReport {
                number,
                snippet: site.snippet(),
                section: code.program.image().section(old.section).name.to_string(),
                address: rebuilt.address(new.at(new.entry + distance)),
                size: site.bytes.len() as u64,
                old_address: code.program.address(old.at(site.offset)),
                function: code.name(site.function).to_owned(),
                kernel: old.kernel.map(|_| code.name(site.function).to_owned()),
                file: site.row.map(|row| lines.table.file(&row).to_owned()),
                line: site.row.map(|row| row.line),
            }
        };
        let reserved =
            |Range { first, count, .. }| (count != 0).then_some(Reserved { first, count });
        let kernel = |reservation: &Reservation| KernelReport {
            name: code.name(reservation.kernel).to_owned(),
            reserved_vgprs: reserved(reservation.vgprs),
            reserved_sgprs: reserved(reservation.sgprs),
            old_occupancy: reservation.occupancy[0],
            occupancy: reservation.occupancy[1],
        };
        Self {
            format: 1,
            sites: reported.enumerate().map(site).collect(),
            kernels: reservations.iter().map(kernel).collect(),
            addresses: moves(code, rebuilt, sites),
        }
    }
}

fn moves(code: &Code, rebuilt: &Program, mut sites: &[Site]) -> Vec<MovedRange> {
    let program = code.program;
    let mut moves = Vec::new();
    let mut add = |old: Location, new: Location, size| {
        let section = program.image().section(old.section).name.to_string();
        moves.extend((size != 0).then(|| MovedRange {
            section,
            old: program.address(old),
            new: rebuilt.address(new),
            size,
        }));
    };
    for (index, (old, new)) in code.functions().iter().zip(rebuilt.functions()).enumerate() {
        let (mut from, mut to) = (old.start, new.start);
        for site in sites
            .split_off(..sites.partition_point(|site| site.function == index))
            .unwrap_or_default()
        {
            add(old.at(from), new.at(to), site.offset - from);
            (from, to) = (
                site.offset,
                to + (site.offset - from) + site.bytes.len() as u64,
            );
        }
        add(old.at(from), new.at(to), old.end - from);
    }
    let data = |program: &Program| -> Vec<(SectionId, u64)> {
        let sections = program
            .image()
            .sections_by_id()
            .filter(|(_, section)| section.is_loaded() && !section.is_code());
        sections.map(|(id, section)| (id, section.size())).collect()
    };
    for ((old, old_size), (new, new_size)) in data(program).into_iter().zip(data(rebuilt)) {
        add(
            Location::new(old, 0),
            Location::new(new, 0),
            old_size.min(new_size),
        );
    }
    moves
}
