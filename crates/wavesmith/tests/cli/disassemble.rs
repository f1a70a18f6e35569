//! Tests of dis. What becomes of each kind of reference is tested in the `dis` crate.

use crate::support::{Scratch, have};

const PROGRAM: &str =
    "#define KERNEL __attribute__((amdgpu_kernel, visibility(\"protected\"))) void
static const short squares[6] = {0, 1, 4, 9, 16, 25};
__attribute__((visibility(\"default\"))) int total;
__attribute__((noinline)) static int look_up(int n) { return squares[n % 6]; }
int (*chosen)(int) = look_up;
KERNEL gather(int *out, int n) {
  for (int i = 0; i < n; i++)
    out[i] = chosen(i) + look_up(n);
  total = n;
}
KERNEL clear(int *out) { *out = 0; }
";

fn with_example() -> Scratch {
    let s = Scratch::new();
    s.copy("examples/saxpy.s");
    s.run("wavesmith as saxpy.s -o saxpy.co").ok();
    s
}

#[test]
fn the_text_alone_gives_the_file_back() {
    let s = with_example();
    s.run("wavesmith dis saxpy.co -o again.s").ok();
    s.run("wavesmith as again.s -o again.co").ok();
    assert_eq!(s.read("again.co"), s.read("saxpy.co"));
    assert!(
        s.text("again.s").contains(".amdhsa_kernel saxpy\n")
            && s.text("again.s").contains(".amdgpu_metadata")
    );
}

#[test]
fn bad_input_leaves_an_earlier_output() {
    let s = with_example();
    s.write("out.s", "earlier");
    s.write("short.co", &s.read("saxpy.co")[..700]);
    s.run("wavesmith dis short.co -o out.s")
        .exits(1)
        .says("short.co");
    s.run("wavesmith dis saxpy.co --kernel missing -o out.s")
        .exits(1)
        .says("missing");
    s.run("wavesmith dis saxpy.co --cpu gfx803 -o out.s")
        .exits(1)
        .says("not gfx803");
    s.run("wavesmith dis saxpy.co --raw -o out.s")
        .exits(2)
        .says("--cpu");
    assert_eq!(s.text("out.s"), "earlier");
}

#[test]
fn threads_do_not_change_the_text() {
    let s = Scratch::new();
    let source = r".macro one
        .type f\@,@function
        f\@:
        .rept 999
        s_cbranch_scc0 f\@
        .endr
        s_endpgm
        .endm
        .rept 270
        one
        .endr";
    s.write("big.s", source);
    s.run("wavesmith as --cpu gfx900 big.s -o big.co").ok();
    assert!(
        s.run("wavesmith dis -j1 --verify big.co").ok().stdout
            == s.run("wavesmith dis -j3 big.co").ok().stdout
    );
}

#[test]
fn a_source_line_without_code_is_not_given_to_the_next_function() {
    let s = Scratch::new();
    s.write(
        "a.s",
        ".file 1 \"a.c\"\n.loc 1 3\nf: s_endpgm\n.loc 1 7\n.loc 1 8\n.section .text.g,\"ax\"\ng: s_nop 0\n",
    );
    s.run("wavesmith as --cpu gfx900 a.s -o a.co").ok();
    let text = s.run("wavesmith dis --source a.co").ok().prints("a.c:3");
    assert_eq!(text.stdout.matches("; a.c:").count(), 1);
}

#[test]
fn compiler_output_comes_back_and_can_be_read() {
    if !have(&["clang-22", "ld.lld-22", "llvm-mc-22"]) {
        return;
    }
    let s = Scratch::new();
    s.write("program.c", PROGRAM);
    for gpu in ["gfx700", "gfx90a", "gfx1100", "gfx1201", "gfx1250"] {
        let clang = format!("clang-22 -target amdgcn-amd-amdhsa -mcpu={gpu} -nogpulib");
        s.run(&format!("{clang} -O2 -g -fPIC -c program.c -o program.o"))
            .ok();
        s.run("ld.lld-22 -shared program.o -o program.co").ok();
        for file in ["program.o", "program.co"] {
            let text = s
                .run(&format!("wavesmith dis --verify --source {file}"))
                .ok()
                .prints("program.c:9: total = n;")
                .prints("total@gotpcrel");
            assert!(!text.stdout.contains(";@ pin"), "{gpu} {file}");
            s.run(&format!("wavesmith dis --portable {file} -o portable.s"))
                .ok();
            let target = format!("-triple=amdgcn-amd-amdhsa -mcpu={gpu} -mattr=+real-true16");
            s.run(&format!(
                "llvm-mc-22 {target} -filetype=obj portable.s -o portable.o"
            ))
            .ok();
        }
        let excerpt = s
            .run("wavesmith dis program.co --kernel cl*")
            .ok()
            .prints("\nclear:\n")
            .prints(".amdhsa_kernel clear");
        assert!(!excerpt.stdout.contains("gather"));
    }
}
