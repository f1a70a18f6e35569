//! Fixes and baselines.

use crate::{assembling, check, line};
use wavesmith_asm::NoFiles;
use wavesmith_check::{Baseline, Options, fix};

fn fixed(gpu: &str, text: &str) -> Result<String, String> {
    let mut fixed = fix(
        "k.s",
        text.as_bytes(),
        &assembling(gpu),
        &mut NoFiles,
        &Options::default(),
    )?;
    let text = String::from_utf8(fixed.files.remove("k.s").unwrap()).unwrap();
    assert!(
        check(gpu, &text).iter().all(|finding| !finding.is_error()),
        "{text}"
    );
    Ok(text)
}

#[test]
fn a_wait_counts_towards_the_no_ops_and_the_label_goes_with_them() {
    let text = "\tds_read_b32 v1, v0\r\n\tv_mov_b32 v2, 0\r\nnext:\tv_add_f32_dpp v3, v2, v1 row_shr:1\r\n";
    let inserted = "next:\ts_waitcnt lgkmcnt(0)\r\n     \ts_nop 0\r\n     \t";
    assert_eq!(
        fixed("gfx900", text).unwrap(),
        text.replace("next:\t", inserted)
    );
}

#[test]
fn a_macro_gets_what_its_neediest_use_asks_for() {
    let text = ".macro use r\n v_mov_b32 v9, \\r\n.endm\nds_read_b32 v1, v0\nds_read_b32 v2, v0\nuse v1\nuse v2\n";
    let findings = check("gfx900", text);
    assert_eq!(
        (line(&findings[1]), findings[1].place.chain[0].1.line),
        (2, 7)
    );
    assert_eq!(
        fixed("gfx900", text).unwrap(),
        text.replace(" v_mov", " s_waitcnt lgkmcnt(0)\n v_mov")
    );
}

#[test]
fn a_clause_stays_whole() {
    let text = "ds_read_b32 v1, v0\ns_clause 1\nglobal_load_dword v4, v0, s[0:1]\nglobal_load_dword v5, v1, s[0:1]\n";
    assert_eq!(
        fixed("gfx1030", text).unwrap(),
        text.replace("s_clause", "s_waitcnt lgkmcnt(0)\ns_clause")
    );
}

#[test]
fn fixed_distances_are_not_broken() {
    let branch = "ds_read_b32 v1, v0\ns_cbranch_scc0 1\nv_mov_b32 v2, v1\ns_endpgm\n";
    let address = "s_load_dword s2, s[4:5], 0
        s_getpc_b64 s[0:1]
        s_add_u32 s0, s0, x@rel32@lo+4
        s_mov_b32 s3, s2
        s_addc_u32 s1, s1, x@rel32@hi+16";
    let skipping_callee = "s_call_b64 s[4:5], skip
        ds_read_b32 v1, v0
        v_mov_b32 v2, v1
        s_endpgm
        skip: s_add_u32 s4, s4, 12
        s_setpc_b64 s[4:5]";
    for text in [branch, address, skipping_callee] {
        assert!(
            fixed("gfx900", text)
                .unwrap_err()
                .contains("fixed distance")
        );
    }
}

#[test]
fn a_baseline_leaves_the_new_one_of_two_like_findings() {
    let mistake = "ds_read_b32 v1, v0\nv_mov_b32 v2, v1\n";
    let old = format!("{}{mistake}", "v_nop\n".repeat(6));
    let mut baseline = Baseline::default();
    check("gfx900", &old)
        .iter()
        .for_each(|finding| baseline.add(finding));
    let mut findings = check("gfx900", &format!("{mistake}{old}"));
    baseline.subtract_from(&mut findings);
    assert_eq!(findings.iter().map(line).collect::<Vec<_>>(), [2]);
}
