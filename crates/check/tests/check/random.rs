//! Seeded random code: nothing panics, and fixes always end in a clean check.

use crate::{assembling, check};
use wavesmith_asm::NoFiles;
use wavesmith_check::{Options, fix};

const GPUS: [&str; 12] = [
    "gfx600",
    "gfx803",
    "gfx908",
    "gfx90a:xnack+",
    "gfx942",
    "gfx950",
    "gfx1010",
    "gfx1030",
    "gfx1100",
    "gfx1151",
    "gfx1200",
    "gfx1250",
];

#[test]
fn any_words_can_be_checked() {
    let mut random = fastrand::Rng::with_seed(1);
    for gpu in GPUS {
        let words: String = (0..20_000)
            .map(|_| format!(".long {}\n", random.u32(..)))
            .collect();
        assert!(
            check(gpu, &words).iter().any(|finding| finding.is_error()),
            "{gpu}"
        );
    }
}

#[test]
fn fixed_code_has_no_errors() {
    const LINES: [&str; 10] = [
        "buffer_load_dword v#, off, s[8:11], s#",
        "buffer_store_dwordx4 v[0:3], off, s[8:11], s#",
        "ds_read_b32 v#, v#",
        "s_load_dword s#, s[2:3], 0",
        "s_add_u32 s#, s#, 1",
        "v_readlane_b32 s#, v#, s#",
        "v_add_f32 v#, s#, v#",
        "v_rcp_f32 v#, v#",
        "s_cbranch_scc0 .L#",
        "s_nop #",
    ];
    let mut random = fastrand::Rng::with_seed(2);
    for gpu in GPUS {
        let mut text = String::new();
        for label in 0..4 {
            text += &format!(".L{label}: ");
            for _ in 0..25 {
                let line = LINES[random.usize(..LINES.len())];
                text.extend(
                    line.chars()
                        .map(|c| if c == '#' { random.char('0'..'4') } else { c }),
                );
                text.push('\n');
            }
        }
        let fixed = fix(
            "k.s",
            text.as_bytes(),
            &assembling(gpu),
            &mut NoFiles,
            &Options::default(),
        )
        .unwrap();
        let findings = check(gpu, std::str::from_utf8(&fixed.files["k.s"]).unwrap());
        let errors: Vec<_> = findings
            .iter()
            .filter(|finding| finding.is_error())
            .collect();
        assert!(errors.is_empty(), "{gpu}: {}", errors[0].message);
    }
}
