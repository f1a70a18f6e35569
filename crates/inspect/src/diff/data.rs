//! Compares the loaded data of two programs, symbol by symbol.

use std::hash::{DefaultHasher, Hash, Hasher};

use wavesmith_abi::KernelDescriptor;
use wavesmith_object::SectionId;
use wavesmith_object::elf::SHT_NOTE;
use wavesmith_program::{Field, Location, Program};

use super::facts::{self, List};
use super::listing::{destination, references_in, target_name};
use super::{Change, Side};

/// Data of at most this many bytes is shown whole, and longer data by a checksum.
const SHOWN: usize = 16;

/// Bytes with their addresses set to zero. They stop where the section's stored bytes do.
pub(super) fn masked(program: &Program, start: Location, size: u64) -> Vec<u8> {
    let data = &program.image().section(start.section).data;
    let clamp = |offset: u64| offset.min(data.len() as u64);
    let end = clamp(start.offset.saturating_add(size));
    let mut bytes = data[clamp(start.offset) as usize..end as usize].to_vec();
    for reference in references_in(program, start, start.with_offset(end)) {
        if let Field::Bytes(width) = reference.field {
            bytes
                .iter_mut()
                .skip((reference.site.offset - start.offset) as usize)
                .take(width.into())
                .for_each(|byte| *byte = 0);
        }
    }
    bytes
}

/// What the addresses in a range point at. For code that is the function, as an edit moves what is inside.
fn pointers(side: &Side, start: Location, end: Location) -> Vec<String> {
    let program = side.program;
    let name =
        |reference| match destination(program, reference).and_then(|at| program.function_at(at)) {
            Some(index) => program.name(&program.functions()[index]).to_owned(),
            None => target_name(side, reference),
        };
    references_in(program, start, end)
        .iter()
        .map(name)
        .collect()
}

fn describe(size: u64, bytes: &[u8], pointers: &[String]) -> String {
    let size = crate::info::text::counted(size, "byte");
    if bytes.len() <= SHOWN && pointers.is_empty() {
        return bytes.iter().fold(
            size + if bytes.is_empty() { "" } else { ":" },
            |text, byte| format!("{text} {byte:02x}"),
        );
    }
    let mut hasher = DefaultHasher::new();
    (bytes, pointers).hash(&mut hasher);
    format!("{size} with checksum {:016x}", hasher.finish())
}

fn list(side: &Side) -> List {
    let program = side.program;
    let mut list = List::new();
    let sections = (0..).map(SectionId).zip(&program.image().sections);
    for (id, section) in sections.filter(|(_, section)| {
        section.is_loaded() && !section.is_code() && section.kind != SHT_NOTE
    }) {
        let at = |offset| Location::new(id, offset);
        let all = &side.symbols.0;
        let symbols = &all[all.partition_point(|symbol| symbol.0.section < id)
            ..all.partition_point(|symbol| symbol.0.section <= id)];
        // What no symbol covers is taken together, without the zeros that may be padding.
        let (mut nameless, mut nameless_pointers, mut covered) = (Vec::new(), Vec::new(), 0);
        let mut add_nameless = |start: u64, end: u64| {
            nameless.extend(
                masked(program, at(start), end.saturating_sub(start))
                    .into_iter()
                    .filter(|&byte| byte != 0),
            );
            nameless_pointers.extend(pointers(side, at(start), at(end)));
        };
        for &(start, name, size) in symbols.iter().filter(|symbol| symbol.2 > 0) {
            add_nameless(covered, start.offset);
            let end = start.offset.saturating_add(size);
            covered = covered.max(end);
            if !(name.ends_with(".kd") && size == KernelDescriptor::SIZE as u64) {
                list.push((
                    format!("data {name}"),
                    describe(
                        size,
                        &masked(program, start, size),
                        &pointers(side, start, at(end)),
                    ),
                ));
            }
        }
        add_nameless(covered, section.size());
        if !nameless.is_empty() || !nameless_pointers.is_empty() {
            list.push((
                format!("other non-zero data in {}", section.name),
                describe(nameless.len() as u64, &nameless, &nameless_pointers),
            ));
        }
    }
    list
}

pub(super) fn changes(old: &Side, new: &Side) -> Vec<Change> {
    facts::changes(&list(old), &list(new))
}
