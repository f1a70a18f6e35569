//! The assembler remembers what it has read. Text that comes again must still give what a first reading would.

use std::fmt::Write;

use fastrand::Rng;
use wavesmith_asm::Options;

use crate::{code, only_error, options, run};

/// A source map makes the assembler parse every instruction.
fn code_without_memo(text: &str) -> Vec<u8> {
    let options = Options {
        source_map: true,
        ..options("gfx942")
    };
    code(text, &options)
}

fn expression(random: &mut Rng, depth: usize) -> String {
    const TERMS: [&str; 8] = ["a", "b", "later", "1", "3", "0x11", "\\x", "max(a, 2)"];
    const OPERATORS: [&str; 8] = ["+", "-", "*", "&", "|", "^", "<", ">>1+"];
    match random.usize(..if depth == 0 { 1 } else { 5 }) {
        0 => TERMS[random.usize(..TERMS.len())].to_owned(),
        1 => format!("~({})", expression(random, depth - 1)),
        kind => {
            let [left, right] = [(); 2].map(|()| expression(random, depth - 1));
            let operator = OPERATORS[random.usize(..OPERATORS.len())];
            match kind {
                2 => format!("{left} {operator} ({right})"),
                _ => format!("{left} {operator} {right}"),
            }
        }
    }
}

/// Statements that use `\x`, and the same with every repeat written out.
fn body(random: &mut Rng, depth: usize) -> (String, String) {
    let (mut short, mut long) = (String::new(), String::new());
    for _ in 0..random.usize(1..5) {
        let value = expression(random, 3);
        let line = match random.usize(..if depth == 0 { 7 } else { 10 }) {
            0 => format!(".set a, ({value}) & 7\n"),
            1 => format!("b = ({value}) & 3 ; comment\n"),
            2 => format!("v_add_u32 v[({value}) & 15], v[a], v1 // comment\n"),
            3 => format!("ds_read_b32 v[b], v0 offset:({value}) & 0xff\n"),
            4 => format!(".long a, ({value}) & 0xff\n"),
            5 => "1: s_mov_b32 s[a], 1b - . + b\n".to_owned(),
            // The specifier makes the expression hold on to the symbol, so the next value is a new one.
            6 => format!(".long later@abs32@lo\nlater = ({value}) & 7\n"),
            kind => {
                let (inner, written_out) = body(random, depth - 1);
                let (opened, expanded) = match kind {
                    7 => (format!(".rept 3\n{inner}.endr\n"), written_out.repeat(3)),
                    8 => (
                        format!(".irp y{depth}, 1, 2\n{inner}.long \\y{depth}\n.endr\n"),
                        format!("{written_out}.long 1\n{written_out}.long 2\n"),
                    ),
                    _ => {
                        let choice = |taken: &str| {
                            format!(
                                ".if ({value}) & 1\n{taken}.elseif a & 1\n.long 8\n.else\n{taken}s_nop b\n.endif\n"
                            )
                        };
                        (choice(&inner), choice(&written_out))
                    }
                };
                short += &opened;
                long += &expanded;
                continue;
            }
        };
        short += &line;
        long += &line;
    }
    (short, long)
}

#[test]
fn macros_and_repeats_give_what_their_text_gives_written_out() {
    const START: &str = "a = 1\nb = 2\nlater = 0\n";
    for seed in 0..60 {
        let mut random = Rng::with_seed(seed);
        let (short, long) = body(&mut random, 2);
        let (mut uses, mut written_out) = (
            format!("{START}.macro m x\n{short}.endm\n"),
            START.to_owned(),
        );
        for _ in 0..150 {
            let argument = ["1", "2", "a", "b+1", "later"][random.usize(..5)];
            writeln!(uses, "m {argument}").unwrap();
            written_out += &long.replace("\\x", argument);
        }
        let expected = code_without_memo(&written_out);
        assert!(code(&uses, &options("gfx942")) == expected, "{uses}");
        assert!(code(&written_out, &options("gfx942")) == expected, "{long}");
    }
}

/// `line` so often that it is remembered, then `change`, then `line` once more: in a file and from a macro.
#[track_caller]
fn after_change(cpu: &str, line: &str, change: &str) -> [Vec<u8>; 2] {
    let (plain, used) = (format!("{line}\n"), "m\n".to_owned());
    [plain, used].map(|once| {
        let before = format!("n = 1\n.macro m\n{line}\n.endm\n{}", once.repeat(300));
        let length = code(&before, &options(cpu)).len();
        code(&format!("{before}{change}\n{once}"), &options(cpu)).split_off(length)
    })
}

#[test]
fn a_remembered_line_follows_each_change_of_its_meaning() {
    for (cpu, line, change, meaning) in [
        ("gfx942", "s_nop n", "n = 2", "s_nop 2"),
        ("gfx942", "s_nop n // 4", "n = 2", "s_nop 2"),
        ("gfx942", "s_nop 4/n", "n = 2", "s_nop 2"),
        ("gfx942", "s_nop 4", "s_nop 4/2", "s_nop 2\ns_nop 4"),
        (
            "gfx942",
            "v_nop ; none",
            "v_nop ;@ src0=1",
            "v_nop ;@ src0=1\nv_nop",
        ),
        (
            "gfx942",
            "s_nop 1",
            ".macro s_nop x\n.long 7\n.endm",
            ".long 7",
        ),
        (
            "gfx942",
            "s_nop 0",
            "s_nop .amdgcn.next_free_sgpr",
            "s_nop 0\ns_nop 0",
        ),
        (
            "gfx1030",
            "v_add_f32_e64 v0, v1, v2",
            ";@ habits unused-src=0x80",
            ";@ habits unused-src=0x80\nv_add_f32_e64 v0, v1, v2",
        ),
    ] {
        let expected = code(meaning, &options(cpu));
        assert_eq!(
            after_change(cpu, line, change),
            [expected.clone(), expected],
            "{line}"
        );
    }
}

#[test]
fn a_remembered_line_still_counts_its_registers() {
    let text = ".rept 400\n.amdgcn.next_free_vgpr = 0\nv_mov_b32 v9, 0\n.endr\n.byte .amdgcn.next_free_vgpr";
    assert_eq!(code(text, &options("gfx942")).last(), Some(&10));
}

#[test]
fn a_remembered_line_still_gives_its_error() {
    for (line, message) in [
        (".long 8 / n", "division by zero"),
        ("v_mov_b32 v[n - 1], 0", "out of range"),
    ] {
        let text = format!("n = 400\n.rept 401\n{line}\nn = n - 1\n.endr\n")
            .replace("v[n - 1]", "v[(n - 1) >> 1]");
        let error = only_error(&run(&text, &options("gfx942")));
        assert!(error.contains(message) && error.contains(":3:"), "{error}");
    }
}

#[test]
fn an_argument_can_open_or_close_what_is_passed_over() {
    let text = ".macro m open, close\n.if 0\n.\\open 1\n.byte 1\n\\close\n.byte 2\n.else\n.byte 3\n.endif\n.endm\n".to_owned()
        + &"m if, .endif\n".repeat(3);
    assert_eq!(code(&text, &options("gfx942")), [3, 3, 3]);
}

#[test]
fn a_macro_that_is_defined_again_does_not_give_its_old_expansion() {
    let version =
        |value| format!(".macro m x\n.byte \\x + {value}\n.endm\nm 1\nm 1\nm 1\n.purgem m\n");
    assert_eq!(
        code(&(version(1) + &version(2)), &options("gfx942")),
        [2, 2, 2, 3, 3, 3]
    );
}

#[test]
fn more_distinct_lines_than_are_remembered_change_nothing() {
    let text = ".macro m x\nn = n + 1\n.long n - \\x + 0 + 0 + 0 + 0 + 0 + 0 + 0 + 0\n.endm\nn = 0\n.rept 60000\nm \\+\n.endr\n";
    assert!(code(text, &options("gfx942")) == [1, 0, 0, 0].repeat(60000));
}
