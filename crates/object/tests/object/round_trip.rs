//! Lifting a file and writing it again, unchanged and edited.

use wavesmith_object::{ErrorKind, LayoutNotes, Lifted, lift, lift_for_reading};

use super::*;

const KINDS: [FileKind; 2] = [FileKind::Relocatable, FileKind::Loadable];

fn notes_text(image: &Image) -> String {
    let mut text = Vec::new();
    image.notes.print_version(&mut text);
    image.notes.print(&mut text);
    String::from_utf8(text).unwrap()
}

/// As the assembler would give it back: with notes that went through text, and symbols in another order.
fn lifted(bytes: &[u8]) -> Result<Lifted<'_>, wavesmith_object::Error> {
    let mut lifted = lift(bytes)?;
    let image = &mut lifted.image;
    let text = notes_text(image);
    *image.notes = LayoutNotes::default();
    text.lines()
        .for_each(|line| image.notes.parse_line(&line[2..]).unwrap());
    image.symbols.reverse();
    let count = image.symbols.len() as u32;
    let mirror = |id: &mut SymbolId| id.0 = count - 1 - id.0;
    image
        .groups
        .iter_mut()
        .for_each(|group| mirror(&mut group.signature));
    image
        .address_significant
        .iter_mut()
        .flatten()
        .for_each(mirror);
    for relocation in image
        .sections
        .iter_mut()
        .flat_map(|section| &mut section.relocations)
    {
        if let RelocationTarget::Symbol(id) = &mut relocation.target {
            mirror(id);
        }
    }
    Ok(lifted)
}

#[test]
fn a_standard_file_needs_few_notes() {
    let bytes = written(&sample(), FileKind::Loadable);
    let expected = "\
;@ wavesmith 2 loadable
;@ layout strict=yes
;@ sections .dynsym .gnu.hash .hash .dynstr .rela.dyn .text .dynamic .got .relro_padding .data .comment .symtab .shstrtab .strtab
;@ symbol-order late helper kernel
;@ got variable
";
    assert_eq!(notes_text(&lift(&bytes).unwrap().image), expected);
}

#[test]
fn any_damaged_file_that_can_be_read_comes_back_exactly() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut laid_out = 0;
    for original in KINDS.map(|kind| written(&sample(), kind)) {
        for _ in 0..6000 {
            let mut bytes = original.clone();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..bytes.len());
                bytes[at] =
                    [0, 1, 0xff, random.u8(..), bytes[at] ^ 1 << random.u8(..8)][random.usize(..5)];
            }
            bytes.extend(std::iter::repeat_n(random.u8(..2), random.usize(..2)));
            let _ = lift_for_reading(&bytes);
            if let Ok(image) = Image::read(&bytes) {
                let _ = write(&image, FileKind::Loadable, &LinkOptions::default());
            }
            if let Ok(lifted) = lifted(&bytes) {
                assert!(
                    write(&lifted.image, lifted.kind, &LinkOptions::default()).as_ref()
                        == Ok(&bytes),
                    "{}",
                    notes_text(&lifted.image)
                );
                laid_out += usize::from(lifted.image.notes.frozen_because().is_none());
            }
        }
    }
    assert!(
        laid_out > 3000,
        "only {laid_out} files took the real layout"
    );
}

#[test]
fn every_prefix_is_refused_as_cut_short() {
    let bytes = written(&sample(), FileKind::Loadable);
    for length in 4..bytes.len() {
        assert_eq!(
            ElfFile::parse(&bytes[..length]).unwrap_err().kind(),
            ErrorKind::Truncated
        );
    }
    assert!(
        ElfFile::parse(b"MZ\x90\0")
            .unwrap_err()
            .to_string()
            .contains("Windows")
    );
}

#[test]
fn symbols_and_sections_can_be_added_removed_and_renamed() {
    let bytes = [&written(&sample(), FileKind::Loadable)[..], b"trailer"].concat();
    let mut image = lifted(&bytes).unwrap().image;
    let (text, late) = (
        image.find_section(".text").unwrap(),
        image.find_symbol("late").unwrap(),
    );
    image.section_mut(text).data.to_mut().resize(0x2000, 0);
    image.symbol_mut(late).temporary = true;
    let kernel = image.find_symbol("kernel").unwrap();
    image.symbol_mut(kernel).name = "renamed".into();
    let table = section(&mut image, ".rodata", SHF_ALLOC, 64, &[5; 64]);
    global(&mut image, "table", SymbolSection::Section(table), 0);

    let edited = written(&image, FileKind::Loadable);
    assert!(edited.ends_with(b"trailer"));
    let file = ElfFile::parse(&edited).unwrap();
    assert!(
        file.symbols()
            .unwrap()
            .iter()
            .all(|symbol| symbol.name != "late" && symbol.name != "kernel")
    );
    assert!(address(&file, "table") < address(&file, "renamed"));
    assert_eq!(
        file.section_named(".rela.dyn")
            .unwrap()
            .relocations()
            .next()
            .unwrap()
            .addend as u64,
        address(&file, "helper")
    );
    assert!(
        !notes_text(&lift(&edited).unwrap().image).contains("segment"),
        "the edited file has the standard layout"
    );
}

#[test]
fn a_pin_refuses_only_the_edit_that_breaks_it() {
    let bytes = written(&sample(), FileKind::Loadable);
    let mut image = lifted(&bytes).unwrap().image;
    image
        .notes
        .parse_line("pin late-helper 8 \"a jump counts on it\"")
        .unwrap();
    assert_eq!(written(&image, FileKind::Loadable), bytes);
    let late = image.find_symbol("late").unwrap();
    image.symbol_mut(late).value += 4;
    let error = write(&image, FileKind::Loadable, &LinkOptions::default()).unwrap_err();
    assert_eq!(
        error.to_string(),
        "this edit changes `late-helper` from 0x8 to 0xc, but it is pinned: a jump counts on it"
    );
}

#[test]
fn a_verbatim_file_takes_changes_in_place_only() {
    let mut bytes = written(&sample(), FileKind::Loadable);
    let hash = ElfFile::parse(&bytes)
        .unwrap()
        .section_named(".hash")
        .unwrap()
        .offset as usize;
    bytes[hash + 8] ^= 0x40;
    let mut image = lifted(&bytes).unwrap().image;
    let text = image.find_section(".text").unwrap();
    image.section_mut(text).data.to_mut()[0] = 9;
    assert_eq!(
        ElfFile::parse(&written(&image, FileKind::Loadable))
            .unwrap()
            .section_named(".text")
            .unwrap()
            .data[0],
        9
    );
    image.section_mut(text).data.to_mut().push(0);
    let error = write(&image, FileKind::Loadable, &LinkOptions::default()).unwrap_err();
    assert!(
        error.kind() == ErrorKind::Pinned && error.to_string().contains(".hash"),
        "{error}"
    );
}
