//! Tests of the assembly language.
//!
//! A file in `bytes/` states what its `.text` holds, in `;=` comments of hexadecimal bytes or quoted text.
//! A file in `objects/` has no stated result: the tests of the commands compare its object with llvm-mc's.
//! A file in `errors/` marks each line that has an error with `;!` and words from the message or its help.

mod compiler_output;
mod llvm24;
mod repetition;
mod runtime;

use std::path::Path;

use wavesmith_asm::{Assembly, Limits, LoadedFile, Loader, NoFiles, Options, assemble};
use wavesmith_target::{Target, WaveSize};

fn options(cpu: &str) -> Options {
    Options {
        target: Some(Target::parse(cpu).unwrap()),
        ..Options::default()
    }
}

fn run<'a>(text: &'a (impl AsRef<[u8]> + ?Sized), options: &Options) -> Assembly<'a> {
    assemble("in.s", text.as_ref(), options, &mut NoFiles)
}

#[track_caller]
fn code(text: &(impl AsRef<[u8]> + ?Sized), options: &Options) -> Vec<u8> {
    let assembly = run(text, options);
    assert_eq!(assembly.diagnostics, []);
    assembly.image.sections[0].data.to_vec()
}

#[track_caller]
fn only_error(assembly: &Assembly) -> String {
    assert_eq!(assembly.diagnostics.len(), 1, "{:#?}", assembly.diagnostics);
    assembly.diagnostics[0].to_string()
}

fn cases(folder: &str) -> Vec<(String, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/language")
        .join(folder);
    let paths = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let found: Vec<_> = paths
        .map(|path| {
            (
                path.display().to_string(),
                std::fs::read_to_string(path).unwrap(),
            )
        })
        .collect();
    assert!(!found.is_empty());
    found
}

fn stated_bytes(statement: &str) -> Vec<u8> {
    if let Some(text) = statement.trim().strip_prefix('"') {
        return text.trim_end_matches('"').into();
    }
    let digits = statement.replace(' ', "");
    (0..digits.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap())
        .collect()
}

#[test]
fn sources_give_their_stated_bytes() {
    for (name, text) in cases("bytes") {
        let wanted: Vec<u8> = text
            .lines()
            .filter_map(|line| line.split_once(";="))
            .flat_map(|(_, bytes)| stated_bytes(bytes))
            .collect();
        assert_eq!(code(&text, &options("gfx942")), wanted, "{name}");
    }
}

#[test]
fn a_listing_assembles_to_the_same_bytes() {
    for (name, text) in cases("bytes") {
        let listing = run(
            &text,
            &Options {
                listing: Some(Default::default()),
                ..options("gfx942")
            },
        )
        .printed;
        assert_eq!(
            code(&listing, &options("gfx942")),
            code(&text, &options("gfx942")),
            "{name}"
        );
    }
}

#[test]
fn each_mistake_gives_its_one_error() {
    for (name, text) in cases("errors") {
        let mut found: Vec<_> = run(&text, &options("gfx942")).diagnostics;
        found.sort_by_key(|diagnostic| diagnostic.location.as_ref().unwrap().line);
        let wanted: Vec<_> = text
            .lines()
            .zip(1..)
            .filter_map(|(line, number)| Some((number, line.split_once(";! ")?.1)))
            .collect();
        assert_eq!(found.len(), wanted.len(), "{name}: {found:#?}");
        for (diagnostic, (line, words)) in found.iter().zip(wanted) {
            assert_eq!(
                diagnostic.location.as_ref().unwrap().line,
                line,
                "{name}: {diagnostic}"
            );
            assert!(
                diagnostic.is_error() && diagnostic.to_string().contains(words),
                "{name}: {diagnostic}"
            );
        }
    }
}

struct OneFile(&'static str);

impl Loader for OneFile {
    fn load(&mut self, name: &str, _from: &str) -> Result<LoadedFile, String> {
        Ok(LoadedFile {
            name: name.to_owned(),
            contents: self.0.into(),
        })
    }
}

#[test]
fn an_error_has_its_macro_and_include_chain() {
    let text = b".macro put value\n  .byte 1, \\value\n.endm\n.include \"uses.inc\"\n";
    let assembly = assemble(
        "in.s",
        text,
        &options("gfx942"),
        &mut OneFile("\n put 300\n"),
    );
    let error = only_error(&assembly);
    let lines: Vec<&str> = error.lines().collect();
    assert!(lines[0].starts_with("in.s:2:12: error: 300"), "{error}");
    assert_eq!(
        lines[1..],
        [
            "  note: the line expands to `.byte 1, 300`",
            "uses.inc:2:2: note: in this use of macro `put`",
            "in.s:4:1: note: included here"
        ]
    );
    assert_eq!(assembly.dependencies, ["uses.inc"]);
}

#[test]
fn files_as_people_save_them_give_the_same_bytes() {
    let clean = "start: v_add_f32 v1, -1.0, v1 ; sum\n.ascii \"a\u{2212}\u{a0}b\"\n.byte 1\n";
    let utf16 = |unit: fn(u16) -> [u8; 2], text: &str| {
        text.encode_utf16().flat_map(unit).collect::<Vec<u8>>()
    };
    let variants = [
        clean.replace('\n', "\r\n").into_bytes(),
        clean.replace('\n', "\r").into_bytes(),
        format!("\u{feff}{clean}").into_bytes(),
        utf16(u16::to_le_bytes, &format!("\u{feff}{clean}")),
        utf16(u16::to_be_bytes, &format!("\u{feff}{clean}")),
        clean.trim_end().into(),
        clean
            .replace("v_add_f32", "\u{1b}[1;32mv_add_f32\u{1b}[0m")
            .replace("; sum", "\u{1b}[2m; sum\u{1b}[m")
            .into_bytes(),
        clean
            .replace(" v1, -", "\u{a0}v1,\u{200b} \u{2212}")
            .into_bytes(),
        clean
            .replace("\"a", "\u{201c}a")
            .replace("b\"", "b\u{201d}")
            .into_bytes(),
        clean
            .replace(".byte", ".BYTE")
            .replace("v_add_f32 v1", "V_ADD_F32 V1")
            .into_bytes(),
    ];
    let wanted = code(clean, &options("gfx942"));
    assert!(wanted.ends_with("a\u{2212}\u{a0}b\x01".as_bytes()));
    let in_string = code(".ascii \"\u{1b}[0m\"", &options("gfx942"));
    assert_eq!(in_string, b"\x1b[0m");
    for variant in variants {
        assert_eq!(
            code(&variant, &options("gfx942")),
            wanted,
            "{}",
            String::from_utf8_lossy(&variant)
        );
    }
}

#[test]
fn each_limit_is_named_and_can_be_raised() {
    let low = Limits {
        nesting: 4,
        statements: 30,
        section_size: 100,
    };
    for (text, flag) in [
        (
            ".macro m n\n.if \\n\nm \\n-1\n.endif\n.endm\nm 5\n",
            "--max-nesting",
        ),
        (".long (((((1)))))\n", "--max-nesting"),
        (".rept 31\n.byte 0\n.endr\n", "--max-statements"),
        (
            ".rept 6\n.rept 6\n.byte 0\n.endr\n.endr\n",
            "--max-statements",
        ),
        (".fill 101\n", "--max-section-size"),
        (".space late\nlate = 101\n", "--max-section-size"),
    ] {
        assert!(
            only_error(&run(
                text,
                &Options {
                    limits: low,
                    ..options("gfx942")
                }
            ))
            .contains(flag),
            "{text}"
        );
        code(text, &options("gfx942"));
    }
}

#[test]
fn all_sections_together_have_a_limit() {
    let text = ".irp name, a, b, c\n.section \\name\n.space late\n.endr\nlate = 1 << 29\n";
    let mut options = options("gfx942");
    options.limits.section_size = 1 << 29;
    assert!(only_error(&run(text, &options)).contains("the sections together"));
}

#[test]
fn a_long_statement_counts_as_several() {
    let text = format!(".rept 10\n.print \"{}\"\n.endr\n", "x".repeat(1280));
    let mut options = options("gfx942");
    options.limits.statements = 50;
    assert!(only_error(&run(&text, &options)).contains("--max-statements"));
}

#[test]
fn messages_end_before_they_fill_the_memory() {
    let assembly = run(
        ".rept 200000\n.warning \"\\+\"\n.endr\n",
        &options("gfx942"),
    );
    assert!(assembly.diagnostics.len() < 100_000);
    let last = assembly.diagnostics.last().unwrap().to_string();
    assert!(last.contains("any further ones are left out"), "{last}");
}

#[test]
fn a_long_chain_of_symbols_needs_no_deep_stack() {
    let chain: String = (0..20_000)
        .map(|n| format!("a{n} = a{} + 1\n", n + 1))
        .collect();
    assert_eq!(
        code(
            &format!(".long a0\n{chain}a20000 = 0\n"),
            &options("gfx942")
        ),
        20_000u32.to_le_bytes()
    );
}

#[test]
fn a_chain_that_grows_between_its_uses_has_the_right_value_or_is_a_cycle() {
    let chain: String = (0..50)
        .map(|n| format!("a{n} = a{} + 1\n.byte a0\n", n + 1))
        .collect();
    assert_eq!(
        code(&format!("{chain}a50 = 3\n"), &options("gfx942")),
        [53; 50]
    );
    let cycle = format!("{chain}a50 = a0\n.byte a0\n");
    assert!(only_error(&run(&cycle, &options("gfx942"))).contains("in terms of itself"));
}

#[test]
fn registers_are_counted_for_a_file_that_is_included_later() {
    let assembly = assemble(
        "in.s",
        b"v_mov_b32 v6, 0\n.include \"end.inc\"",
        &options("gfx942"),
        &mut OneFile(".byte .amdgcn.next_free_vgpr"),
    );
    assert_eq!(assembly.image.sections[0].data[4..], [7]);
}

#[test]
fn a_constant_set_after_its_use_is_that_constant() {
    assert_eq!(
        code("s_mov_b32 s0, late\nlate = 5\n", &options("gfx942")),
        [0xff, 0, 0x80, 0xbe, 5, 0, 0, 0]
    );
}

#[test]
fn an_altmacro_body_for_llvm_16_is_told_what_to_rename() {
    let text = ".altmacro\n.macro wait vmcnt\n s_waitcnt vmcnt(\\vmcnt)\n.endm\nwait %1+1\n";
    let error = only_error(&run(text, &options("gfx942")));
    assert!(
        error.contains("rename that parameter and each `\\vmcnt`"),
        "{error}"
    );
}

#[test]
fn a_descriptor_gives_its_kernel_the_wave_size() {
    let kernel = |name: &str, mask: &str, wave32: u8| {
        format!(
            ".text\n{name}: v_cmp_eq_u32 {mask}, v0, v1\n.rodata\n.amdhsa_kernel {name}\n.amdhsa_next_free_vgpr 2\n\
             .amdhsa_next_free_sgpr 0\n.amdhsa_wavefront_size32 {wave32}\n.end_amdhsa_kernel\n"
        )
    };
    let text = kernel("wide", "vcc", 0)
        + &kernel("narrow", "vcc_lo", 1)
        + ".amdgcn_target \"amdgcn-amd-amdhsa--gfx1030\"\n";
    assert_eq!(code(&text, &Options::default()).len(), 8);
    let sizes = run(&text, &Options::default()).wave_sizes;
    let sizes: Vec<_> = sizes.iter().map(|&(_, at, size)| (at, size)).collect();
    assert_eq!(sizes, [(0, WaveSize::Wave64), (4, WaveSize::Wave32)]);
    assert!(run(&kernel("wide", "s0", 0), &options("gfx1030")).has_errors());
}

#[test]
fn gfx1010_avoids_the_branch_offset_0x3f() {
    let text = "s_branch end\n.fill 0x3f, 4, 0\nend:\n";
    assert_eq!(
        code(text, &options("gfx1010"))[..8],
        [0x40, 0, 0x82, 0xbf, 0, 0, 0x80, 0xbf]
    );
    assert_eq!(code(text, &options("gfx1030"))[0], 0x3f);
    assert_eq!(
        code(&format!(";@ unpadded\n{text}"), &options("gfx1010"))[0],
        0x3f
    );
}

#[test]
fn the_source_map_leads_from_an_offset_to_the_macro_use() {
    let text = ".macro m\n  s_nop 1\n.endm\ns_nop 0\nm\n";
    let assembly = run(
        text,
        &Options {
            source_map: true,
            ..options("gfx942")
        },
    );
    let map = &assembly.source_map;
    let site = map.instruction(wavesmith_object::SectionId(0), 4).unwrap();
    assert_eq!((map.location(site).line, map.chain(site)[0].1.line), (2, 5));
    assert!(!map.is_read_once(site));
}

#[test]
fn damaged_sources_give_errors_and_never_a_panic() {
    let sources: Vec<String> = ["bytes", "errors", "objects"]
        .into_iter()
        .flat_map(cases)
        .map(|(_, text)| text)
        .collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut options = Options {
        limits: Limits {
            nesting: 16,
            statements: 2000,
            section_size: 1 << 18,
        },
        ..options("gfx1010")
    };
    for round in 0..4000 {
        let mut text = sources[round % sources.len()].clone().into_bytes();
        for _ in 0..random.usize(1..3) {
            let (at, donor) = (
                random.usize(..text.len()),
                sources[random.usize(..sources.len())].as_bytes(),
            );
            let from = random.usize(..donor.len());
            let end = text.len().min(at + random.usize(..8));
            text.splice(
                at..end,
                donor[from..].iter().take(random.usize(..12)).copied(),
            );
        }
        if round % 7 == 0 {
            text.truncate(random.usize(..text.len()));
        }
        options.listing = (round % 5 == 0).then(Default::default);
        options.debug.describe_source = round % 3 == 0;
        for diagnostic in run(&text, &options).diagnostics {
            assert!(
                !diagnostic.message.is_empty() && diagnostic.location.is_some(),
                "{diagnostic}"
            );
        }
    }
}

#[test]
fn the_last_value_of_a_kernel_code_field_stands_though_an_earlier_one_comes_late() {
    let header = |fields: &str| {
        let text = format!(".amd_kernel_code_t\n{fields}\n.end_amd_kernel_code_t\nlate = 9\n");
        code(&text, &options("gfx900"))
    };
    assert_eq!(
        header("workitem_vgpr_count = late\nworkitem_vgpr_count = 3"),
        header("workitem_vgpr_count = 3")
    );
}

/// Not among the files in `bytes/`, since llvm-mc crashes on it.
#[test]
fn filling_with_units_of_no_bytes_gives_nothing() {
    let text = ".fill 1, 0, -1\n.fill later, 0, 5\n.byte 1\nlater = 2\n";
    assert_eq!(code(text, &options("gfx942")), [1]);
}

#[test]
fn an_empty_source_without_a_target_is_called_empty() {
    assert!(only_error(&run("\n", &Options::default())).contains("the source is empty"));
    assert!(only_error(&run(".text", &Options::default())).contains("no GPU is named"));
}

#[test]
fn a_constant_in_capitals_that_is_set_later_is_no_register() {
    let assembled = |text| code(text, &options("gfx942"));
    assert_eq!(
        assembled("s_mov_b32 s0, M0\n.set M0, 100"),
        assembled("s_mov_b32 s0, 100")
    );
    assert_eq!(assembled("s_mov_b32 s0, M0"), assembled("s_mov_b32 s0, m0"));
}

#[test]
fn a_missing_first_line_gives_one_error() {
    for (text, words) in [
        (
            ".amdhsa_next_free_vgpr 1\n.amdhsa_next_free_sgpr 1\n",
            "of a descriptor go between",
        ),
        (
            "---\namdhsa.version: [1, 2]\n...\n",
            "metadata goes between",
        ),
        (";@ got a\n;@ got b\n", "needs the line"),
        (";@ wavesmith 3 loadable\n;@ got b\n", "format 3"),
    ] {
        let assembly = run(text, &options("gfx942"));
        let said = only_error(&assembly) + assembly.diagnostics[0].help.as_deref().unwrap_or("");
        assert!(said.contains(words), "{said}");
    }
}

#[test]
fn a_long_chain_of_gaps_settles() {
    let text = ".rept 1500\ns_nop 0\n. = . + 4\n.endr\n";
    assert_eq!(code(text, &options("gfx942")).len(), 1500 * 8);
}

#[test]
fn a_branch_gets_no_padding_for_a_distance_that_it_has_only_before_the_layout() {
    let text = "s_branch end\n.rept 63\ns_sleep 1\n.endr\n.org 512\nend:\n";
    assert_eq!(
        code(text, &options("gfx1010"))[..8],
        code("s_branch 0x7f\ns_sleep 1", &options("gfx1010"))
    );
}

#[test]
fn many_errors_on_one_long_line_take_bounded_memory() {
    let names: Vec<String> = (0..2000).map(|n| format!(".L{n:0>40}")).collect();
    let source = format!(".long {}\n", names.join(","));
    let messages = run(&source, &options("gfx900")).diagnostics;
    assert!((300..=(32 << 20) / source.len()).contains(&messages.len()));
    assert!(messages.last().unwrap().notes[0].contains("left out"));
}

#[test]
fn instructions_off_a_whole_word_give_one_warning() {
    let messages = |text| run(text, &options("gfx900")).diagnostics;
    let found = messages("s_nop 0\n.byte 1\ns_nop 0\ns_endpgm\n");
    assert_eq!(found.len(), 1);
    assert!(found[0].message.contains("at offset 0x5"));
    assert!(messages(".byte 1\n.p2align 2\ns_endpgm\n").is_empty());
    assert!(messages(".fill b-a, 1, 0\na: s_endpgm\nb:\n").is_empty());
}
