//! A function's code as lines in which no address occurs.

use std::io::Write;

use wavesmith_isa::{Inst, Style};
use wavesmith_program::{
    Field, Form, Function, Item, Location, Part, Program, Reference, Referent,
};

use super::Side;

/// Stands for a label's name, which is chosen only once both sides are aligned.
pub(super) const LABEL: &str = "\u{1}";

/// The named places of a program, in order, with their sizes.
pub(super) struct Symbols<'a>(pub Vec<(Location, &'a str, u64)>);

impl<'a> Symbols<'a> {
    pub fn new(program: &Program<'a>) -> Symbols<'a> {
        let image = program.image();
        // In code only functions count: local labels come and go with the assembler that made the file.
        let data = image.symbols.iter().filter(|symbol| {
            !symbol.temporary
                && symbol
                    .section()
                    .is_some_and(|id| !image.section(id).is_code())
        });
        let data = data.filter_map(|symbol| {
            Some((
                Location::new(symbol.section()?, symbol.value),
                &*symbol.name,
                symbol.size,
            ))
        });
        let code = program.functions().iter().map(|function| {
            (
                function.location(),
                program.name(function),
                function.limit - function.start,
            )
        });
        let mut all: Vec<_> = data.chain(code).collect();
        all.sort_unstable();
        Symbols(all)
    }

    /// The symbol that holds a place and the distance into it. Nameless data goes by its section alone,
    /// since its offset changes whenever something before it does.
    fn name(&self, program: &Program, at: Location) -> String {
        let before = self.0[..self.0.partition_point(|symbol| symbol.0 <= at)].last();
        match before.filter(|&&(start, _, size)| {
            start.section == at.section && (size == 0 || at.offset - start.offset < size)
        }) {
            Some(&(start, name, _)) if start == at => name.to_owned(),
            Some(&(start, name, _)) => format!("{name}+{:#x}", at.offset - start.offset),
            None => format!("<data in {}>", program.image().section(at.section).name),
        }
    }
}

/// Where a reference leads, if that is in the image.
pub(super) fn destination(program: &Program, reference: &Reference) -> Option<Location> {
    match reference.target {
        Referent::Place(at) => Some(at),
        Referent::Symbol(id) => {
            let symbol = program.image().symbol(id);
            Some(Location::new(symbol.section()?, symbol.value)).filter(|_| symbol.temporary)
        }
        Referent::Nothing => None,
    }
}

/// The references whose sites lie in a range.
pub(super) fn references_in<'a>(
    program: &'a Program,
    start: Location,
    end: Location,
) -> &'a [Reference] {
    let all = &program.references().fields;
    let rest = &all[all.partition_point(|reference| reference.site < start)..];
    &rest[..rest.partition_point(|reference| reference.site < end)]
}

/// The text of a reference whose target is called `name`.
fn expression(name: &str, reference: &Reference) -> String {
    let suffix = match reference.form {
        Form::Relocated { kind, .. } => kind.name().map_or_else(String::new, |name| {
            name.replace("R_AMDGPU", "")
                .replace('_', "@")
                .to_lowercase()
        }),
        Form::Distance {
            part: Part::Whole, ..
        } => "@distance".to_owned(),
        Form::Distance {
            part: Part::Low, ..
        } => "@distance@lo".to_owned(),
        Form::Distance {
            part: Part::High, ..
        } => "@distance@hi".to_owned(),
    };
    match reference.addend {
        0 => format!("{name}{suffix}"),
        addend => format!("{name}{suffix}{addend:+}"),
    }
}

pub(super) fn target_name(side: &Side, reference: &Reference) -> String {
    match (destination(side.program, reference), reference.target) {
        (Some(at), _) => side.symbols.name(side.program, at),
        (None, Referent::Symbol(id)) => side.program.image().symbol(id).name.to_string(),
        (None, _) => "0".to_owned(),
    }
}

#[derive(Default, PartialEq, Eq)]
pub(super) struct Listing {
    text: Vec<u8>,
    /// Where each line ends in `text`.
    ends: Vec<usize>,
    /// For each line that names a label, the label's line. A label's own line names itself.
    pub labels: Vec<Option<usize>>,
}

impl Listing {
    pub fn new(side: &Side, function: &Function) -> Listing {
        let program = side.program;
        let items: Vec<(u64, Item)> = program.items(function).collect();
        let inside = |at: Location| {
            items
                .binary_search_by_key(&at.offset, |item| item.0)
                .ok()
                .filter(|_| at.section == function.section)
        };
        let mut references = references_in(
            program,
            function.at(function.entry),
            function.at(function.end),
        );

        // For each item, its text and the item that it refers to.
        let mut plain = Listing::default();
        let mut is_target = vec![false; items.len()];
        for (offset, item) in &items {
            let site = function.at(*offset);
            let count = references
                .iter()
                .take_while(|reference| reference.site.offset < offset + item.size() as u64)
                .count();
            let own = references.split_off(..count).unwrap_or_default();
            let mut target = None;
            let mut name = |at: Option<Location>, otherwise: &dyn Fn() -> String| match at
                .and_then(inside)
                .filter(|_| target.is_none())
            {
                Some(index) => {
                    (target, is_target[index]) = (Some(index), true);
                    LABEL.to_owned()
                }
                None => otherwise(),
            };
            let mut symbolic = |reference: &Reference| {
                expression(
                    &name(destination(program, reference), &|| {
                        target_name(side, reference)
                    }),
                    reference,
                )
            };
            match (item, own) {
                (Item::Inst(inst), []) if inst.branch_offset().is_some() => {
                    match program.branch_destination(site, inst) {
                        Some(at) => plain.instruction(
                            inst,
                            Some(&name(Some(at), &|| side.symbols.name(program, at))),
                        ),
                        None => plain.instruction(inst, None),
                    }
                }
                (Item::Inst(inst), _) => {
                    plain.instruction(inst, own.first().map(&mut symbolic).as_deref())
                }
                _ => {
                    plain.data(&super::data::masked(program, site, item.size() as u64));
                    own.iter()
                        .filter(|reference| matches!(reference.field, Field::Bytes(_)))
                        .for_each(|reference| {
                            plain
                                .text
                                .extend(format!(" ; {}", symbolic(reference)).bytes());
                        });
                }
            }
            plain.end_line(target);
        }
        plain.with_labels(&is_target)
    }

    fn instruction(&mut self, inst: &Inst, operand: Option<&str>) {
        if !operand.is_some_and(|operand| {
            inst.print_symbolic(Style::Exact, operand.as_bytes(), &mut self.text)
        }) {
            inst.print(Style::Exact, &mut self.text);
        }
    }

    fn data(&mut self, bytes: &[u8]) {
        for (index, byte) in bytes.iter().enumerate() {
            let _ = write!(
                self.text,
                "{}{byte:#04x}",
                if index == 0 { ".byte " } else { ", " }
            );
        }
    }

    fn end_line(&mut self, label: Option<usize>) {
        self.ends.push(self.text.len());
        self.labels.push(label);
    }

    /// The same with a label's line before each line that is referred to.
    fn with_labels(&self, is_target: &[bool]) -> Listing {
        let mut labels_before = 0;
        let mut label_line = |(index, &is_target): (usize, &bool)| {
            labels_before += usize::from(is_target);
            index + labels_before - usize::from(is_target)
        };
        let label_lines: Vec<usize> = is_target.iter().enumerate().map(&mut label_line).collect();
        let mut listing = Listing::default();
        for (index, line) in self.lines().enumerate() {
            if is_target[index] {
                listing.text.extend(LABEL.bytes().chain(*b":"));
                listing.end_line(Some(label_lines[index]));
            }
            listing.text.extend_from_slice(line);
            listing.end_line(self.labels[index].map(|target| label_lines[target]));
        }
        listing
    }

    pub fn line(&self, index: usize) -> &[u8] {
        &self.text[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }

    pub fn lines(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.ends.len()).map(|index| self.line(index))
    }

    pub fn is_label(&self, index: usize) -> bool {
        self.labels[index] == Some(index)
    }
}
