//! Loads straight into LDS. Addresses are not known, so a read is too early only if nothing else can have filled any of LDS.

use super::model::{Model, Tally};
use crate::finding::{Note, Notes};
use crate::rules;
use wavesmith_flow::Function;
use wavesmith_isa::{Class, Counter, Flow, Inst, Tag};

/// What LDS can hold. Where paths meet, the later variant wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Contents {
    Nothing,
    /// Only what this transfer and later ones bring, none of which has been waited for.
    Awaited(usize, Counter),
    Something,
}

/// The counter of a load into LDS.
fn transfer(inst: &Inst) -> Option<Counter> {
    let moves = matches!(
        inst.class(),
        Class::Buffer | Class::Global | Class::Scratch | Class::Tensor
    );
    let into_lds = moves
        && (inst.has(Tag::LdsTransfer) || inst.class() == Class::Tensor)
        && inst.mnemonic().contains("_load");
    into_lds.then(|| inst.counters().iter().next())?
}

/// `is_first` says that no code ran before the function.
pub(super) fn check(model: &Model, function: &Function, is_first: bool, notes: &mut Notes) {
    let insts = function.insts();
    if !insts.iter().any(|placed| transfer(&placed.inst).is_some()) {
        return;
    }
    let mut early = vec![None; function.blocks().len()];
    function.solve_forward(
        |block| {
            if block == 0 && is_first {
                Contents::Nothing
            } else {
                Contents::Something
            }
        },
        |block, contents| {
            early[block] = None;
            for index in function.blocks()[block].insts.clone() {
                let inst = &insts[index].inst;
                let reads = inst.class() == Class::Lds && inst.has(Tag::Load);
                let mut fills = matches!(inst.class(), Class::Lds | Class::Flat)
                    && (inst.has(Tag::Store) || inst.has(Tag::Atomic))
                    || matches!(inst.flow(), Flow::Call | Flow::IndirectCall);
                match *contents {
                    Contents::Something => return,
                    Contents::Nothing => {
                        *contents = transfer(inst)
                            .map_or(*contents, |counter| Contents::Awaited(index, counter))
                    }
                    Contents::Awaited(producer, counter) => {
                        // On gfx1250 one wave loads for the others, and tells them through a barrier.
                        fills |= counter != Counter::Load && inst.mnemonic().contains("barrier");
                        inst.waits(|waited, count| {
                            fills |=
                                waited == counter && count < model.limit(Tally::Memory(counter))
                        });
                        if reads {
                            early[block] = Some((producer, counter, index));
                            fills = true;
                        }
                    }
                }
                if fills {
                    *contents = Contents::Something;
                }
            }
        },
        |known, &other| std::mem::replace(known, other.max(*known)) < other,
    );
    for (producer, counter, index) in early.into_iter().flatten() {
        let (reader, loader) = (
            insts[index].inst.mnemonic(),
            insts[producer].inst.mnemonic(),
        );
        let tally = Tally::Memory(counter);
        let message = format!(
            "`{reader}` reads LDS while `{loader}` may not have written it: no wait for {} found",
            model.name(tally)
        );
        let note = Note::new(rules::WAIT_LDS_TRANSFER, index, message)
            .inserting(model.waits_for(&[(tally, 0)]));
        notes.push(Note {
            producer: Some(producer),
            ..note
        });
    }
}
