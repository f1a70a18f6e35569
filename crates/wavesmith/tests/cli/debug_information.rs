//! DWARF follows an edit of `dis` text: it comes out as if the compiler's own assembly had been edited.

use wavesmith_object::{ElfFile, LinkOptions, lift, write};

use crate::support::{Scratch, have};

/// Puts `count` no-ops before every conditional branch and the end of each function.
fn grown(text: &str, count: usize) -> String {
    let grows = |line: &str| {
        ["s_cbranch", "s_endpgm", "s_setpc", "s_set_pc"]
            .iter()
            .any(|name| line.trim_start().starts_with(name))
    };
    text.lines()
        .map(|line| {
            format!(
                "{}{line}\n",
                if grows(line) {
                    "\ts_nop 7\n".repeat(count)
                } else {
                    String::new()
                }
            )
        })
        .collect()
}

fn debug_sections(bytes: &[u8]) -> Vec<(String, Vec<u8>)> {
    let file = ElfFile::parse(bytes).unwrap();
    let sections = file
        .sections
        .iter()
        .filter(|section| section.name.starts_with(".debug_") || section.name == ".eh_frame");
    sections
        .map(|section| (section.name.to_string(), section.data.to_vec()))
        .collect()
}

/// Edits the disassembly of the linked file and of the object, and compares both with LLVM's work on edited source.
fn assert_follows(scratch: &Scratch, cpu: &str, source: &str, count: usize) {
    for (name, text) in [
        ("old", source.to_owned()),
        ("expected", grown(source, count)),
    ] {
        scratch.write("in.s", text);
        scratch
            .run(&format!(
                "llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu={cpu} -filetype=obj in.s -o {name}.o"
            ))
            .ok();
        scratch
            .run(&format!("ld.lld-22 -shared {name}.o -o {name}.co"))
            .ok();
    }
    for kind in ["co", "o"] {
        scratch.write(
            "edited.s",
            grown(
                &scratch
                    .run(&format!("wavesmith dis old.{kind}"))
                    .ok()
                    .stdout,
                count,
            ),
        );
        scratch
            .run(&format!("wavesmith as edited.s -o edited.{kind}"))
            .ok();
    }
    scratch
        .run("ld.lld-22 -shared edited.o -o relinked.co")
        .ok();
    let expected = debug_sections(&scratch.read("expected.co"));
    assert_ne!(expected, debug_sections(&scratch.read("old.co")));
    for file in ["edited.co", "relinked.co"] {
        for (ours, theirs) in debug_sections(&scratch.read(file)).iter().zip(&expected) {
            assert_eq!(ours, theirs, "{file} for {cpu}");
        }
    }
}

#[test]
fn every_version_follows_inserted_code() {
    if !have(&["clang-22", "llvm-mc-22", "ld.lld-22"]) {
        return;
    }
    let scratch = Scratch::new();
    scratch.copy("crates/wavesmith/tests/inputs/instrument/calls.c");
    for (cpu, flags) in [
        ("gfx803", "-gdwarf-2"),
        ("gfx900", "-gdwarf-4 -gdwarf-aranges"),
        ("gfx900", "-gdwarf-5"),
        ("gfx906", "-gdwarf-5 -ffunction-sections"),
    ] {
        scratch.run(&format!("clang-22 -target amdgcn-amd-amdhsa -mcpu={cpu} -nogpulib -O2 -fPIC {flags} -S calls.c")).ok();
        let source = scratch.text("calls.s");
        for count in [1, 70] {
            assert_follows(&scratch, cpu, &source, count);
        }
    }
}

#[test]
fn frames_grow_with_their_steps() {
    if !have(&["llvm-mc-22", "ld.lld-22"]) {
        return;
    }
    let function = |name| {
        format!(
            "{name}:\n.cfi_startproc\ns_cbranch_scc0 1f\n1: s_nop 1\n.cfi_undefined 16\ns_cbranch_scc0 1b\n.cfi_undefined 17\ns_endpgm\n.cfi_endproc\n"
        )
    };
    for section in [".eh_frame", ".debug_frame"] {
        assert_follows(
            &Scratch::new(),
            "gfx900",
            &format!(
                ".cfi_sections {section}\n{}",
                ["f", "g", "h"].map(function).concat()
            ),
            300,
        );
    }
}

#[test]
fn damaged_debug_information_is_kept_exactly_and_never_panics() {
    if !have(&["clang-22"]) {
        return;
    }
    let scratch = Scratch::new();
    scratch.copy("crates/wavesmith/tests/inputs/instrument/calls.c");
    let mut random = fastrand::Rng::with_seed(5);
    for flags in ["-gdwarf-4 -gdwarf-aranges", "-gdwarf-5", "-gdwarf-5 -c"] {
        scratch.run(&format!("clang-22 -target amdgcn-amd-amdhsa -mcpu=gfx900 -nogpulib -O2 {flags} calls.c -o out")).ok();
        let original = scratch.read("out");
        let mut sections = ElfFile::parse(&original).unwrap().sections;
        sections.retain(|section| section.name.contains(".debug_") && !section.data.is_empty());
        for _ in 0..1000 {
            let mut bytes = original.clone();
            let section = &sections[random.usize(..sections.len())];
            for _ in 0..random.usize(1..4) {
                bytes[section.offset as usize + random.usize(..section.data.len())] =
                    [0, 0xff, random.u8(..)][random.usize(..3)];
            }
            let mut lifted = lift(&bytes).unwrap();
            let _ = ElfFile::parse(&bytes).unwrap().lines();
            assert!(write(&lifted.image, lifted.kind, &LinkOptions::default()).unwrap() == bytes);
            let text = lifted.image.find_section(".text").unwrap();
            let code = lifted.image.section_mut(text).data.to_mut();
            code.resize(4 * code.len(), 0);
            lifted
                .image
                .symbols
                .iter_mut()
                .filter(|symbol| symbol.section() == Some(text))
                .for_each(|symbol| symbol.value *= 4);
            let _ = write(&lifted.image, lifted.kind, &LinkOptions::default());
        }
    }
}

const LINES: &str = "\
.amdgcn_target \"amdgcn-amd-amdhsa--gfx900\"
.file 1 \"a.c\"
.loc 1 1
s_mov_b32 s0, 1
.loc 1 2
s_mov_b32 s0, 2
.loc 1 3
s_mov_b32 s0, 3
s_endpgm
";

/// Assembles `LINES`, and then its disassembly with the lines of each statement, label first, passed through `edit`.
fn edited(edit: impl Fn(&mut Vec<String>)) -> (Scratch, crate::support::Run) {
    let scratch = Scratch::new();
    scratch.write("in.s", LINES);
    scratch.run("wavesmith as in.s -o old.co").ok();
    let text = scratch.run("wavesmith dis old.co").ok().stdout;
    let (start, end) = (
        text.find(".Lat_").unwrap(),
        text.find("\ts_endpgm").unwrap(),
    );
    let mut statements = text[start..end]
        .split(".Lat_")
        .skip(1)
        .map(|statement| format!(".Lat_{statement}"))
        .collect();
    edit(&mut statements);
    scratch.write(
        "edited.s",
        [&text[..start], &statements.concat(), &text[end..]].concat(),
    );
    let run = scratch.run("wavesmith as edited.s -o new.co");
    (scratch, run)
}

#[test]
fn a_deleted_statement_leaves_the_others_their_lines() {
    let (scratch, run) = edited(|statements| drop(statements.remove(1)));
    run.ok();
    let bytes = scratch.read("new.co");
    let file = ElfFile::parse(&bytes).unwrap();
    let (text, lines) = (file.section_named(".text").unwrap(), file.lines().unwrap());
    assert_eq!(
        [0, 4, 8, 12].map(|offset| lines
            .at(text.index, text.address + offset)
            .map(|row| row.line)),
        [Some(1), Some(3), Some(3), None]
    );
}

#[test]
fn reordered_labels_are_refused() {
    edited(|statements| statements.swap(1, 2))
        .1
        .exits(1)
        .says("delete the `.Lat_` labels");
}
