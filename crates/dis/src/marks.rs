//! What stands between instructions and data: symbols, their sizes and labels.

use crate::descriptors::Descriptors;
use crate::expression::{inner_place, naming};
use crate::names::{Label, Names, Naming, origin_label};
use wavesmith_object::SymbolId;
use wavesmith_program::{Base, Form, Location, Pin, Program, Referent};

/// Marks at one place are printed in this order. Those before `Temporary` belong to what ends there, so they stay
/// ahead of any alignment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Anchor,
    End,
    Size(SymbolId),
    /// A label that the file's notes or debug information need.
    Temporary(SymbolId),
    Symbol(SymbolId),
    Target,
    /// A comment on the instruction that an entry of [`References::pins`](wavesmith_program::References) is for.
    Pinned(usize),
    /// An index into [`Options::insertions`](crate::Options).
    Insertion(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Mark {
    pub at: Location,
    pub kind: Kind,
}

impl Mark {
    pub fn label(label: Label, at: Location) -> Mark {
        let kind = match label {
            Label::Anchor => Kind::Anchor,
            Label::End => Kind::End,
            Label::Target => Kind::Target,
        };
        Mark { at, kind }
    }

    /// Whether it is printed before what starts at `at`, as part of what came earlier.
    pub fn precedes(&self, at: Location) -> bool {
        self.at < at
            || (self.at == at && matches!(self.kind, Kind::Anchor | Kind::End | Kind::Size(_)))
    }
}

pub(crate) fn of_symbols(program: &Program, descriptors: &Descriptors, marks: &mut Vec<Mark>) {
    for (symbol, id) in program.image().symbols.iter().zip((0..).map(SymbolId)) {
        let Some(section) = symbol.section().filter(|_| !descriptors.defines(id)) else {
            continue;
        };
        let at = Location::new(section, symbol.value);
        marks.push(Mark {
            at,
            kind: if symbol.temporary {
                Kind::Temporary(id)
            } else {
                Kind::Symbol(id)
            },
        });
        if has_end(program, id) {
            marks.push(Mark {
                at: at.with_offset(symbol.value + symbol.size),
                kind: Kind::Size(id),
            });
        }
    }
}

/// Whether a symbol's size can be said as the distance to a place in its section.
pub(crate) fn has_end(program: &Program, id: SymbolId) -> bool {
    let symbol = program.image().symbol(id);
    let room = symbol.section().and_then(|section| {
        program
            .image()
            .section(section)
            .size()
            .checked_sub(symbol.value)
    });
    symbol.size > 0 && room.is_some_and(|room| symbol.size <= room)
}

pub(crate) fn of_references(
    program: &Program,
    names: &Names,
    descriptors: &Descriptors,
    marks: &mut Vec<Mark>,
) {
    let references = program.references();
    let place = |at, naming| {
        names
            .symbol_for(at, naming)
            .is_none()
            .then(|| Mark::label(Label::Target, at))
    };
    marks.extend(
        references
            .branch_targets
            .iter()
            .filter_map(|&at| place(at, Naming::Local)),
    );
    for field in references
        .fields
        .iter()
        .filter(|field| !descriptors.covers(field.site))
    {
        if let Referent::Place(at) = field.target {
            marks.extend(place(at, naming(program, field)));
        }
        marks.extend(inner_place(program, field).and_then(|at| place(at, Naming::Local)));
        match field.form {
            Form::Relocated {
                anchor: Some(anchor),
                ..
            }
            | Form::Distance {
                base: Base::Anchor(anchor),
                ..
            } => {
                marks.push(Mark::label(Label::Anchor, field.site.with_offset(anchor)));
            }
            Form::Distance {
                base: Base::Place(at),
                ..
            } => match origin_label(program, at) {
                Label::Anchor => marks.push(Mark::label(Label::Anchor, at)),
                _ => marks.extend(place(at, Naming::Local)),
            },
            _ => {}
        }
    }
    let pinned = references
        .pins
        .iter()
        .enumerate()
        .filter(|(_, pin)| matches!(pin, Pin::Everything { .. }));
    marks.extend(pinned.map(|(index, pin)| Mark {
        at: pin.site(),
        kind: Kind::Pinned(index),
    }));
}
