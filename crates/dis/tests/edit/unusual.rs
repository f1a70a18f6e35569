//! Files that no compiler writes, and damaged ones. They come back from their text all the same.

use wavesmith_object::{ElfFile, FileKind};

use super::{Options, build, kernel, text_of};

/// Checks the round trip, and says whether it took the last resort.
#[track_caller]
fn comes_back(what: &str, file: &[u8]) -> bool {
    let text = text_of(file, Options::default());
    let again = build(&text, ElfFile::parse(file).unwrap().file_kind());
    assert!(
        again.as_deref() == Ok(file),
        "{what}: {:?}\n{text}",
        again.err()
    );
    text.contains("verbatim=yes")
}

/// Where the header of a section has its address and its size.
const ADDRESS: usize = 16;
const SIZE: usize = 32;

fn set_field(file: &mut [u8], section: &str, field: usize, value: u64) {
    let table = u64::from_le_bytes(*file[40..].first_chunk().unwrap()) as usize;
    let parsed = ElfFile::parse(file).unwrap();
    let index = parsed.section_named(section).unwrap().index as usize;
    file[table + 64 * index + field..][..8].copy_from_slice(&value.to_le_bytes());
}

#[test]
fn unusual_files_come_back() {
    for case in include_str!("unusual.txt").split("\n=== ").skip(1) {
        let (heading, body) = case.split_once('\n').unwrap();
        let words: Vec<&str> = heading.split_once(':').unwrap().0.split(' ').collect();
        let kind = match words[0] {
            "loadable" => FileKind::Loadable,
            _ => FileKind::Relocatable,
        };
        let source = format!(
            ";@ wavesmith 1 {}\n.amdgcn_target \"amdgcn-amd-amdhsa--{}\"\n{body}",
            words[0], words[1]
        );
        let file = build(&source, kind).unwrap_or_else(|error| panic!("{heading}: {error}"));
        assert_eq!(
            comes_back(heading, &file),
            words.contains(&"verbatim"),
            "{heading}"
        );
    }
}

#[test]
fn a_local_kernel_is_reached_through_its_section_or_its_name() {
    let source = kernel("gfx900", "s_endpgm").replace(".globl", ".local");
    let by_section = build(&source, FileKind::Relocatable).unwrap();
    assert!(!comes_back("as llvm-mc has it", &by_section));
    assert!(text_of(&by_section, Options::default()).contains(".amdhsa_kernel second"));

    let source =
        ";@ wavesmith 1 relocatable\n.amdgcn_target \"amdgcn-amd-amdhsa--gfx900\"\nk: s_endpgm
        .rodata\n.type k.kd,@object\n.size k.kd, 64\nk.kd: .zero 16\n.quad k@rel64+16\n.zero 40\n";
    assert!(!comes_back(
        "by name",
        &build(source, FileKind::Relocatable).unwrap()
    ));
}

#[test]
fn sections_may_claim_the_same_addresses() {
    let source =
        kernel("gfx900", "s_branch 0\ns_endpgm") + ".section more,\"ax\"\ns_branch 0\ns_endpgm\n";
    let mut file = build(&source, FileKind::Loadable).unwrap();
    let code = ElfFile::parse(&file)
        .unwrap()
        .section_named(".text")
        .unwrap()
        .address;
    set_field(&mut file, "more", ADDRESS, code);
    assert!(comes_back("one address twice", &file));
}

#[test]
fn a_section_may_claim_more_zeros_than_any_memory_holds() {
    let mut file = build(
        &(kernel("gfx900", "s_endpgm") + ".bss\n.zero 4\n"),
        FileKind::Relocatable,
    )
    .unwrap();
    set_field(&mut file, ".bss", SIZE, 1 << 63);
    assert!(comes_back("a vast .bss", &file));
}

#[test]
fn no_source_makes_gigabytes_of_padding() {
    let target = ".amdgcn_target \"amdgcn-amd-amdhsa--gfx900\"\n";
    // Each alone is within the limit.
    let aligned = ".section .data.a\n.byte 1\n.section .data.b\n.p2align 20\n.byte 1
        .section .data.c,\"aw\",@nobits\n.zero 1 << 30\n";
    let stored = ";@ wavesmith 1 relocatable\n.bss\n.zero 1 << 40\n;@ section .bss type=1\n";
    for (source, kind) in [
        (aligned, FileKind::Loadable),
        (stored, FileKind::Relocatable),
    ] {
        let error = build(&format!("{target}{source}"), kind).unwrap_err();
        assert!(error.contains("more than 1 GiB"), "{error}");
    }
}
