//! The lines that compilers write most are read by shorter paths, which must not change what they mean.

use super::{code, options, run};

/// Each is written with `~` where a compiler has a tab, and with `^` where it has no blank.
const LINES: [&str; 30] = [
    "~.byte~0",
    "~.byte~255    ; DW_AT_name",
    "~.byte~256",
    "~.byte~010",
    "~.byte~1, 2",
    "~.byte~1 +2",
    "~.byte~7 // seven",
    "~.byte~7 / 2",
    "~.byte~7 ;@ note",
    "~.byte~1f\n1:",
    "~.short~65535",
    "~.short~65536",
    "~.long~1234567",
    "~.long~12345678",
    "~.long~.Lb^-.La",
    "~.long~.Lb^-.La+1",
    "~.byte~.La^-.Lb, 3",
    "~.uleb128 .Lb^-.La ; length",
    "~.uleb128 .Llater^-.La",
    "~.long~.Llater^-.Lb",
    ".zero 300",
    ".set .Lb, 5",
    ".data",
    ".text",
    ".loc 1 2 3",
    ".macro .byte n\n.long 9\n.endm",
    ".rept 2\n~.byte~3\n.endr",
    ".if 0\n~.byte~4\n.endif",
    ".amdhsa_kernel k",
    ".end",
];

#[test]
fn a_compilers_spacing_changes_nothing() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut sound = 0;
    for _ in 0..3000 {
        let mut options = options("gfx900");
        if random.u8(..8) == 0 {
            options.limits.section_size = random.u64(..12);
        }
        let mut lines = || {
            let line = |_| LINES[random.usize(..LINES.len())].to_owned() + "\n";
            (0..3).map(line).collect::<String>()
        };
        let (first, second) = (lines(), lines());
        let text = format!(".file 1 \"a.c\"\n.La:\n{first}.Lb:\n{second}.Llater:\n; the end\n");
        let [quick, usual] = [("\t", ""), (" ", " ")].map(|(tab, blank)| {
            let text = text.replace('~', tab).replace('^', blank);
            let assembly = run(&text, &options);
            let messages = assembly.diagnostics.iter().map(|it| it.message.clone());
            let sections = (!assembly.has_errors()).then(|| assembly.image.sections.clone());
            (messages.collect::<Vec<_>>(), sections)
        });
        // A value that is known at once has its error sooner, and then the later ones may not be looked for.
        assert_eq!(quick.1, usual.1, "{text}");
        if !text.contains('^') {
            assert_eq!(quick.0, usual.0, "{text}");
        }
        sound += usize::from(quick.1.is_some());
    }
    assert!(sound > 300, "{sound}");
}

#[test]
fn names_that_differ_in_a_last_digit_are_apart() {
    let names = ["x", "x0", "x1", "x9", "x10", "x01", "x1x", "x11", "y1"];
    let numbered = || names.iter().zip(1u8..);
    let sets = numbered().map(|(name, value)| format!(".set {name}, {value}\n"));
    let text = sets.collect::<String>() + ".ifndef x2\n.byte " + &names.join(", ") + "\n.endif";
    let values: Vec<u8> = numbered().map(|(_, value)| value).collect();
    assert_eq!(code(&text, &options("gfx900")), values);
}
