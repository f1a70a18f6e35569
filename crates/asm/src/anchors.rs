//! In text from `dis`, addresses count from labels `.Lpc_*`. This refuses edits that part one from its `s_getpc_b64`.

use wavesmith_isa::{Flow, Inst, Isa, Registers, Tag};

use crate::assembler::Assembler;
use crate::diagnostic::{Help, Result, error};
use crate::expr::ExprId;
use crate::scan::Word;
use crate::sections::PartId;
use crate::source::Site;
use crate::symbols::SymbolId;

const PREFIX: &[u8] = b".Lpc_";

#[derive(Default)]
pub struct Anchors {
    /// From where on no label leads into the code, and the anchor of the instruction there if it has one.
    straight: Option<(PartId, usize, Option<SymbolId>)>,
    /// Additions to a program counter that count from the anchor of another.
    foreign: Vec<(Site, SymbolId)>,
}

/// The low registers of the program counters that straight code leaves, each with its anchor.
fn counters_after(
    isa: Isa,
    mut code: &[u8],
    mut anchor: Option<SymbolId>,
) -> Vec<(Registers, Option<SymbolId>)> {
    let mut counters: Vec<(Registers, _)> = Vec::new();
    while !code.is_empty() {
        let Some(inst) = isa.decode(code).ok() else {
            return Vec::new();
        };
        if inst.flow() != Flow::Next {
            counters.clear();
        }
        let anchor = anchor.take();
        inst.accesses(|access| {
            if access.writes {
                counters.retain(|(low, _)| !low.overlaps(access.registers));
                let low = Registers {
                    count: 1,
                    ..access.registers
                };
                counters.extend(inst.has(Tag::GetPc).then_some((low, anchor)));
            }
        });
        code = &code[inst.size()..];
    }
    counters
}

impl Assembler<'_, '_> {
    /// Called for each named label. An anchor has to stand right after the read of the counter.
    #[inline]
    pub fn watch_label(&mut self, label: Word, symbol: SymbolId) -> Result {
        let Some(isa) = self.machine.isa.filter(|_| self.is_disassembly()) else {
            return Ok(());
        };
        let part = self.sections.here().part;
        let code = &self.sections[part].data;
        if !label.text.starts_with(PREFIX) {
            self.anchors.straight = Some((part, code.len(), None));
            return Ok(());
        }
        let reads_counter =
            |inst: Inst| matches!(inst.original_name(), "s_getpc_b64" | "s_call_b64");
        if code
            .last_chunk::<4>()
            .is_some_and(|word| isa.decode(word).is_ok_and(reads_counter))
        {
            self.anchors.straight = Some((part, code.len() - 4, Some(symbol)));
            return Ok(());
        }
        let message = format!(
            "`{label}` has to follow the instruction that reads the program counter, \
             since addresses count from it"
        );
        Err(label
            .error(message)
            .help("move what was put between them below the label"))
    }

    /// Called before an instruction is placed whose operand is `expression`.
    pub fn check_use_of_anchor(&mut self, inst: &Inst, expression: ExprId, site: Site) {
        let (Some((part, start, anchor)), Some(isa)) = (self.anchors.straight, self.machine.isa)
        else {
            return;
        };
        let named = || {
            (self.expressions.symbols(expression))
                .filter(|&it| self.symbols.name(it).starts_with(PREFIX))
        };
        let Some(first) = named().next().filter(|_| part == self.sections.here().part) else {
            return;
        };
        let code = &self.sections[part].data;
        let mut is_foreign = false;
        for (low, own) in counters_after(isa, &code[start..], anchor) {
            let is_own = named().any(|symbol| Some(symbol) == own);
            inst.accesses(|access| {
                is_foreign |= access.reads && low.overlaps(access.registers) && !is_own
            });
        }
        self.anchors
            .foreign
            .extend(is_foreign.then_some((site, first)));
        self.anchors.straight = Some((part, code.len(), None));
    }

    /// Pins stand at the end of a text. With any, `dis` could not tell each sum's counter either.
    pub fn report_foreign_anchors(&mut self) {
        for (site, anchor) in std::mem::take(&mut self.anchors.foreign) {
            if self.symbols[anchor].is_defined() && !self.out.image.notes.has_pins() {
                let name = self.symbols.shown(anchor);
                let message = format!(
                    "this counts from `{name}`, but adds to the program counter of another place"
                );
                let help = "give this `s_getpc_b64` a label of its own, directly after it, and name that in both additions";
                self.report_at(site, error(0..0, message).help(help));
            }
        }
    }
}
