//! Tests of what all commands share: dispatch, help, streams, and output that is whole or absent.
#![cfg(unix)]

use std::fs;
use std::io::Read;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use crate::support::{Run, Scratch, WAVESMITH, have};

fn with_kernel() -> Scratch {
    let s = Scratch::new();
    s.copy("examples/saxpy.s");
    s.run("wavesmith as saxpy.s -o saxpy.co").ok();
    s
}

/// Also has `long.co`, whose listing is far more than a pipe holds.
fn with_long_kernel() -> Scratch {
    let s = with_kernel();
    s.write(
        "long.s",
        s.text("saxpy.s")
            .replace("s_endpgm", ".fill 200000, 4, 0xbf800000\ns_endpgm"),
    );
    s.run("wavesmith as long.s -o long.co").ok();
    s
}

/// Runs a line of shell, in which `$W` is wavesmith.
fn shell(s: &Scratch, line: &str) -> Run {
    Run::of(s.command("sh -c").arg(line).env("W", WAVESMITH), b"")
}

fn names(s: &Scratch) -> Vec<String> {
    let entries = fs::read_dir(s.path(".")).unwrap();
    let mut names: Vec<_> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

fn commands(s: &Scratch) -> Vec<String> {
    let help = s.run("wavesmith --help").ok().stdout;
    let rows = help.lines().skip_while(|&line| line != "Commands:").skip(1);
    let names = rows.map_while(|row| row.split_whitespace().next());
    names
        .filter(|&name| name != "help")
        .map(str::to_owned)
        .collect()
}

#[test]
fn every_command_has_help_with_an_example_and_is_in_the_manual_page() {
    let s = Scratch::new();
    let page = s.run("wavesmith man").ok().stdout.replace("\\-", "-");
    let completions = s
        .run("wavesmith completions bash")
        .ok()
        .prints("gfx942")
        .stdout;
    assert!(commands(&s).len() > 10);
    for command in commands(&s) {
        let help = s.run(&format!("wavesmith {command} --help")).ok();
        if !["llvm-mc", "llvm-objdump", "clang"].contains(&&*command) {
            help.prints("Examples:\n");
        }
        assert!(
            page.contains(&format!(".SS \"wavesmith {command}")),
            "{command}"
        );
        assert!(
            completions.contains(&format!("wavesmith,{command})")),
            "{command}"
        );
    }
    s.run("wavesmith --version")
        .ok()
        .prints(env!("CARGO_PKG_VERSION"));
}

#[test]
fn exit_statuses_tell_usage_from_input() {
    let s = Scratch::new();
    s.run("wavesmith").exits(2);
    s.run("wavesmith dys").exits(2).says("'dis'");
    s.run("wavesmith dis --no-such-flag").exits(2);
    s.run("wavesmith dis missing.co")
        .exits(1)
        .says("error: cannot read missing.co: No such file");
    s.run("wavesmith dis .").exits(1).says("directory");
    s.run("wavesmith check missing.co").exits(2);
    s.run("wavesmith diff missing.co missing.co").exits(2);
}

#[test]
fn a_link_named_after_a_tool_is_that_tool() {
    let s = Scratch::new();
    for name in ["llvm-mc", "llvm-mc-22"] {
        symlink(WAVESMITH, s.path(name)).unwrap();
        let line = format!("./{name} -triple=amdgcn -mcpu=gfx942 -show-encoding");
        s.run_with_input(&line, "s_endpgm\n")
            .ok()
            .prints("[0x00,0x00,0x81,0xbf]");
    }
}

#[test]
fn streams_and_devices_are_written_in_place() {
    let s = with_kernel();
    for output in ["-", "/dev/stdout", "/dev/fd/1"] {
        let run = s
            .run_with_input(&format!("wavesmith as - -o {output}"), s.read("saxpy.s"))
            .ok();
        assert!(run.stdout_bytes == s.read("saxpy.co"), "{output}");
    }
    shell(
        &s,
        "echo first > log && $W dis saxpy.co -o /dev/stdout >> log",
    )
    .ok();
    assert!(s.text("log").starts_with("first\n") && s.text("log").contains("s_endpgm"));
    shell(
        &s,
        "mkfifo pipe && { $W as saxpy.s -o pipe & cat pipe > got; wait; } && test -p pipe",
    )
    .ok();
    assert!(s.read("got") == s.read("saxpy.co"));
}

#[test]
fn a_replaced_file_keeps_its_link_and_its_permissions() {
    let s = with_kernel();
    s.write("real.co", "earlier");
    fs::set_permissions(s.path("real.co"), fs::Permissions::from_mode(0o750)).unwrap();
    symlink("real.co", s.path("link.co")).unwrap();
    s.run("wavesmith as saxpy.s -o link.co").ok();
    assert!(s.path("link.co").is_symlink() && s.read("real.co") == s.read("saxpy.co"));
    assert_eq!(
        fs::metadata(s.path("real.co"))
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o750
    );
}

#[test]
fn output_onto_the_input_loses_nothing() {
    let s = with_long_kernel();
    s.write("file", s.read("long.co"));
    s.run("wavesmith dis file -o file").ok();
    // A code object cannot give a source's comments and macros back, so here the answer is no.
    s.run("wavesmith as file -o file")
        .exits(1)
        .says("the source itself");
    s.run("wavesmith as file -o again.co").ok();
    assert!(s.read("again.co") == s.read("long.co"));
}

#[test]
fn a_failed_write_leaves_the_earlier_file_and_nothing_else() {
    let s = with_long_kernel();
    s.write("out", "earlier");
    let before = names(&s);
    // A limit on the size of files stands in for a full disk.
    for command in [
        "dis long.co -o out",
        "as long.s -o out",
        "extract long.co -o folder",
    ] {
        shell(&s, &format!("trap '' XFSZ; ulimit -f 64; $W {command}"))
            .exits(1)
            .says("cannot write")
            .says("too large");
        assert_eq!(
            (names(&s), s.text("out")),
            (before.clone(), "earlier".to_owned())
        );
    }
    s.run("wavesmith as saxpy.s -o no/such/folder")
        .exits(1)
        .says("cannot write no/such/folder");
    s.run("wavesmith extract saxpy.co -o out/folder")
        .exits(1)
        .says("cannot write out/folder");
    if cfg!(target_os = "linux") {
        s.run("wavesmith dis saxpy.co -o /dev/full")
            .exits(1)
            .says("No space left");
    }
}

#[test]
fn a_process_that_dies_while_writing_leaves_nothing() {
    let s = with_long_kernel();
    s.write("out", "earlier");
    let before = names(&s);
    // Here the limit's signal is not ignored, so it ends the process in the middle of a write.
    let run = shell(&s, "ulimit -c 0; ulimit -f 64; exec $W dis long.co -o out");
    assert_eq!(run.status, None);
    assert_eq!(s.text("out"), "earlier");
    if cfg!(target_os = "linux") {
        assert_eq!(names(&s), before);
    }
}

#[test]
fn an_interrupted_extraction_is_removed() {
    let s = with_kernel();
    s.write("many.bin", s.read("saxpy.co").repeat(10_000));
    let before = names(&s);
    let mut child = s
        .command("wavesmith extract many.bin -o parts")
        .spawn()
        .unwrap();
    let has_begun = |name: &String| s.path(name).join("new/0.0-gfx942.co").exists();
    while !names(&s).iter().any(has_begun) && child.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    shell(&s, &format!("kill -TERM {}", child.id()));
    let status = child.wait().unwrap();
    // On a loaded machine the extraction can win the race, and then it must be complete.
    if s.path("parts").exists() {
        assert_eq!(fs::read_dir(s.path("parts")).unwrap().count(), 10_002);
    } else {
        assert_eq!((status.signal(), names(&s)), (Some(15), before));
    }
}

#[test]
fn a_closed_pipe_is_a_quiet_end() {
    let s = with_long_kernel();
    for command in ["dis", "llvm-objdump -d"] {
        let mut command = s.command(&format!("wavesmith {command} long.co"));
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let done = child.wait_with_output().unwrap();
        assert_eq!(
            (done.status.code(), &*String::from_utf8_lossy(&done.stderr)),
            (Some(0), "")
        );
    }
}

#[test]
fn colour_appears_only_on_a_terminal() {
    if !have(&["script"]) {
        return;
    }
    let s = with_kernel();
    s.write("bad.s", "v_oops\n");
    for command in ["dis saxpy.co", "as --cpu gfx942 bad.s -o bad.co"] {
        let coloured = |line: &str| {
            let run = shell(
                &s,
                &format!("unset NO_COLOR CLICOLOR; export TERM=xterm; {line}"),
            );
            (run.stdout + &run.stderr).contains("\x1b[")
        };
        assert!(
            coloured(&format!("script -qc '$W {command}' /dev/null")),
            "{command}"
        );
        assert!(
            !coloured(&format!("NO_COLOR=1 script -qc '$W {command}' /dev/null")),
            "{command}"
        );
        assert!(!coloured(&format!("$W {command}")), "{command}");
    }
}
