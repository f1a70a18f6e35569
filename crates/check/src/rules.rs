//! The rules by name, and the choice of which to apply.

use crate::Severity::{self, Error, Warning};
use crate::hazards;

/// A kind of finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule {
    /// Stable: flags, comments and stored results use it.
    pub name: &'static str,
    pub severity: Severity,
    /// False for a rule that has to be asked for.
    pub by_default: bool,
    /// What it finds, in one sentence.
    pub about: &'static str,
    /// For a hazard, where the fact comes from.
    pub source: &'static str,
}

macro_rules! rules {
    ($list:ident: $($constant:ident $name:literal $severity:ident $about:literal)*) => {
        $(pub(crate) const $constant: Rule = Rule { name: $name, severity: $severity, by_default: true, about: $about, source: "" };)*
        const $list: &[Rule] = &[$($constant),*];
    };
}

rules! { WAITS:
    WAIT_READ "wait-read" Error "A register is read while a load may not have filled it"
    WAIT_OVERWRITE "wait-overwrite" Error "A register is written while a load may still land in it"
    WAIT_SOURCE "wait-source" Error "A register is written while an export or memory instruction may still read it"
    WAIT_ALU "wait-alu" Error "In expert scheduling mode, a memory instruction uses a VGPR that the vector ALU may not have written"
    WAIT_FLAT_LDS "wait-flat-lds" Warning "On gfx7 and gfx8, a flat load that may come from LDS is waited for only with `vmcnt`"
    WAIT_LDS_TRANSFER "wait-lds-transfer" Error "LDS is used while a copy between it and memory may be in flight; a warning unless nothing else can have filled it"
    WAIT_BARRIER "wait-barrier" Error "An access to LDS may be in flight at the barrier after which other waves use it; a warning unless nothing else can have filled it"
    SPLIT_BARRIER "split-barrier" Warning "A signal of the work-group's barrier has no wait, or a wait no signal"
    WAIT_ATOMIC "wait-atomic" Warning "In gfx1250's replay mode, an atomic follows memory instructions that can still be replayed"
    NEEDLESS_WAIT "needless-wait" Warning "A wait can never stall, because nothing that it counts is in flight"
}

rules! { RESOURCES:
    VGPR_COUNT "vgpr-count" Error "A kernel, or a function that it calls, uses a VGPR or AGPR beyond the descriptor's"
    ACCUM_OFFSET "accum-offset" Error "A kernel uses a VGPR at or above `accum_offset`, where its AGPRs lie; a warning if it uses no AGPR"
    SGPR_COUNT "sgpr-count" Error "A kernel, or a function that it calls, uses an SGPR beyond the descriptor's"
    LDS_SIZE "lds-size" Error "A kernel asks for more LDS than the GPU has"
    METADATA_MISMATCH "metadata-mismatch" Error "The metadata contradicts the target, or the descriptor on LDS, scratch, the size of the arguments or the wave size"
    METADATA_MISSING "metadata-missing" Error "The metadata leaves a kernel out, so that the runtime cannot launch it"
    METADATA_REGISTERS "metadata-registers" Warning "The metadata's register counts are above the descriptor's, or below what the code uses"
    ARGUMENT_LAYOUT "argument-layout" Error "Arguments overlap, or lie beyond the argument segment"
    MISSING_SYMBOL "missing-symbol" Error "The metadata names a descriptor that the file lacks or hides, or a runtime handle that it lacks; or a descriptor leads to no code"
    MISALIGNED "misaligned" Error "A kernel's entry, its descriptor or a pointer argument is not aligned"
    ARGUMENT_BOUNDS "argument-bounds" Error "A scalar load has a constant offset beyond the kernel's arguments"
    LDS_BOUNDS "lds-bounds" Warning "An offset is beyond the kernel's fixed LDS, which is right only if the launch adds more"
    SCRATCH_BOUNDS "scratch-bounds" Error "A constant address is beyond the kernel's scratch; a warning for any other address if it has none"
    CLAUSE "clause" Error "An `s_clause` covers instructions of different kinds, or one that no clause can hold"
    RUNS_OFF_END "runs-off-end" Error "A path runs past a function's last instruction"
    BAD_BRANCH "bad-branch" Error "A branch lands inside an instruction, or outside the code"
    BRANCH_OFFSET "branch-offset" Error "On gfx1010 to gfx1013, a branch has the offset 0x3f, which these GPUs can take wrongly"
    SHIFT_LAST_VGPR "shift-last-vgpr" Error "On gfx90a to gfx950, a 64-bit shift takes its amount from the last allocated VGPR, which these GPUs misread"
    MAD_OVERLAP "mad-overlap" Error "On gfx1100 to gfx1103, the result of `v_mad_u64_u32` or `v_mad_i64_i32` overlaps a source"
    SCRATCH_BASE_WIDE "scratch-base-wide" Warning "On gfx1250, a scalar instruction with a 64-bit result reads `src_flat_scratch_base_hi`"
    FIRST_ACCESS "first-access" Warning "On gfx1250, a kernel's first vector memory access is in a clause"
    DEALLOCATED_VGPRS "deallocated-vgprs" Error "Something other than the wave's end follows `MSG_DEALLOC_VGPRS`"
    WAVE_SIZE "wave-size" Error "A kernel's code is for the other wave size: it has a dual instruction in wave64, or in source a lane mask of the other width"
    UNDECODABLE "undecodable" Warning "Execution reaches bytes that are no instruction of this GPU, so what follows is checked without what came before"
    READ_BEFORE_WRITE "read-before-write" Warning "A kernel reads a register that nothing has written on any path"
    EXCESS_REGISTERS "excess-registers" Warning "A descriptor declares more registers than the code uses, and that costs occupancy"
    REGISTERS_RAISED "registers-raised" Warning "`as` has raised a kernel's register counts for an edit of `dis` text"
    NEEDLESS_NOP "needless-nop" Warning "An `s_nop` gives more wait states than any hazard needs"
    UNKNOWN_HAZARDS "unknown-hazards" Warning "No source tells the hazards of this GPU, so none are checked"
    INPUT "input" Error "In `--json` and `--sarif`, an error or a warning of the assembler, or an input that cannot be read"
    UNKNOWN_RULE "unknown-rule" Warning "A comment allows a rule that does not exist"
}

rules! { RUNS:
    OUT_OF_BOUNDS "out-of-bounds" Error "An access lies outside every buffer, or beyond the kernel's LDS, scratch or arguments"
    SCALAR_ADDRESS "scalar-address" Error "A scalar load misses the sum of its base and offsets, since each loses its low bits"
    UNINITIALIZED "uninitialized" Error "A value that nothing wrote decides a branch or an address, or is stored to a buffer"
    DATA_RACE "data-race" Error "Two waves touch the same bytes, one of them writing, and nothing orders them"
    DEADLOCK "deadlock" Error "No wave can go on"
    TRAP "trap" Error "A wave aborts the kernel"
}

impl Rule {
    /// The rules that only the emulator applies. It has three of the waits too.
    pub fn of_runs() -> &'static [Rule] {
        RUNS
    }

    /// Finds one of the emulator's rules.
    pub fn of_run_named(name: &str) -> Result<Rule, String> {
        Rule::among(
            &[RUNS, &[WAIT_READ, WAIT_OVERWRITE, WAIT_LDS_TRANSFER]].concat(),
            name,
        )
    }

    /// Every rule: waits, resources, then hazards.
    pub fn all() -> Vec<Rule> {
        [WAITS, RESOURCES, &hazards::rules()].concat()
    }

    /// For a hazard, the families of GPUs that have it.
    pub fn gpus(&self) -> Option<String> {
        hazards::extent(self.name)
    }

    /// Finds a rule. The error suggests the nearest name.
    pub fn named(name: &str) -> Result<Rule, String> {
        Rule::among(&Rule::all(), name)
    }

    fn among(all: &[Rule], name: &str) -> Result<Rule, String> {
        all.iter()
            .copied()
            .find(|rule| rule.name == name)
            .ok_or_else(|| {
                let names = all.iter().map(|rule| rule.name);
                let nearest = wavesmith_text::nearest(name, names, usize::MAX).unwrap_or_default();
                format!("there is no rule `{name}`; the nearest is `{nearest}`")
            })
    }
}

/// Which rules to apply. The default is all but the optional ones.
#[derive(Clone, Debug, Default)]
pub struct Options {
    allowed: Vec<&'static str>,
    enabled: Vec<&'static str>,
    errors_only: bool,
    pub(crate) is_exhaustive: bool,
}

impl Options {
    /// Silences a rule, or with `warnings` all that are not errors.
    pub fn allow(&mut self, name: &str) -> Result<(), String> {
        match name {
            "warnings" => self.errors_only = true,
            _ => self.allowed.push(Rule::named(name)?.name),
        }
        Ok(())
    }

    /// Applies an optional rule, or a warning in spite of `allow("warnings")`.
    pub fn enable(&mut self, name: &str) -> Result<(), String> {
        self.enabled.push(Rule::named(name)?.name);
        Ok(())
    }

    /// Reports every use that comes before its wait, and not only the first.
    pub fn exhaustive(self) -> Options {
        let is_exhaustive = true;
        Options {
            is_exhaustive,
            ..self
        }
    }

    pub(crate) fn errors_only(&self) -> Options {
        Options {
            errors_only: true,
            enabled: Vec::new(),
            ..self.clone()
        }
    }

    pub(crate) fn wants(&self, rule: &Rule) -> bool {
        let usual = rule.by_default && !(self.errors_only && rule.severity == Warning);
        (usual || self.enabled.contains(&rule.name)) && !self.allowed.contains(&rule.name)
    }
}
