//! What all commands share, where a shell cannot test it: help, signals, closed pipes and terminals.
#![cfg(unix)]

use std::fs;
use std::io::Read;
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
        help.prints("Examples:\n");
        s.run(&format!("wavesmith help {command}"))
            .ok()
            .prints("Examples:\n");
        assert!(
            page.contains(&format!(".SS \"wavesmith {command}")),
            "{command}"
        );
        assert!(
            completions.contains(&format!("wavesmith,{command})")),
            "{command}"
        );
    }
    for words in ["-show-encoding", "One of bash", "Keys for"] {
        assert!(page.contains(words), "{words}");
    }
    s.run("wavesmith --version")
        .ok()
        .prints(env!("CARGO_PKG_VERSION"));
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
    let has_begun = |name: &String| s.path(name).join("0.0-gfx942.co").exists();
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
fn a_signal_between_two_outputs_ends_the_command() {
    let s = with_kernel();
    let mut command = s.command("wavesmith as -j1 saxpy.s - -o out/");
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    while !s.path("out/saxpy.co").exists() && child.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    shell(&s, &format!("kill -TERM {}", child.id()));
    assert_eq!(child.wait().unwrap().signal(), Some(15));
    assert_eq!(fs::read_dir(s.path("out")).unwrap().count(), 1);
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
fn a_closed_pipe_costs_no_file_and_no_verdict() {
    let s = with_kernel();
    s.write(
        "faulty.s",
        s.text("saxpy.s").replace("vmcnt(0)", "vmcnt(1)"),
    );
    s.write(
        "k.ll",
        "define amdgpu_kernel void @k() \"enqueued-block\" { ret void }\n",
    );
    s.write("loud.s", s.text("saxpy.s") + ".print \"hello\"\n");
    for (command, status, file) in [
        ("check faulty.s", 1, None),
        ("diff saxpy.s faulty.s", 1, None),
        ("lower-enqueued-blocks k.ll --metadata k.s", 0, Some("k.s")),
        ("clang -target amdgcn-amd-amdhsa loud.s", 0, Some("a.out")),
    ] {
        let (_, writer) = std::io::pipe().unwrap();
        let mut run = s.command(&format!("wavesmith {command}"));
        let done = run.stdout(writer).output().unwrap();
        assert_eq!(
            (done.status.code(), &*done.stderr),
            (Some(status), &b""[..]),
            "{command}"
        );
        assert!(file.is_none_or(|file| s.path(file).exists()), "{command}");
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
