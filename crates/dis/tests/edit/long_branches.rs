//! Branches beyond 16 bits.

use crate::{build, kernel, text_of};
use wavesmith_asm::{NoFiles, assemble};
use wavesmith_dis::assemble_with_long_branches;
use wavesmith_object::FileKind::Loadable;

const FAR: &str = ".rept 33000\ns_nop 0\n.endr";

/// The disassembly of the repaired kernel, without its filling.
fn repaired(gpu: &str, body: &str) -> Result<String, String> {
    let source = kernel(gpu, body);
    assert!(
        build(&source, Loadable)
            .unwrap_err()
            .contains("--long-branches")
    );
    let assembly = assemble_with_long_branches(&Default::default(), &mut |options| {
        assemble("test.s", source.as_bytes(), options, &mut NoFiles)
    });
    if let Some(error) = assembly
        .diagnostics
        .iter()
        .find(|diagnostic| diagnostic.is_error())
    {
        return Err(error.to_string());
    }
    Ok(text_of(
        &assembly.write(Loadable, &Default::default()).unwrap(),
        Default::default(),
    )
    .replace("\ts_nop 0\n", ""))
}

#[test]
fn both_directions_reach_their_labels_on_every_generation() {
    for gpu in [
        "gfx700", "gfx900", "gfx942", "gfx1030", "gfx1100", "gfx1201", "gfx1250",
    ] {
        let body = format!(
            "s_nop 1
            top: s_cmp_eq_u32 s0, s1
            s_cbranch_scc1 out
            {FAR}
            s_branch top
            out: s_endpgm"
        );
        let text = repaired(gpu, &body).unwrap();
        assert!(
            text.contains("s_cbranch_scc0 .L_")
                && text.contains("s2, s2, out@rel32@lo")
                && text.contains("s2, s2, top@rel32@lo"),
            "{text}"
        );
        assert!(
            !text.contains("s_bitcmp1") && !text.contains("pin"),
            "{text}"
        );
    }
}

#[test]
fn a_live_scc_is_carried_across() {
    let text = repaired(
        "gfx900",
        &format!(
            "s_cmp_eq_u32 s0, s1\ns_cbranch_execz out\n{FAR}\nout: s_cselect_b32 s0, 1, 2\ns_endpgm"
        ),
    )
    .unwrap();
    assert!(
        text.contains("s_addc_u32 s2, s2, out@rel32@lo")
            && text.contains("s_bitcmp1_b32 s2, 0\n\ts_bitset0_b32 s2, 0\n\ts_setpc_b64 s[2:3]"),
        "{text}"
    );
}

#[test]
fn only_a_pair_that_is_dead_at_the_target_is_taken() {
    let over_all = |line: fn(u32) -> String, skipped| {
        (0..106)
            .step_by(2)
            .filter(|&n| n != skipped)
            .map(line)
            .collect::<String>()
    };
    let writes = over_all(|n| format!("s_mov_b64 s[{n}:{}], 1\n", n + 1), 1);
    let body = |dead| {
        format!(
            "{writes}s_branch out\n{FAR}\nout:\n{}s_endpgm",
            over_all(|n| format!("s_cmp_eq_u64 s[{n}:{}], 0\n", n + 1), dead)
        )
    };
    let text = repaired("gfx1030", &body(40)).unwrap();
    assert!(
        text.contains("s_waitcnt lgkmcnt(0)") && text.contains("s_setpc_b64 s[40:41]"),
        "{text}"
    );
    assert!(
        repaired("gfx1030", &body(1))
            .unwrap_err()
            .contains("no pair of SGPRs")
    );
}

#[test]
fn a_call_uses_its_own_return_address() {
    let text = repaired(
        "gfx900",
        &format!("s_call_b64 s[8:9], helper\n{FAR}\ns_endpgm\nhelper: s_setpc_b64 s[8:9]"),
    )
    .unwrap();
    assert!(
        text.contains("helper@rel32@lo") && text.contains("s_swappc_b64 s[8:9], s[8:9]"),
        "{text}"
    );
}

#[test]
fn the_arguments_of_a_tail_call_into_another_section_are_not_scratch() {
    let body = format!(
        "s_endpgm\n.type f,@function\nf: s_mov_b64 s[0:1], 0\ns_branch 1f\n{FAR}\n1: s_getpc_b64 s[4:5]
        s_add_u32 s4, s4, g@rel32@lo+4\ns_addc_u32 s5, s5, g@rel32@hi+12\ns_setpc_b64 s[4:5]
        .section other,\"ax\"\n.skip 4\ng: v_mov_b32 v0, s0\ns_setpc_b64 s[30:31]"
    );
    let text = repaired("gfx900", &body).unwrap();
    assert!(!text.contains("s_getpc_b64 s[0:1]"), "{text}");
}
