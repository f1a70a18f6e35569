//! Runs the commands that the README and the manual show.
//!
//! In a `console` block, a line that starts with `$ ` is a command; it goes on after a final backslash and
//! through a here-document. The lines below it must appear in its output in that order, where `...` stands
//! for any text. A command may fail only if output is shown for it. A page's commands share one shell, in a
//! copy of `examples/`. A page that runs `pip` is left out unless `WAVESMITH_DOWNLOAD=1`.
#![cfg(unix)]

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::support::{Run, Scratch, WAVESMITH, have, repository, say_skipped};

/// Ends each command's output, with its exit status behind it.
const MARK: &str = "\u{1}exit ";

struct Shown {
    command: String,
    output: Vec<String>,
}

fn shown_commands(page: &str) -> Vec<Shown> {
    let mut shown: Vec<Shown> = Vec::new();
    let mut lines = page.lines();
    while lines.any(|line| line == "```console") {
        let mut block = lines.by_ref().take_while(|&line| line != "```");
        while let Some(line) = block.next() {
            let Some(first) = line.strip_prefix("$ ") else {
                shown
                    .last_mut()
                    .expect("a console block starts with `$ `")
                    .output
                    .push(line.to_owned());
                continue;
            };
            let end = first
                .split_once("<<")
                .and_then(|(_, rest)| rest.split_whitespace().next());
            let end = end.map(|word| word.trim_matches(['\'', '"']));
            let mut command = vec![first];
            while command
                .last()
                .is_some_and(|&last| last.ends_with('\\') || end.is_some_and(|end| last != end))
            {
                command.push(block.next().expect("a command is unfinished"));
            }
            shown.push(Shown {
                command: command.join("\n"),
                output: Vec::new(),
            });
        }
    }
    shown
}

/// The first piece of `shown` that `output` lacks. Blanks count only as separators.
fn first_missing(shown: &[String], output: &str) -> Option<String> {
    let squeeze = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let output = squeeze(output);
    let mut rest = output.as_str();
    for piece in shown.iter().flat_map(|line| line.split("...")).map(squeeze) {
        match rest.split_once(&piece) {
            Some((_, after)) => rest = after,
            None => return Some(piece),
        }
    }
    None
}

/// The programs beyond a base system that these commands name.
fn tools(shown: &[Shown]) -> Vec<&str> {
    let words = shown.iter().flat_map(|one| one.command.split_whitespace());
    let versioned = |word: &str| {
        let from_llvm = ["llvm-", "clang-", "ld.lld-", "llc-", "opt-"]
            .iter()
            .any(|start| word.starts_with(start));
        from_llvm
            && word
                .rsplit('-')
                .next()
                .is_some_and(|end| end.parse::<u8>().is_ok())
    };
    words
        .filter(|word| versioned(word) || ["cmake", "ninja", "make", "python3"].contains(word))
        .collect()
}

fn may_run(shown: &[Shown]) -> bool {
    let downloads = shown.iter().any(|one| one.command.starts_with("pip "));
    if downloads && env::var_os("WAVESMITH_DOWNLOAD").is_none_or(|value| value != "1") {
        say_skipped("a page installs packages, and WAVESMITH_DOWNLOAD is not 1");
        return false;
    }
    have(&tools(shown))
}

/// What is wrong with a page, if anything.
fn faults(page: &str) -> Vec<String> {
    let shown = shown_commands(page);
    if shown.is_empty() || !may_run(&shown) {
        return Vec::new();
    }
    let s = Scratch::new();
    Run::of(s.command("cp -R").arg(repository("examples")).arg("."), b"").ok();
    let mut script = String::from("exec 2>&1\nset -o pipefail\n");
    for one in &shown {
        writeln!(script, "{}\necho \"{MARK}$?\"", one.command).unwrap();
    }
    let path = env::var_os("PATH").unwrap_or_default();
    let ours = Path::new(WAVESMITH).parent().map(Path::to_owned);
    let path = env::join_paths(ours.into_iter().chain(env::split_paths(&path))).unwrap();
    let run = Run::of(s.command("bash -c").arg(script).env("PATH", path), b"");

    let mut rest = run.stdout.as_str();
    let mut faults = Vec::new();
    for Shown {
        command,
        output: wanted,
    } in &shown
    {
        let (output, after) = rest.split_once(MARK).unwrap_or((rest, "unknown\n"));
        let status;
        (status, rest) = after.split_once('\n').unwrap();
        if let Some(piece) = first_missing(wanted, output) {
            faults.push(format!(
                "$ {command}\ndid not print {piece:?}, but:\n{output:.3000}"
            ));
        } else if status != "0" && wanted.is_empty() {
            faults.push(format!(
                "$ {command}\nfailed with status {status}:\n{output:.3000}"
            ));
        }
    }
    faults
}

fn pages() -> Vec<PathBuf> {
    let manual = fs::read_dir(repository("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut pages: Vec<_> = manual
        .filter(|path| path.extension().is_some_and(|end| end == "md"))
        .collect();
    pages.sort();
    pages.push(repository("README.md"));
    pages
}

#[test]
fn the_commands_shown_do_what_is_shown() {
    let mut report = String::new();
    for path in pages() {
        for fault in faults(&fs::read_to_string(&path).unwrap()) {
            writeln!(report, "{}: {fault}", path.file_name().unwrap().display()).unwrap();
        }
    }
    assert!(report.is_empty(), "{report}");
}

#[test]
fn a_wrong_page_is_noticed() {
    let page = |body: &str| faults(&format!("```console\n{body}\n```\n")).len();
    assert_eq!(
        page("$ cat > f <<'END'\n$ a b c\nEND\n$ cat \\\n f\n... a ... c"),
        0
    );
    assert_eq!(page("$ echo a b\nb\na"), 1);
    assert_eq!(page("$ false | cat\n$ wavesmith dis missing"), 2);
}

#[test]
fn links_lead_somewhere_and_the_readme_lists_every_page() {
    let readme = fs::read_to_string(repository("README.md")).unwrap();
    for path in pages() {
        let name = path.file_name().unwrap().to_str().unwrap();
        assert!(
            name == "README.md" || readme.contains(&format!("(docs/{name})")),
            "the README lacks {name}"
        );
        let text = fs::read_to_string(&path).unwrap();
        let prose = text.split('`').step_by(2).collect::<String>();
        for link in prose
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split([')', '#']).next())
        {
            let outside = link.is_empty() || link.contains("://");
            assert!(
                outside || path.with_file_name(link).exists(),
                "{name} links to {link}"
            );
        }
    }
}
