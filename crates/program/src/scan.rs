//! One pass over a function: its branches, its relocations, and whether it reads the program counter.

use std::cell::OnceCell;
use std::ops::Range;

use crate::operands::Operands;
use crate::pointers::returns::Call;
use crate::reference::{Base, Bits, Direction, Field, Form, Jump, Pin, Reference, Referent};
use crate::{Function, Location, Program, pointers};
use wavesmith_isa::{Flow, Inst, Op};
use wavesmith_object::RelocationKind;

/// What one function refers to. Functions can be scanned on any thread; [`Program::adopt`] joins the results.
#[derive(Clone, Debug, Default)]
pub struct Scan {
    /// Offsets in the function's section, in order.
    pub(crate) branch_targets: Vec<u64>,
    pub(crate) fields: Vec<Reference>,
    pub(crate) jumps: Vec<Jump>,
    pub(crate) pins: Vec<Pin>,
    pub(crate) directions: Vec<Direction>,
    /// Places in code sections that are loaded from.
    pub(crate) loaded: Vec<Location>,
    /// Jump tables in code sections.
    pub(crate) tables: Vec<Range<Location>>,
    /// The offsets, in order, of the instructions that make one followed address from another.
    pub(crate) followed: Vec<u64>,
    pub(crate) uses: Vec<(Location, crate::folded::Use)>,
    pub(crate) calls: Vec<Call>,
    pub(crate) jumps_indirectly: bool,
}

/// An instruction that ends a block.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Exit {
    /// The offset just past it.
    pub end: u64,
    pub falls_through: bool,
    pub target: Option<u64>,
}

/// What following addresses through registers needs to know of a function, without its instructions.
pub(crate) struct Shape<'a> {
    pub program: &'a Program<'a>,
    pub function: &'a Function,
    pub exits: Vec<Exit>,
    /// The instructions that read the program counter other than to branch.
    pub sources: Vec<u64>,
    pub jumps_indirectly: bool,
    /// Made only for the rare function that spills the program counter.
    pub flow: OnceCell<wavesmith_flow::Function>,
    /// For each word from the entry on, whether an instruction starts there.
    starts: Vec<bool>,
}

impl Shape<'_> {
    pub fn starts_instruction(&self, offset: u64) -> bool {
        let word = offset.wrapping_sub(self.function.entry) / 4;
        offset % 4 == self.function.entry % 4 && self.starts.get(word as usize) == Some(&true)
    }

    pub fn instruction_at(&self, offset: u64) -> Option<Inst> {
        let code = self
            .program
            .image
            .section(self.function.section)
            .data
            .get(offset as usize..self.function.end as usize)?;
        self.program
            .isa(self.function)
            .decode(code)
            .ok()
            .filter(|_| self.starts_instruction(offset))
    }

    /// The instruction that ends at an offset, and where it starts.
    pub fn instruction_before(&self, offset: u64) -> Option<(u64, Inst)> {
        let start = (1..=5)
            .filter_map(|words| offset.checked_sub(4 * words))
            .find(|&start| self.starts_instruction(start))?;
        Some((
            start,
            self.instruction_at(start)
                .filter(|inst| start + inst.size() as u64 == offset)?,
        ))
    }
}

impl Program<'_> {
    /// Finds what one function refers to.
    pub fn scan(&self, function: &Function) -> Scan {
        let mut scan = Scan::default();
        let words = (function.end - function.entry).div_ceil(4) as usize;
        let mut shape = Shape {
            program: self,
            function,
            exits: Vec::new(),
            sources: Vec::new(),
            jumps_indirectly: false,
            flow: OnceCell::new(),
            starts: vec![false; words],
        };
        // Nothing in the loop takes the instruction's address, so it is never put together in memory.
        let mut notable = Vec::new();
        let (mut items, starts, entry) =
            (self.items(function), &mut shape.starts[..], function.entry);
        while items
            .visit_instructions(
                #[inline(always)]
                |offset, inst| {
                    let from_entry = (offset - entry) as usize;
                    starts[from_entry / 4] = from_entry.is_multiple_of(4);
                    if !inst.is_simple() {
                        notable.push(offset as usize..offset as usize + inst.size());
                    }
                },
            )
            .is_some()
        {}
        let (isa, code) = (
            self.isa(function),
            &self.image.section(function.section).data,
        );
        for bytes in notable {
            let offset = bytes.start as u64;
            let Ok(inst) = &isa.decode(&code[bytes]) else {
                continue;
            };
            if inst.flow() != Flow::Next {
                self.scan_control(offset, inst, &mut shape, &mut scan);
            } else if inst.op() == Op::GetPc {
                shape.sources.push(offset);
            } else if inst.op() == Op::PrefetchFromPc {
                scan.fields
                    .extend(self.relative_prefetch(function.at(offset), inst));
            }
        }
        scan.branch_targets.sort_unstable();
        scan.branch_targets.dedup();
        if !shape.sources.is_empty() {
            pointers::follow(&shape, &mut scan);
        }
        self.scan_literal_relocations(&shape, &mut scan);
        scan.jumps_indirectly = shape.jumps_indirectly;
        scan
    }

    fn scan_control(&self, offset: u64, inst: &Inst, shape: &mut Shape, scan: &mut Scan) {
        let (site, flow) = (shape.function.at(offset), inst.flow());
        let end = offset + inst.size() as u64;
        let mut target = None;
        if let Some(distance) = inst
            .branch_offset()
            .filter(|_| self.relocation_at(site).is_none())
        {
            target = end
                .checked_add_signed(distance.into())
                .filter(|&to| to <= self.image.section(site.section).size());
            match target {
                Some(target) => scan.branch_targets.push(target),
                None => scan.pins.push(Pin::Everything {
                    site,
                    reason: "branches out of its section",
                }),
            }
        }
        // A call of the next instruction is another way to read the program counter.
        if (flow == Flow::Call && target == Some(end)) || inst.op() == Op::AddPc {
            shape.sources.push(offset);
        } else if matches!(flow, Flow::Call | Flow::IndirectCall) {
            let link = Operands::of(inst).destination;
            let target = self.branch_destination(site, inst);
            scan.calls
                .extend(link.map(|link| Call { site, link, target }));
        }
        shape.jumps_indirectly |= matches!(flow, Flow::IndirectJump | Flow::IndirectCall);
        let falls_through = !matches!(flow, Flow::Branch | Flow::IndirectJump | Flow::End);
        shape.exits.push(Exit {
            end,
            falls_through,
            target,
        });
    }

    /// A prefetch cannot make a program wrong, so one that points before its section is left as it is.
    fn relative_prefetch(&self, site: Location, inst: &Inst) -> Option<Reference> {
        let distance = Some(inst.memory_offset()).filter(|&distance| distance != 0)?;
        let offset = (site.offset + inst.size() as u64).checked_add_signed(distance)?;
        let form = Form::Distance {
            base: Base::Next,
            negated: false,
            bits: Bits::Whole,
        };
        Some(Reference {
            site,
            field: Field::Offset,
            target: Referent::Place(site.with_offset(offset)),
            addend: 0,
            form,
        })
    }

    /// Gives each relocated literal that is not added to the program counter to its instruction.
    fn scan_literal_relocations(&self, shape: &Shape, scan: &mut Scan) {
        let function = shape.function;
        let mut anchored: Vec<u64> = scan
            .fields
            .iter()
            .filter(|field| field.field == Field::Literal)
            .map(|field| field.site.offset)
            .collect();
        anchored.sort_unstable();
        for relocation in self.relocations_in(function.section, function.entry..function.end) {
            let mut starts = (1..=4).filter_map(|words| relocation.offset.checked_sub(4 * words));
            let Some(start) = starts.find(|&start| shape.starts_instruction(start)) else {
                continue;
            };
            let site = function.at(start);
            let own = shape
                .instruction_at(start)
                .and_then(|inst| self.literal_relocation(site, &inst));
            if own == Some(relocation) && anchored.binary_search(&start).is_err() {
                scan.fields.push(Reference {
                    site,
                    field: Field::Literal,
                    ..self.relocated(function.section, relocation, None)
                });
            }
        }
    }

    /// The relocation that fills exactly an instruction's literal, if it is the instruction's only one.
    pub(crate) fn literal_relocation(
        &self,
        site: Location,
        inst: &Inst,
    ) -> Option<&wavesmith_object::Relocation> {
        let [relocation] =
            self.relocations_in(site.section, site.offset..site.offset + inst.size() as u64)
        else {
            return None;
        };
        let literal = inst.literal()?;
        // gfx1250 reaches the global offset table with a 32-bit relocation in a 64-bit literal.
        let as_wide = relocation.kind.width() == usize::from(literal.size)
            || relocation.kind == RelocationKind::GOTPCREL;
        let fits = relocation.offset == site.offset + u64::from(literal.offset) && as_wide;
        (fits && literal.value == 0 && relocation.kind != RelocationKind::RELATIVE64)
            .then_some(relocation)
    }
}
