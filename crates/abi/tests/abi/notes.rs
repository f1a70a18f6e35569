//! Note directives in both directions. Expected bytes are those of the LLVM that knows the directive.

use crate::{hex, target};
use wavesmith_abi::{
    Count, DEFAULT_NESTING, Error, Format, MAX_NESTING, Metadata, NewCounts, Note, NoteAssembler,
    NoteDirective, Operand, PrintOptions, Result,
};

const HSA: &str = "\
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: k ; a comment
    .symbol: k.kd
    .kernarg_segment_size: 16
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 0
    .wavefront_size: 64
    .sgpr_count: 14
    .vgpr_count: 3
    .max_flat_workgroup_size: 256
    .args:
    - {.name: data, .size: 8, .offset: 0, .value_kind: global_buffer}
";

const V2: &str = "\
Kernels:
  - SymbolName: 'k@kd'
    Name: k
    Args:
      - {Size: 1, Align: 1, ValueKind: ByValue, ValueType: I8}
      - {Size: 8, Align: 8, ValueKind: GlobalBuffer, AddrSpaceQual: Global, TypeName: int*}
Version: [ 1,   0 ]
";

fn block(name: &str, text: &str) -> Result<(Note<'static>, Vec<Error>)> {
    let mut assembler = NoteAssembler::new(DEFAULT_NESTING);
    let note = assembler.block(NoteDirective::named(name).unwrap(), text.as_bytes())?;
    Ok((
        note.or_else(|| assembler.finish()).unwrap(),
        assembler.take_warnings(),
    ))
}

/// Assembles one whole directive.
fn assemble(text: &str) -> Note<'static> {
    let (name, rest) = text.split_once([' ', '\n']).unwrap();
    let directive = NoteDirective::named(name).unwrap();
    if let Some(end) = directive.end() {
        return block(name, rest.trim_end().strip_suffix(end).unwrap())
            .unwrap_or_else(|error| panic!("{error} in\n{text}"))
            .0;
    }
    let (operands, note) = rest.split_once(";@").unwrap_or((rest, ""));
    let operands = operands
        .split(',')
        .map(str::trim)
        .filter(|operand| !operand.is_empty());
    let operands: Vec<Operand> = operands
        .map(|operand| match operand.strip_prefix("0x") {
            _ if operand.starts_with('"') => Operand::Text(operand.trim_matches('"').as_bytes()),
            Some(digits) => Operand::Integer(i64::from_str_radix(digits, 16).unwrap()),
            None => Operand::Integer(operand.parse().unwrap()),
        })
        .collect();
    let mut assembler = NoteAssembler::new(DEFAULT_NESTING);
    assembler
        .line(directive, &target("gfx900"), &operands, note)
        .unwrap()
        .or_else(|| assembler.finish())
        .unwrap()
}

/// The note's text, which has been seen to give the note back.
fn round_trip(note: &Note) -> String {
    let mut text = Vec::new();
    note.print(PrintOptions::default(), &mut text).unwrap();
    let text = String::from_utf8(text).unwrap();
    assert_eq!(assemble(&text), *note, "{text}");
    text
}

fn new_counts<'a>(changes: &[(&'a str, Count, u32)]) -> NewCounts<'a> {
    let mut counts = NewCounts::default();
    for &(kernel, count, value) in changes {
        counts.add(kernel, count, value);
    }
    counts
}

fn note(name: &'static str, kind: u32, desc: &[u8]) -> Note<'static> {
    Note {
        name: name.as_bytes(),
        kind,
        desc: desc.to_vec().into(),
    }
}

#[test]
fn yaml_values_get_llvms_types() {
    for (yaml, bytes) in [
        ("yes", "a3796573"),
        ("true", "c3"),
        ("\"7\"", "07"),
        ("!str 7", "a137"),
        ("!!str 7", "07"),
        ("010", "08"),
        ("-129", "d1ff7f"),
        ("300", "cd012c"),
        ("1.5", "ca3fc00000"),
        ("0x1p3", "ca41000000"),
        ("\"\"", "cb0000000000000000"),
        ("", "90"),
        ("a;b", "a161"),
        ("a//b", "a161"),
        ("a # b", "a161"),
        ("'a;''b'", "a4613b2762"),
        ("\"\\t\\xe9\"", "a309c3a9"),
        ("\"a\n  b\"", "a3612062"),
        ("a\n  b", "a3612062"),
        ("|\n  a\n  b", "a4610a620a"),
        (">\n  a\n  b", "a46120620a"),
        (">\n  a\n    b\n  c", "a8612020206220630a"),
        ("|\n  a\n  ...", "a6610a2e2e2e0a"),
        ("0x0p5000", "cb0000000000000000"),
        ("0x100p-1080", "cb0000000000000004"),
        ("[!str\n 5]", "91a135"),
        ("[1,,2]", "920102"),
        ("[1,\n2,]", "920102"),
        ("\n- 1\n- - 2", "92019102"),
        ("\n  /* c */\n  // d\n\t- a: 1", "9181a16101"),
        ("{b: 1, 2: 2, -1: 3, true: 4}", "84ff030202c304a16201"),
        ("&name {\"a\":1}", "81a16101"),
    ] {
        let (note, _) = block(".amdgpu_metadata", &format!(";@ schema=off\nz: {yaml}\n")).unwrap();
        assert_eq!(note.desc[3..], hex(bytes), "{yaml}");
        round_trip(&note);
    }
}

#[test]
fn mistakes_name_the_key_and_its_line() {
    for (old, new, line, message) in [
        (
            "global_buffer",
            "global_bufer",
            13,
            "did you mean `global_buffer`",
        ),
        (
            ".sgpr_count",
            ".sgpr_cuont",
            9,
            "did you mean `.sgpr_count`",
        ),
        (
            "    .sgpr_count: 14\n",
            "",
            2,
            "lacks the key `.sgpr_count`",
        ),
        ("14", "N+1", 9, "`.sgpr_count` takes an integer"),
        (".name: k", ".name: 1", 2, "`!str`"),
        ("[1, 2]", "[1]", 0, "a list of 2 integers"),
        ("  .vgpr_count", "   .vgpr_count", 10, "indented further"),
        ("  .vgpr_count", " .vgpr_count", 10, "not indented like"),
        (
            ".vgpr_count: 3",
            ".vgpr_count:3",
            10,
            "expected `key: value`",
        ),
        (".vgpr_count", ".sgpr_count", 10, "twice"),
        ("global_buffer}", "global_buffer", 13, "never closed"),
    ] {
        let error = block(".amdgpu_metadata", &HSA.replace(old, new)).unwrap_err();
        assert!(error.to_string().contains(message), "{new}: {error}");
        let before = &HSA.replace(old, new)[..error.at.unwrap()];
        assert_eq!(before.matches('\n').count(), line, "{new}: {error}");
    }
    let (_, warnings) = block(".amdgpu_metadata", &HSA.replace(".args", ".arg")).unwrap();
    assert!(warnings[0].to_string().contains("`.args`"));
}

#[test]
fn nesting_is_limited() {
    // Without optimisation, the deepest nesting needs more stack than a test's thread has.
    let thread = std::thread::Builder::new().stack_size(16 << 20);
    thread.spawn(try_deep_nesting).unwrap().join().unwrap();
}

fn try_deep_nesting() {
    let nested = |depth| format!(";@ schema=off\n{}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(block(".amdgpu_metadata", &nested(256)).is_ok());
    assert!(
        block(".amdgpu_metadata", &nested(257))
            .unwrap_err()
            .message
            .contains("256")
    );
    let raised = |text: String| {
        NoteAssembler::new(usize::MAX).block(NoteDirective::Metadata, text.as_bytes())
    };
    assert!(raised(nested(MAX_NESTING)).is_ok());
    assert!(
        block(
            ".amdgpu_metadata",
            &format!("{}{}", "[a: ".repeat(200), "]".repeat(200))
        )
        .unwrap_err()
        .message
        .contains("256")
    );
    assert!(raised("- ".repeat(100_000)).is_err());
    assert!(Metadata::from_notes(&[note("AMDGPU", 32, &[0x91; 100_000])]).is_err());
}

#[test]
fn other_producers_habits_get_notes_and_tags() {
    assert!(!round_trip(&block(".amdgpu_metadata", HSA).unwrap().0).contains([';', '!']));
    for (bytes, text) in [
        ("82 a162 01 a161 02", "order=source"),
        ("81 a161 ce00000001", "a: !uint32 1"),
        (
            "de0001 d90161 dc0001 01",
            "--- !map16\n!str8 a: !array16 [1]",
        ),
        ("81 a131 a1ff", "!fixstr 1: !raw a1ff"),
        ("81 a161 01 0000", "suffix=0000"),
    ] {
        assert!(
            round_trip(&note("AMDGPU", 32, &hex(bytes))).contains(text),
            "{bytes}"
        );
    }
}

#[test]
fn a_habit_in_any_of_several_kernels_gets_its_note() {
    let (head, kernel) = HSA.split_at(HSA.find("  - .name").unwrap());
    for count in [2, 15, 16, 17] {
        let plain = block(
            ".amdgpu_metadata",
            &(head.to_owned() + &kernel.repeat(count)),
        )
        .unwrap()
        .0;
        let mut portable = Vec::new();
        let options = PrintOptions {
            portable: true,
            pal: false,
        };
        plain.print(options, &mut portable).unwrap();
        assert_eq!(round_trip(&plain).as_bytes(), portable);

        for (from, to, mark) in [
            (&b"\xa5.name\xa1k"[..], &b"\xa5.name\x01"[..], "schema=off"),
            (b"\xa5.name\xa1k", b"\xa5.name\xa1\xff", "!raw"),
            (b"\xa5.size\x08", b"\xa5.size\xc0", "schema=off"),
            (b"\xa5.size\x08", b"\xa5.size\xcc\x08", "!uint8 8"),
            (b"\xa5.args", b"\xa5.zzzz", "order=source"),
        ] {
            let places = plain.desc.windows(from.len()).enumerate();
            for (at, _) in places.filter(|(_, bytes)| *bytes == from) {
                let changed = [&plain.desc[..at], to, &plain.desc[at + from.len()..]].concat();
                assert!(
                    round_trip(&note("AMDGPU", 32, &changed)).contains(mark),
                    "{mark} at {at}"
                );
            }
        }
    }
}

fn random_value(random: &mut fastrand::Rng, depth: u8, is_key: bool, out: &mut Vec<u8>) {
    const STRINGS: [&str; 14] = [
        "",
        "a",
        "1",
        "true",
        "a: b",
        " ",
        "---",
        "...",
        "é\u{a0}😀",
        "\"\\\n;",
        "nan",
        "-",
        "a#",
        ".end_amdgpu_metadata",
    ];
    match random.u8(..if is_key || depth == 0 { 4 } else { 7 }) {
        0 => out.push(
            random
                .choice([0, 0x7f, 0xc2, 0xc3, 0xe0, if is_key { 1 } else { 0xc0 }])
                .unwrap(),
        ),
        1 => {
            let (marker, size) = random
                .choice([
                    (0xca, 4),
                    (0xcb, 8),
                    (0xcc, 1),
                    (0xcd, 2),
                    (0xcf, 8),
                    (0xd0, 1),
                    (0xd2, 4),
                    (0xd3, 8),
                    (0xd4, 2),
                ])
                .unwrap();
            out.push(marker);
            out.extend((0..size).map(|_| random.choice([0, 0, 0xff, 0x7f, 0x80, 0x35]).unwrap()));
        }
        2 | 3 => {
            let text = random.choice(STRINGS).unwrap();
            out.extend(if random.bool() {
                vec![0xa0 | text.len() as u8]
            } else {
                vec![0xda, 0, text.len() as u8]
            });
            out.extend(text.bytes());
        }
        kind => {
            let (count, is_map) = (random.u8(..4), kind > 4);
            out.extend(if random.bool() {
                vec![0x90 - 16 * u8::from(is_map) + count]
            } else {
                vec![0xdc + 2 * u8::from(is_map), 0, count]
            });
            for index in 0..count * (1 + u8::from(is_map)) {
                random_value(random, depth - 1, is_map && index % 2 == 0, out);
            }
        }
    }
}

#[test]
fn any_message_pack_comes_back() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..5000 {
        let mut bytes = Vec::new();
        random_value(&mut random, 4, false, &mut bytes);
        round_trip(&note("AMDGPU", 32, &bytes));
    }
}

#[test]
fn damaged_input_is_refused_or_comes_back() {
    let mut random = fastrand::Rng::with_seed(4);
    for (directive, source) in [
        (".amdgpu_metadata", HSA),
        (".amd_amdgpu_hsa_metadata", V2),
        (".amdgpu_pal_metadata", HSA),
    ] {
        let (clean, _) = block(directive, source).unwrap();
        for _ in 0..2000 {
            let mut text = source.to_string();
            let mut damaged = clean.clone();
            for _ in 0..random.u8(1..4) {
                text.insert(
                    random.usize(..text.len()),
                    random
                        .choice("\n\t\r -:[]{},\"'!&|>#;\\\0".chars().collect::<Vec<_>>())
                        .unwrap(),
                );
                damaged.desc.to_mut()[random.usize(..clean.desc.len())] = random.u8(..);
            }
            if let Ok((note, _)) = block(directive, &text) {
                round_trip(&note);
            }
            if damaged
                .print(PrintOptions::default(), &mut Vec::new())
                .is_ok()
            {
                round_trip(&damaged);
            }
            if let Ok(changed) = damaged.with_counts(&new_counts(&[("k", Count::Vgprs, 9)])) {
                assert!(Metadata::from_notes(&[changed]).is_ok());
            }
        }
    }
}

#[test]
fn v2_text_is_printed_afresh() {
    let (fresh, _) = block(".amd_amdgpu_hsa_metadata", V2).unwrap();
    let text = std::str::from_utf8(&fresh.desc).unwrap();
    assert!(text.starts_with("---\nVersion:         [ 1, 0 ]\nKernels:\n  - Name:            k\n    SymbolName:      'k@kd'\n"));
    assert!(
        text.contains("      - TypeName:        'int*'\n")
            && text.ends_with("      WavefrontSize:   0\n...\n")
            && !text.contains("I8")
    );
    assert!(!round_trip(&fresh).contains(";@"));
    let llvm6 = text.replace("Kernels:", "Kernels:         ");
    assert!(round_trip(&note("AMD", 10, llvm6.as_bytes())).contains(";@ verbatim\n"));

    let (early, _) = block(
        ".amdgpu_code_object_metadata",
        "Kernels:\n  - Name: k\nVersion: [1, 0]\n",
    )
    .unwrap();
    assert_eq!(
        *early.desc,
        *b"---\nVersion:         [ 1, 0 ]\nKernels:         \n  - Name:            k\n...\n"
    );
    assert!(round_trip(&early).starts_with(".amdgpu_code_object_metadata"));
    assert!(
        block(".amd_amdgpu_hsa_metadata", &V2.replace("Kernels", "Kernel"))
            .unwrap_err()
            .to_string()
            .contains("`Kernels`")
    );
}

#[test]
fn runtime_metadata_is_stored_as_written() {
    let payload =
        "amd.MDVersion: [ 2, 0 ]\namd.Kernels:\n  - amd.KernelName: 'a;b'\n    amd.Args: []\n";
    for name in [".amdgpu_runtime_metadata", ".hsa_code_object_metadata"] {
        let (stored, warnings) = block(name, &format!("  ; gone\n{payload}// gone\n")).unwrap();
        assert_eq!(
            (&stored, &warnings[..]),
            (&note("AMD", 7, payload.as_bytes()), &[][..])
        );
        assert_eq!(
            Metadata::from_notes(&[stored]).unwrap().unwrap().kernels[0].name,
            "a;b"
        );
    }
    for text in ["{ a b c", "amd.Kernels: []"] {
        assert_eq!(block(".amdgpu_runtime_metadata", text).unwrap().1.len(), 1);
    }
    assert!(
        round_trip(&note("AMD", 8, payload.trim_end().as_bytes())).contains(";@ type=8 cut=1\n")
    );
    for unfit in [
        "\x01\0\x01",
        "a: \u{201c}b\u{201d}\n",
        "a\n.end_amdgpu_runtime_metadata\n",
    ] {
        assert!(
            note("AMD", 7, unfit.as_bytes())
                .print(PrintOptions::default(), &mut Vec::new())
                .is_err(),
            "{unfit}"
        );
    }
}

#[test]
fn header_and_pal_notes() {
    for (text, kind, bytes) in [
        (".hsa_code_object_version 2, 1", 1, "02000000 01000000"),
        (
            ".hsa_code_object_isa ",
            3,
            "04000700 09000000 00000000 01000000 414d4400 414d4447505500",
        ),
        (
            ".hsa_code_object_isa 9, 0, 0, \"AMD\", \"AMDGPU\" ;@ verbatim cut=1",
            3,
            "04000700 09000000 00000000 00000000 414d4400 414d44475055",
        ),
        (".amd_amdgpu_isa \"ab\"", 11, "6162"),
        (
            ".amd_amdgpu_pal_metadata 3, 2, 2, 1, 3, 4",
            12,
            "02000000 01000000 03000000 06000000",
        ),
        (
            ".amd_amdgpu_pal_metadata 3, 2, 2, 1 ;@ order=source",
            12,
            "03000000 02000000 02000000 01000000",
        ),
    ] {
        assert_eq!(assemble(text), note("AMD", kind, &hex(bytes)), "{text}");
        round_trip(&assemble(text));
    }
    let (pal, _) = block(
        ".amdgpu_pal_metadata",
        "amdpal.pipelines:\n  - .registers:\n      0x2e12 (COMPUTE_PGM_RSRC1): 0x1\n",
    )
    .unwrap();
    assert_eq!(
        *pal.desc,
        *b"\x81\xb0amdpal.pipelines\x91\x81\xaa.registers\x81\xcd\x2e\x12\x01"
    );
    assert!(round_trip(&pal).contains("0x2e12: 1"));
    assert!(
        round_trip(&note("AMDGPU", 32, b"\x81\xb0amdpal.pipelines\x91\x80"))
            .contains("registers=source")
    );
}

#[test]
fn any_generation_reads_as_json() {
    let json = |note: Note| note.metadata_json().unwrap().unwrap();
    assert_eq!(
        json(note("AMDGPU", 32, &hex("82 01 92c3ff a122 a10a"))),
        r#"{"1":[true,-1],"\"":"\n"}"#
    );
    assert_eq!(
        json(note("AMD", 7, b"amd.MDVersion: [2, 0]")),
        r#"{"amd.MDVersion":[2,0]}"#
    );
}

#[test]
fn sections_are_framed() {
    let notes = [note("AMD", 11, b"abcde"), note("AMDGPU", 32, b"")];
    let mut section = Vec::new();
    notes.iter().for_each(|note| note.write(&mut section));
    assert_eq!(
        section[..24],
        *b"\x04\0\0\0\x05\0\0\0\x0b\0\0\0AMD\0abcde\0\0\0"
    );
    assert_eq!(Note::parse_all(&section).unwrap(), notes);
    section[23] = 1;
    assert!(Note::parse_all(&section).is_err());
    assert_eq!(Note::all(&section).count(), 2);
}

#[test]
fn one_view_and_one_way_to_change_counts() {
    for (directive, source, format) in [
        (".amdgpu_metadata", HSA, Format::Hsa),
        (".amd_amdgpu_hsa_metadata", V2, Format::V2),
    ] {
        let (before, _) = block(directive, source).unwrap();
        let after = before
            .with_counts(&new_counts(&[
                ("k", Count::Vgprs, 200),
                ("k", Count::ReservedVgprs, 4),
                ("other", Count::Sgprs, 1),
            ]))
            .unwrap();
        let text = round_trip(&after);
        assert!(!text.contains(";@"), "{text}");
        assert_eq!(text.contains("ReservedNumVGPRs: 4"), format == Format::V2);
        let metadata = Metadata::from_notes(&[after]).unwrap().unwrap();
        let kernel = &metadata.kernels[0];
        assert_eq!(
            (metadata.format, kernel.entry_symbol(), kernel.vgprs),
            (format, "k", Some(200))
        );
        let last = kernel.args.last().unwrap();
        assert_eq!(
            (&*last.kind, last.offset, last.size),
            ("global_buffer", 8 * (kernel.args.len() as u64 - 1), 8)
        );
    }
}

#[test]
fn each_of_several_kernels_has_its_own_arguments() {
    let sizes: [&[u64]; 8] = [&[4], &[4], &[], &[4], &[4, 8], &[4, 8], &[4], &[4]];
    let mut text = "amdhsa.version: [1, 2]\namdhsa.kernels:\n".to_owned();
    for (index, sizes) in sizes.iter().enumerate() {
        text += &format!(
            "- {{.name: k{index}, .symbol: k{index}.kd, .kernarg_segment_size: 8, .kernarg_segment_align: 8,
               .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .wavefront_size: 64,
               .sgpr_count: 8, .vgpr_count: {index}, .max_flat_workgroup_size: 64"
        );
        let argument = |size| format!("{{.size: {size}, .offset: 0, .value_kind: by_value}}");
        let arguments: Vec<_> = sizes.iter().map(argument).collect();
        if !sizes.is_empty() {
            text += &format!(", .args: [{}]", arguments.join(", "));
        }
        text += "}\n";
    }
    let (note, _) = block(".amdgpu_metadata", &text).unwrap();
    let metadata = Metadata::from_notes(&[note]).unwrap().unwrap();
    assert_eq!(
        (metadata.version, metadata.kernels.len()),
        (Some([1, 2]), 8)
    );
    for ((kernel, sizes), index) in metadata.kernels.iter().zip(sizes).zip(0..) {
        let found: Vec<u64> = kernel.args.iter().map(|it| it.size).collect();
        assert_eq!((kernel.vgprs, &found[..]), (Some(index), sizes));
    }
}

#[test]
fn text_that_could_end_its_block_is_not_printed_as_one() {
    for (kind, text) in [(7, ".END_AMDGPU_RUNTIME_METADATA\n"), (10, "/* a\nb\n")] {
        let printed =
            note("AMD", kind, text.as_bytes()).print(PrintOptions::default(), &mut Vec::new());
        assert!(printed.is_err(), "{text}");
    }
    let key = round_trip(&note("AMDGPU", 32, b"\x81\xa4.END\x01"));
    assert!(key.contains("\".END\": 1"), "{key}");
}

#[test]
fn no_float_changes_its_value_in_silence() {
    for number in ["1e300", "1e-60"] {
        assert!(block(".amdgpu_metadata", &format!("{HSA}z: !float32 {number}\n")).is_err());
    }
    let portable = |value: &str| {
        let (note, _) = block(".amdgpu_metadata", &format!("{HSA}z: {value}\n")).unwrap();
        let (options, mut text) = (
            PrintOptions {
                portable: true,
                pal: false,
            },
            Vec::new(),
        );
        note.print(options, &mut text)
            .ok()
            .map(|()| String::from_utf8(text).unwrap())
    };
    assert_eq!(portable("!float64 0.1"), None);
    assert!(portable("!float64 1.5").unwrap().contains("z: 1.5"));
    assert!(portable("nan(1)").unwrap().contains("z: !str \"nan(1)\""));
}
