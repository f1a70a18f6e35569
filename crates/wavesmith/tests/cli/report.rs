//! Tests of the HTML report.

use crate::inspect::NESTED;
use crate::support::{Scratch, have};

/// The example with a wait missing, under a name that is markup.
fn report_of_a_faulty_kernel(scratch: &Scratch) -> String {
    scratch.copy("examples/saxpy.s");
    let source = scratch
        .text("saxpy.s")
        .replace("s_waitcnt vmcnt(0)", "")
        .replace(".name: factor", ".name: \"<u>factor</u>\"");
    let (code, metadata) = source.split_once(".amdgpu_metadata").unwrap();
    let name = "\"</script><marquee>\"";
    let metadata = metadata.replace("saxpy.kd", "\"</script><marquee>.kd\"");
    scratch.write(
        "k.s",
        format!("{}.amdgpu_metadata{metadata}", code.replace("saxpy", name)),
    );
    scratch.run("wavesmith report k.s -o k.html").ok();
    scratch.text("k.html")
}

#[test]
fn the_report_is_self_contained_and_keeps_input_as_text() {
    let page = report_of_a_faulty_kernel(&Scratch::new());
    for wanted in [
        "&lt;/script&gt;&lt;marquee&gt;",
        "&lt;u&gt;factor",
        "class=\"finding error\"",
        "global_load_dword",
        "k.s:",
        "Control flow",
    ] {
        assert!(page.contains(wanted), "{wanted}");
    }
    for unwanted in [
        "<marquee", "<u>", "src=", "http:", "https:", "@import", "url(",
    ] {
        assert!(!page.contains(unwanted), "{unwanted}");
    }
}

#[test]
fn the_report_works_in_a_browser() {
    if !have(&["chromium"]) {
        return;
    }
    let scratch = Scratch::new();
    let body = "v_add_f32 v0, v1, v0\n".repeat(29) + "s_cbranch_scc1 .Linner\n";
    scratch.write(
        "k.s",
        NESTED
            .replace("    s_getpc_b64", &(body.repeat(1000) + "s_getpc_b64"))
            .replace("s_call_b64 s[30:31], helper", ""),
    );
    scratch.run("wavesmith report k.s -o k.html").ok();
    let flags = "--headless --no-sandbox --disable-gpu --disable-background-networking --user-data-dir=profile --enable-logging=stderr --dump-dom";
    let run = scratch
        .run(&format!(
            "chromium {flags} file://{}#k0r29000",
            scratch.path("k.html").display()
        ))
        .ok();
    assert!(!run.stderr.contains("CONSOLE"), "{}", run.stderr);
    // The script has gone to the instruction that the address names, and marked it and its block.
    let (before, _) = run
        .stdout
        .split_once("<p class=\"valu chosen\">")
        .expect("a row is chosen");
    assert_eq!(
        before
            .split_once("class=\"listing\"")
            .unwrap()
            .1
            .matches("<p ")
            .count(),
        29000
    );
    assert_eq!(
        run.stdout.matches("looped chosen\"").count()
            + run.stdout.matches("nested chosen\"").count(),
        1
    );
}
