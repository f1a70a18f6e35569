//! The table of processors: one row for each GPU.

/// One GPU, or one generic target that stands for a family of them.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Processor {
    /// The name in a target id, such as `gfx90a`.
    pub name: &'static str,
    /// Major, minor and stepping: `[9, 0, 10]` for gfx90a.
    pub version: [u8; 3],
    /// The low byte of an ELF header's `e_flags`.
    pub elf_machine: u8,
    /// Its place in the lineage of the instruction set description.
    pub instruction_set: &'static str,
    /// Older names, such as `fiji`.
    pub aliases: &'static [&'static str],
    settings: u8,
}

const XNACK: u8 = 1;
const SRAMECC: u8 = 2;

const fn row(
    name: &'static str,
    version: [u8; 3],
    elf_machine: u8,
    instruction_set: &'static str,
    settings: u8,
    aliases: &'static [&'static str],
) -> Processor {
    Processor {
        name,
        version,
        elf_machine,
        instruction_set,
        aliases,
        settings,
    }
}

#[rustfmt::skip]
static PROCESSORS: &[Processor] = &[
    row("gfx600",          [6, 0, 0],  0x20, "6",    0, &["tahiti"]),
    row("gfx601",          [6, 0, 1],  0x21, "6",    0, &["pitcairn", "verde"]),
    row("gfx602",          [6, 0, 2],  0x3a, "6",    0, &["hainan", "oland"]),
    row("gfx700",          [7, 0, 0],  0x22, "7",    0, &["kaveri"]),
    row("gfx701",          [7, 0, 1],  0x23, "7",    0, &["hawaii"]),
    row("gfx702",          [7, 0, 2],  0x24, "7",    0, &[]),
    row("gfx703",          [7, 0, 3],  0x25, "7",    0, &["kabini", "mullins"]),
    row("gfx704",          [7, 0, 4],  0x26, "7",    0, &["bonaire"]),
    row("gfx705",          [7, 0, 5],  0x3b, "7",    0, &[]),
    row("gfx801",          [8, 0, 1],  0x28, "801",  XNACK, &["carrizo"]),
    row("gfx802",          [8, 0, 2],  0x29, "8",    0, &["iceland", "tonga"]),
    row("gfx803",          [8, 0, 3],  0x2a, "8",    0, &["fiji", "polaris10", "polaris11"]),
    row("gfx805",          [8, 0, 5],  0x3c, "8",    0, &["tongapro"]),
    row("gfx810",          [8, 1, 0],  0x2b, "81",   XNACK, &["stoney"]),
    row("gfx900",          [9, 0, 0],  0x2c, "900",  XNACK, &[]),
    row("gfx902",          [9, 0, 2],  0x2d, "900",  XNACK, &[]),
    row("gfx904",          [9, 0, 4],  0x2e, "904",  XNACK, &[]),
    row("gfx906",          [9, 0, 6],  0x2f, "906",  XNACK | SRAMECC, &[]),
    row("gfx908",          [9, 0, 8],  0x30, "908",  XNACK | SRAMECC, &[]),
    row("gfx909",          [9, 0, 9],  0x31, "900",  XNACK, &[]),
    row("gfx90a",          [9, 0, 10], 0x3f, "90a",  XNACK | SRAMECC, &[]),
    row("gfx90c",          [9, 0, 12], 0x32, "900",  XNACK, &[]),
    row("gfx940",          [9, 4, 0],  0x40, "942",  XNACK | SRAMECC, &[]),
    row("gfx941",          [9, 4, 1],  0x4b, "942",  XNACK | SRAMECC, &[]),
    row("gfx942",          [9, 4, 2],  0x4c, "942",  XNACK | SRAMECC, &[]),
    row("gfx950",          [9, 5, 0],  0x4f, "950",  XNACK | SRAMECC, &[]),
    row("gfx1010",         [10, 1, 0], 0x33, "10",   XNACK, &[]),
    row("gfx1011",         [10, 1, 1], 0x34, "1011", XNACK, &[]),
    row("gfx1012",         [10, 1, 2], 0x35, "1011", XNACK, &[]),
    row("gfx1013",         [10, 1, 3], 0x42, "1013", XNACK, &[]),
    row("gfx1030",         [10, 3, 0], 0x36, "103",  0, &[]),
    row("gfx1031",         [10, 3, 1], 0x37, "103",  0, &[]),
    row("gfx1032",         [10, 3, 2], 0x38, "103",  0, &[]),
    row("gfx1033",         [10, 3, 3], 0x39, "103",  0, &[]),
    row("gfx1034",         [10, 3, 4], 0x3e, "103",  0, &[]),
    row("gfx1035",         [10, 3, 5], 0x3d, "103",  0, &[]),
    row("gfx1036",         [10, 3, 6], 0x45, "103",  0, &[]),
    row("gfx1100",         [11, 0, 0], 0x41, "11",   0, &[]),
    row("gfx1101",         [11, 0, 1], 0x46, "11",   0, &[]),
    row("gfx1102",         [11, 0, 2], 0x47, "11",   0, &[]),
    row("gfx1103",         [11, 0, 3], 0x44, "11",   0, &[]),
    row("gfx1150",         [11, 5, 0], 0x43, "115",  0, &[]),
    row("gfx1151",         [11, 5, 1], 0x4a, "115",  0, &[]),
    row("gfx1152",         [11, 5, 2], 0x55, "115",  0, &[]),
    row("gfx1153",         [11, 5, 3], 0x58, "115",  0, &[]),
    row("gfx1200",         [12, 0, 0], 0x48, "12",   0, &[]),
    row("gfx1201",         [12, 0, 1], 0x4e, "12",   0, &[]),
    row("gfx1250",         [12, 5, 0], 0x49, "125",  XNACK | SRAMECC, &[]),
    row("gfx1251",         [12, 5, 1], 0x5a, "1251", XNACK | SRAMECC, &[]),
    row("gfx9-generic",    [9, 0, 0],  0x51, "9",    XNACK, &[]),
    row("gfx9-4-generic",  [9, 4, 0],  0x5f, "94",   XNACK | SRAMECC, &[]),
    row("gfx10-1-generic", [10, 1, 0], 0x52, "10",   XNACK, &[]),
    row("gfx10-3-generic", [10, 3, 0], 0x53, "103",  0, &[]),
    row("gfx11-generic",   [11, 0, 3], 0x54, "11",   0, &[]),
    row("gfx12-generic",   [12, 0, 0], 0x59, "12",   0, &[]),
    row("generic",         [6, 0, 0],  0x00, "6",    0, &[]),
    row("generic-hsa",     [7, 0, 0],  0x00, "7",    0, &[]),
];

impl Processor {
    /// Every processor: the GPUs, oldest first, then the generic targets.
    pub fn all() -> &'static [Processor] {
        PROCESSORS
    }

    /// Finds a processor by its name or an older one.
    pub fn named(name: &str) -> Option<&'static Processor> {
        PROCESSORS
            .iter()
            .find(|p| p.name == name || p.aliases.contains(&name))
    }

    /// Finds a processor by the low byte of `e_flags`. Zero, "no processor", gives `generic`.
    pub fn with_elf_machine(machine: u8) -> Option<&'static Processor> {
        PROCESSORS.iter().find(|p| p.elf_machine == machine)
    }

    /// Finds the GPU with this version, as a code object v2 note states it.
    pub fn with_version(version: [u8; 3]) -> Option<&'static Processor> {
        // Versions that were retired: gfx800 and gfx804, and gfx9's odd steppings, which meant xnack.
        let version = match version {
            [8, 0, 0] => [8, 0, 2],
            [8, 0, 4] => [8, 0, 3],
            [9, 0, stepping @ (1 | 3 | 5 | 7 | 13)] => [9, 0, stepping - 1],
            current => current,
        };
        PROCESSORS.iter().find(|p| p.version == version)
    }

    /// The generation: 6 to 12.
    pub fn major(&self) -> u8 {
        self.version[0]
    }

    /// Whether this is a `gfxN-generic` target, which needs code object v6.
    pub fn is_generic(&self) -> bool {
        self.name.ends_with("-generic")
    }

    /// Whether its target id can say `:xnack+` or `:xnack-`.
    pub fn has_xnack(&self) -> bool {
        self.settings & XNACK != 0
    }

    /// Whether its target id can say `:sramecc+` or `:sramecc-`.
    pub fn has_sramecc(&self) -> bool {
        self.settings & SRAMECC != 0
    }

    /// gfx908 and later CDNA: there are accumulation registers.
    pub fn has_agprs(&self) -> bool {
        self.version == [9, 0, 8] || self.has_unified_vgprs()
    }

    /// gfx90a and later CDNA: VGPRs and AGPRs share one file, split at `accum_offset`.
    pub fn has_unified_vgprs(&self) -> bool {
        self.version == [9, 0, 10] || self.is_gfx94_family()
    }

    /// gfx940 to gfx950 and their generic target.
    pub fn is_gfx94_family(&self) -> bool {
        self.major() == 9 && self.version[1] >= 4
    }

    /// gfx1250 and gfx1251.
    pub fn is_gfx125_family(&self) -> bool {
        self.version[..2] == [12, 5]
    }

    /// The offset, in bytes, at which it can take a branch wrongly: 0x3f words on gfx10.1.
    pub fn faulty_branch_offset(&self) -> Option<i32> {
        (self.version[..2] == [10, 1]).then_some(0x3f * 4)
    }

    /// The hardware sets up the scratch address; the kernel gets no buffer descriptor for it.
    pub fn has_architected_scratch(&self) -> bool {
        self.is_gfx94_family() || self.major() >= 11
    }
}
