//! What the assembler checks by default: that no kernel is certainly broken, and what an edit of `dis` text has changed.
//!
//! Text from `dis` holds checksums of the file that it came from. The mistakes of its unchanged parts are that file's
//! own, and are no reason to refuse it.

use foldhash::{HashMap, HashSet};
use wavesmith_abi::{NewCounts, edit_notes};
use wavesmith_asm::Assembly;
use wavesmith_object::elf::SHT_NOTE;
use wavesmith_object::{Image, lift_for_reading};
use wavesmith_program::{CallGraph, Function, Identity, Program};

use crate::resources::{self, DESCRIPTOR_ALIGNMENT, ENTRY_ALIGNMENT, Raise};
use crate::{Checker, Finding, Options, Severity, locate, rules, source};

/// How many findings on edited code are shown.
const MOST_OF_CODE: usize = 10;

/// The findings on one source. They have no lines until they are [located](Review::locate).
#[derive(Debug, Default)]
pub struct Review {
    pub findings: Vec<Finding>,
    /// How many more the edited functions have. Many may be their originals' own.
    pub omitted: usize,
    /// Register counts in the image were raised, so it has to be written again.
    pub has_raised: bool,
}

/// Whether `file`, which was written from `assembly`, has the code and the declarations that `dis` read.
pub fn is_unedited(assembly: &Assembly, file: &[u8]) -> bool {
    let checksum = || {
        let lifted = lift_for_reading(file).ok()?;
        let target = Identity::of(&lifted.image)
            .target_or(assembly.target)
            .ok()?;
        Some(Program::of_file(&lifted, target).whole_checksum())
    };
    !assembly.checksums.is_empty() && checksum().is_some_and(|it| assembly.checksums.contains(&it))
}

/// Which parts of a program the author of its source answers for.
struct Changes {
    layout: bool,
    declarations: bool,
    /// By function: its code or that of a callee, and its descriptor's register counts.
    code: Vec<bool>,
    counts: Vec<bool>,
}

impl Changes {
    fn all(is_changed: bool, program: &Program) -> Changes {
        Changes {
            layout: is_changed,
            declarations: is_changed,
            code: vec![is_changed; program.functions().len()],
            counts: vec![is_changed; program.functions().len()],
        }
    }

    /// Whether a finding is a certain mistake in what was changed.
    fn refuses(&self, finding: &Finding, kernel: Option<(usize, &Function)>) -> bool {
        let is = |rules: &[crate::Rule]| rules.iter().any(|rule| rule.name == finding.rule);
        let of_kernel = |changed: &[bool]| kernel.is_some_and(|(index, _)| changed[index]);
        finding.is_error()
            && if is(&[rules::VGPR_COUNT, rules::ACCUM_OFFSET, rules::SGPR_COUNT]) {
                of_kernel(&self.code) || of_kernel(&self.counts)
            } else if is(&[rules::MISALIGNED]) {
                // A section that promises too little may still be placed well.
                let is_misplaced = |it: &Function| {
                    let descriptor = it.kernel.map_or(0, |kernel| kernel.descriptor.offset);
                    !it.entry.is_multiple_of(ENTRY_ALIGNMENT)
                        || !descriptor.is_multiple_of(DESCRIPTOR_ALIGNMENT)
                };
                self.layout && kernel.is_some_and(|(_, function)| is_misplaced(function))
            } else if is(&[rules::WAVE_SIZE]) {
                of_kernel(&self.code) || self.declarations
            } else {
                is(&[
                    rules::METADATA_MISMATCH,
                    rules::METADATA_MISSING,
                    rules::LDS_SIZE,
                ]) && self.declarations
            }
    }
}

impl Review {
    /// Reviews an assembly, and lets the register counts in its image follow an edit where that is safe.
    pub fn of(assembly: &mut Assembly) -> Review {
        let has_notes = assembly.image.sections.iter().any(|it| it.kind == SHT_NOTE);
        let matters = has_notes || !assembly.kernels.is_empty() || !assembly.checksums.is_empty();
        let Some(target) = assembly.target.filter(|_| matters) else {
            return Review::default();
        };
        let original: HashSet<u64> = assembly.checksums.iter().copied().collect();
        let options = Options::default().errors_only();
        let mut program = Program::of_image(&assembly.image, target);
        let kernels: Vec<usize> = program.kernels().collect();
        let (calls, changes, mut of_code);
        if original.is_empty() {
            calls = CallGraph::resolving(&mut program, &kernels);
            // Text from a `dis` that wrote no checksums may be unedited.
            changes = Changes::all(assembly.image.notes.file_kind().is_none(), &program);
            of_code = resources::check_endings(&program, &options);
        } else {
            program.resolve();
            calls = CallGraph::new(&program, kernels.iter().copied());
            let (functions, is_new) = (program.functions(), |sum| !original.contains(&sum));
            let edited: Vec<bool> = functions
                .iter()
                .map(|it| is_new(program.code_checksum(it)))
                .collect();
            let or = |own: &mut bool, &callee: &bool| callee && !std::mem::replace(own, true);
            changes = Changes {
                layout: true,
                declarations: is_new(program.declarations_checksum()),
                code: calls.with_callees(|index| edited[index], or),
                counts: functions
                    .iter()
                    .map(|it| program.counts_checksum(it).is_some_and(is_new))
                    .collect(),
            };
            let mut checker = Checker::new(&program, &options);
            let edited = functions
                .iter()
                .zip(edited)
                .filter(|(_, is_edited)| *is_edited);
            of_code = edited
                .flat_map(|(it, _)| checker.check(it, &program.flow(it)))
                .collect();
            of_code.retain(|finding| finding.rule != rules::WAVE_SIZE.name);
        }
        let may_follow = |kernel: usize| changes.code[kernel] && !changes.counts[kernel];
        let (mut findings, raises) = resources::examine(&program, &calls, &options, &may_follow);
        findings.extend(source::other_wave_size(assembly, &program));
        let name = |&index: &usize| (program.name(&program.functions()[index]), index);
        let by_name: HashMap<&str, usize> = kernels.iter().map(name).collect();
        for finding in &mut findings {
            let kernel = finding
                .function
                .as_deref()
                .and_then(|name| by_name.get(name));
            if !changes.refuses(finding, kernel.map(|&it| (it, &program.functions()[it]))) {
                finding.severity = Severity::Warning;
            }
        }
        for finding in &mut of_code {
            finding.severity = Severity::Warning;
        }
        let omitted = of_code.len().saturating_sub(MOST_OF_CODE);
        findings.extend(of_code.into_iter().take(MOST_OF_CODE));
        let has_raised = !raises.is_empty();
        if let Err(error) = store(&raises, &mut assembly.image) {
            let message = format!(
                "the register counts cannot follow the edit: {}",
                error.message
            );
            findings.push(Finding::new(rules::VGPR_COUNT, message));
        }
        Review {
            findings,
            omitted,
            has_raised,
        }
    }

    /// Whether [`locate`](Review::locate) needs an assembly with a source map.
    pub fn needs_source_map(&self) -> bool {
        self.findings
            .iter()
            .any(|it| it.place.instruction.is_some())
    }

    /// Gives the findings their lines in `assembly`, which is of the same source.
    pub fn locate(mut self, assembly: &Assembly) -> Vec<Finding> {
        // Bytes that the source gives as data may only look like an instruction.
        for finding in self
            .findings
            .iter_mut()
            .filter(|it| it.place.instruction.is_some())
        {
            let at = finding.place.location;
            if at.is_some_and(|at| {
                assembly
                    .source_map
                    .instruction(at.section, at.offset)
                    .is_none()
            }) {
                finding.severity = Severity::Warning;
            }
        }
        locate(assembly, self.findings)
    }
}

fn store(raises: &[Raise], image: &mut Image) -> wavesmith_abi::Result<()> {
    let mut counts = NewCounts::default();
    for raise in raises {
        let (data, bytes) = (
            image.section_mut(raise.at.section).data.to_mut(),
            raise.descriptor.to_bytes(),
        );
        data[raise.at.offset as usize..][..bytes.len()].copy_from_slice(&bytes);
        for &(count, value) in &raise.counts {
            counts.add(&raise.name, count, value);
        }
    }
    if counts.is_empty() {
        return Ok(());
    }
    edit_notes(image, &mut |note| note.with_counts(&counts))
}
