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

/// A register that holds the low half of a program counter.
struct Counter {
    low: Registers,
    /// The offset after the instruction that read it.
    place: usize,
    anchor: Option<SymbolId>,
}

/// What the straight code before the present place has done with program counters.
#[derive(Default)]
pub struct Anchors {
    /// How far the code was followed.
    seen: Option<(PartId, usize)>,
    counters: Vec<Counter>,
    /// The anchor of the last addition, whose carry the next may take.
    low_half: Option<SymbolId>,
    /// Additions to a program counter that count from the anchor of another.
    foreign: Vec<(Site, SymbolId)>,
}

impl Anchors {
    /// Follows the code of a part to its end.
    fn advance(&mut self, isa: Isa, part: PartId, code: &[u8]) {
        let seen = self.seen.replace((part, code.len()));
        let Some((_, mut at)) = seen.filter(|&(earlier, _)| earlier == part) else {
            return self.counters.clear();
        };
        while at < code.len() {
            let Ok(inst) = isa.decode(&code[at..]) else {
                return self.counters.clear();
            };
            at += inst.size();
            if inst.flow() != Flow::Next {
                self.counters.clear();
            }
            inst.accesses(|access| {
                if access.writes {
                    self.counters
                        .retain(|it| !it.low.overlaps(access.registers));
                    let low = Registers {
                        count: 1,
                        ..access.registers
                    };
                    let counter = Counter {
                        low,
                        place: at,
                        anchor: None,
                    };
                    self.counters
                        .extend(inst.has(Tag::GetPc).then_some(counter));
                }
            });
        }
    }
}

impl Assembler<'_, '_> {
    /// Called for each named label. An anchor has to stand right after the read of the counter.
    #[inline]
    pub fn watch_label(&mut self, label: Word, symbol: SymbolId) -> Result {
        let Some(isa) = self.machine.isa.filter(|_| self.is_disassembly()) else {
            return Ok(());
        };
        let part = self.sections.here().part;
        let (code, anchors) = (&self.sections[part].data, &mut self.anchors);
        let last = code
            .last_chunk::<4>()
            .and_then(|word| isa.decode(word).ok());
        let follows_read =
            last.is_some_and(|inst| matches!(inst.original_name(), "s_getpc_b64" | "s_call_b64"));
        if follows_read {
            anchors.advance(isa, part, code);
        }
        anchors.low_half = None;
        if !label.text.starts_with(PREFIX) {
            // Other paths may lead here, with other values.
            anchors.seen = Some((part, code.len()));
            anchors
                .counters
                .retain(|counter| follows_read && counter.place == code.len());
            return Ok(());
        } else if follows_read {
            let own = anchors
                .counters
                .iter_mut()
                .find(|it| it.place == code.len());
            own.into_iter()
                .for_each(|counter| counter.anchor = Some(symbol));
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
        let (Some(_), Some(isa)) = (self.anchors.seen, self.machine.isa) else {
            return;
        };
        let named = || {
            (self.expressions.symbols(expression))
                .filter(|&it| self.symbols.name(it).starts_with(PREFIX))
        };
        let Some(first) = named().next() else {
            return;
        };
        let (part, anchors) = (self.sections.here().part, &mut self.anchors);
        anchors.advance(isa, part, &self.sections[part].data);
        let is_other = |anchor| named().all(|symbol| Some(symbol) != anchor);
        let takes_carry = matches!(inst.original_name(), "s_addc_u32" | "s_subb_u32");
        let mut is_foreign =
            takes_carry && anchors.low_half.is_some() && is_other(anchors.low_half);
        for counter in anchors.counters.iter().filter(|it| is_other(it.anchor)) {
            inst.accesses(|access| {
                is_foreign |= access.reads && counter.low.overlaps(access.registers)
            });
        }
        anchors.foreign.extend(is_foreign.then_some((site, first)));
        anchors.low_half = Some(first).filter(|_| inst.original_name() == "s_add_u32");
    }

    /// Pins stand at the end of a text. With any, `dis` could not tell each sum's counter either.
    pub fn report_foreign_anchors(&mut self) {
        for (site, anchor) in std::mem::take(&mut self.anchors.foreign) {
            if self.symbols[anchor].is_defined() && !self.out.image.notes.pins_addresses() {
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
