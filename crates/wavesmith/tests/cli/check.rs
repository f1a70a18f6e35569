//! Tests of check.

use crate::support::{Scratch, repository};
use serde_json::Value;

const LOAD_AND_USE: &str = ".amdgcn_target \"amdgcn-amd-amdhsa--gfx900\"
.include \"use.inc\"
  global_load_dword v4, v[2:3], off
  use v4
  s_endpgm
";

fn scratch() -> Scratch {
    let s = Scratch::new();
    s.write("k.s", LOAD_AND_USE);
    s.write("use.inc", ".macro use r\n  v_mov_b32 v5, \\r\n.endm\n");
    s
}

fn json(s: &Scratch, line: &str) -> Value {
    s.run(&format!("{line} -o out.json")).exits(1);
    serde_json::from_slice(&s.read("out.json")).unwrap()
}

#[test]
fn a_finding_shows_both_instructions_and_the_macro_use() {
    let run = scratch().run("wavesmith check k.s").exits(1);
    let run = run
        .prints("error[wait-read]")
        .prints("insert `s_waitcnt vmcnt(0)`");
    run.prints("use.inc:2:3")
        .prints("k.s:4:3")
        .prints("k.s:3:3");
}

#[test]
fn json_has_lines_for_source_and_addresses_for_binaries() {
    let s = scratch();
    let finding = &json(&s, "wavesmith check --json k.s")["findings"][0];
    assert_eq!(
        (&finding["file"], &finding["line"]),
        (&"use.inc".into(), &2.into())
    );
    assert_eq!(finding["producer"]["line"], 3);
    s.run("wavesmith as -c k.s -o k.o").ok();
    assert_eq!(
        json(&s, "wavesmith check --json k.o")["findings"][0]["address"],
        8
    );
    let result = &json(&s, "wavesmith check --sarif k.s")["runs"][0]["results"][0];
    assert_eq!(result["ruleId"], "wait-read");
    assert_eq!(
        result["locations"][0]["physicalLocation"]["region"]["startLine"],
        2
    );
}

#[test]
fn allowed_and_old_findings_are_not_errors() {
    let s = scratch();
    s.run("wavesmith check k.s --allow wait-read").ok();
    s.run("wavesmith check k.s --allow wait-raed")
        .exits(2)
        .says("`wait-read`");
    s.run("wavesmith as k.s -o k.co").ok();
    s.run("wavesmith check k.s --baseline k.co --json")
        .ok()
        .prints("{\"findings\": []}");
}

#[test]
fn fix_reaches_included_files() {
    let s = scratch();
    s.run("wavesmith as --check k.s -o k.co")
        .exits(1)
        .says("wait-read");
    s.run("wavesmith check --fix k.s")
        .ok()
        .says("inserted 1 line into use.inc");
    assert_eq!(s.text("k.s"), LOAD_AND_USE);
    s.run("wavesmith as --check k.s -o k.co").ok();
}

#[test]
fn trouble_has_its_own_status() {
    let s = scratch();
    s.write("bad.s", "v_mvo_b32 v0, v1\n");
    s.run("wavesmith check --cpu gfx900 bad.s")
        .exits(2)
        .says("bad.s:1");
    s.run("wavesmith check absent.s").exits(2);
    s.run("wavesmith check k.s --kernel absent")
        .exits(2)
        .says("no kernel or function");
}

#[test]
fn threads_do_not_change_the_output() {
    let s = scratch();
    let function = ".type f\\+,@function\nf\\+: ds_read_b32 v1, v0\nv_mov_b32 v2, v1\n.fill 100000, 4, 0x7e000000\ns_endpgm";
    s.write("big.s", format!(".rept 8\n{function}\n.endr\n"));
    let findings = |jobs| {
        json(
            &s,
            &format!("wavesmith check --cpu gfx900 --json big.s -j {jobs}"),
        )
    };
    let alone = findings(1);
    assert_eq!(alone["findings"][7]["function"], "f7");
    assert_eq!(alone, findings(4));
}

#[test]
fn the_manual_has_every_rule() {
    let page = std::fs::read_to_string(repository("docs/rules.md")).unwrap();
    for rule in wavesmith_check::Rule::all() {
        let level = if rule.by_default {
            rule.severity.name()
        } else {
            "optional"
        };
        let hazard = rule
            .gpus()
            .map_or_else(String::new, |gpus| format!(" {gpus} | {} |", rule.source));
        let row = format!("| `{}` | {level} | {} |{hazard}\n", rule.name, rule.about);
        assert!(page.contains(&row), "docs/rules.md lacks the row\n{row}");
    }
}
