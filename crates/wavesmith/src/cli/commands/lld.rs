//! `wavesmith ld.lld` and `wavesmith lld`: that linker's flags, which `wavesmith clang` passes on too.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::cli::{Failure, Result, Status, input, output};
use crate::{BuildId, Input, Linker, Strip};

pub(super) const HELP: &str = "\
Link for AMD GPUs with lld's flags

Usage: wavesmith ld.lld -shared [FLAGS] FILE.o|FILE.a...

Flags:
  -flavor gnu, -m elf64_amdgpu     The only kind of linker and of file
  -o FILE                          a.out unless given
  -L DIR, -l NAME                  Link the archive libNAME.a from one of the folders
  --[no-]whole-archive             Link all members of the archives after this, not only the needed ones
  --no-undefined, -z defs          Refuse undefined symbols; -z undefs leaves them to the loader
  --version-script FILE            Export only what the script says
  --[no-]gc-sections               Drop the sections that nothing exported leads to
  --build-id[=STYLE]               sha1 (the default), md5, uuid, fast, 0xHEX or none
  -S, --strip-debug, -s, --strip-all, -x, --discard-all
  -soname NAME
  -v, --version

Flags that steer link-time optimisation, threads, messages or a host's loader are accepted and have no effect.

Examples:
  wavesmith ld.lld -shared kernel.o -o kernel.co
  wavesmith lld -flavor gnu -shared --gc-sections --build-id kernel.o -o kernel.co
";

pub(super) const DRIVER_HELP: &str = "\
The same as ld.lld, under the name that rustc and IREE call

Usage: wavesmith lld -flavor gnu -shared [FLAGS] FILE.o|FILE.a...

Examples:
  wavesmith lld -flavor gnu -shared a.o -o a.co
";

/// Build systems take the first number for lld's version.
const VERSION: &str = concat!(
    "LLD 22.1.8 (compatible with GNU linkers), as played by wavesmith ",
    env!("CARGO_PKG_VERSION"),
    "\n"
);

/// The long flags that take a value, after `=` or as the next word.
const WITH_VALUE: [&str; 14] = [
    "flavor",
    "output",
    "library",
    "library-path",
    "version-script",
    "soname",
    "plugin",
    "plugin-opt",
    "mllvm",
    "threads",
    "hash-style",
    "error-limit",
    "rpath",
    "unresolved-symbols",
];

/// The flags that change nothing for objects of machine code that a GPU's runtime loads.
const WITHOUT_EFFECT: [&str; 28] = [
    "plugin",
    "plugin-opt",
    "mllvm",
    "threads",
    "hash-style",
    "error-limit",
    "rpath",
    "O",
    "as-needed",
    "no-as-needed",
    "Bstatic",
    "Bdynamic",
    "Bsymbolic",
    "Bsymbolic-functions",
    "start-group",
    "end-group",
    "eh-frame-hdr",
    "no-undefined-version",
    "undefined-version",
    "discard-locals",
    "X",
    "fatal-warnings",
    "no-fatal-warnings",
    "color-diagnostics",
    "no-color-diagnostics",
    "demangle",
    "no-demangle",
    "nostdlib",
];

#[derive(Default)]
pub(super) struct Flags {
    linker: Linker,
    /// Each file or `-l` name, whether it is the latter, and whether all its members are wanted.
    inputs: Vec<(OsString, bool, bool)>,
    folders: Vec<PathBuf>,
    output: Option<PathBuf>,
    is_shared: bool,
    wants_whole_archives: bool,
    answer: Option<&'static str>,
}

/// `arguments` are those after the command's name.
pub fn run(arguments: Vec<OsString>) -> Result {
    let flags = Flags::parse(arguments, true)?;
    if let Some(answer) = flags.answer {
        output::write("-", answer.as_bytes())?;
    }
    match (flags.inputs.is_empty(), flags.is_shared) {
        (true, _) if flags.answer.is_some() => return Ok(Status::Success),
        (true, _) => return Err(Failure::usage("no input files")),
        (_, false) => {
            return Err(Failure::usage(
                "pass -shared: a code object is a shared object",
            ));
        }
        _ => {}
    }
    let path = flags.output.clone().unwrap_or_else(|| "a.out".into());
    output::write(path, &flags.link(Vec::new())?).map(|()| Status::Success)
}

/// `--build-id`'s value. Every style but a number is a hash of the file here, of the size that it has in lld.
fn parse_build_id(style: &str) -> std::result::Result<Option<BuildId>, String> {
    let byte = |pair: &[u8]| {
        u8::from_str_radix(str::from_utf8(pair).ok().filter(|it| it.len() == 2)?, 16).ok()
    };
    let fixed = |digits: &str| digits.as_bytes().chunks(2).map(byte).collect::<Option<_>>();
    Ok(Some(match style {
        "none" => return Ok(None),
        "sha1" | "tree" => BuildId::Hash(20),
        "md5" | "uuid" => BuildId::Hash(16),
        "fast" => BuildId::Hash(8),
        _ => BuildId::Fixed((style.strip_prefix("0x").and_then(fixed)).ok_or(format!(
            "`{style}` is not sha1, md5, uuid, fast, none, or 0x and pairs of digits"
        ))?),
    }))
}

impl Flags {
    pub fn parse(words: Vec<OsString>, allow_undefined: bool) -> Result<Flags> {
        let mut flags = Flags {
            linker: Linker::new()
                .like_llvm(true)
                .allow_undefined(allow_undefined),
            ..Flags::default()
        };
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            let Some(flag) = word
                .to_str()
                .filter(|it| it.len() > 1 && it.starts_with('-'))
            else {
                flags.inputs.push((word, false, flags.wants_whole_archives));
                continue;
            };
            let long = flag.trim_start_matches('-');
            let (name, attached) = long
                .split_once('=')
                .map_or((long, None), |(name, value)| (name, Some(value)));
            if flags.set_switch(name, attached)? {
                continue;
            }
            let (name, attached) = match long.split_at_checked(1) {
                _ if WITH_VALUE.contains(&name) => (name, attached),
                Some((letter, rest)) if "oLlmzO".contains(letter) && !flag.starts_with("--") => {
                    (letter, Some(rest).filter(|rest| !rest.is_empty()))
                }
                _ => return Err(unsupported(flag)),
            };
            let value = attached.map(OsString::from).or_else(|| words.next());
            flags.set_value(
                name,
                value.ok_or_else(|| Failure::usage(format!("{flag} needs a value")))?,
            )?;
        }
        Ok(flags)
    }

    fn change(&mut self, change: impl FnOnce(Linker) -> Linker) {
        self.linker = change(std::mem::take(&mut self.linker));
    }

    /// Returns whether there is such a flag that takes no further word.
    fn set_switch(&mut self, name: &str, attached: Option<&str>) -> Result<bool> {
        match name {
            "shared" | "Bshareable" => self.is_shared = true,
            "no-undefined" => self.change(|it| it.allow_undefined(false)),
            "gc-sections" | "no-gc-sections" => {
                self.change(|it| it.gc_sections(name == "gc-sections"))
            }
            "whole-archive" | "no-whole-archive" => {
                self.wants_whole_archives = name == "whole-archive"
            }
            "strip-debug" | "S" => self.change(|it| it.strip(Strip::Debug)),
            "strip-all" | "s" => self.change(|it| it.strip(Strip::All)),
            "discard-all" | "x" => self.change(|it| it.discard_locals(true)),
            "build-id" => {
                let id = parse_build_id(attached.unwrap_or("sha1")).map_err(Failure::usage)?;
                self.change(|it| it.build_id(id));
            }
            "v" | "V" | "version" => self.answer = Some(VERSION),
            "help" => self.answer = Some(HELP),
            _ if name.starts_with("lto-") => {}
            _ => {
                return Ok(WITHOUT_EFFECT.contains(&name)
                    && !WITH_VALUE.contains(&name)
                    && name != "O");
            }
        }
        Ok(true)
    }

    fn set_value(&mut self, name: &str, value: OsString) -> Result<()> {
        match (name, &*value.to_string_lossy()) {
            ("o" | "output", _) => self.output = Some(value.into()),
            ("L" | "library-path", _) => self.folders.push(value.into()),
            ("l" | "library", _) => self.inputs.push((value, true, self.wants_whole_archives)),
            ("soname", text) => self.change(|it| it.soname(text)),
            ("version-script", _) => {
                let script = input::open(value)?;
                let linker = std::mem::take(&mut self.linker).version_script(&*script);
                self.linker = linker.map_err(|error| error.about(script.name()))?;
            }
            ("z", "defs") | ("unresolved-symbols", "report-all") => {
                self.change(|it| it.allow_undefined(false))
            }
            ("z", "undefs") | ("unresolved-symbols", "ignore-all") => {
                self.change(|it| it.allow_undefined(true))
            }
            ("flavor", "gnu")
            | ("m", "elf64_amdgpu")
            | ("z", "noexecstack" | "now" | "relro" | "text") => {}
            _ if WITHOUT_EFFECT.contains(&name) => {}
            (_, text) => return Err(unsupported(&format!("-{name} {text}"))),
        }
        Ok(())
    }

    fn find_library(&self, name: &Path) -> Result<PathBuf> {
        let name = name.display().to_string();
        let file = name
            .strip_prefix(':')
            .map_or(format!("lib{name}.a"), str::to_owned);
        let mut paths = self.folders.iter().map(|folder| folder.join(&file));
        (paths.find(|path| path.exists()))
            .ok_or_else(|| Failure::new(format!("no folder of -L has {file}")))
    }

    /// Links `inputs`, and then the files among the flags.
    pub fn link(mut self, mut inputs: Vec<Input>) -> Result<Vec<u8>> {
        crate::cli::heap::expect_files(self.inputs.len());
        let mut opener = input::Opener::for_objects();
        for (name, is_library, is_whole) in std::mem::take(&mut self.inputs) {
            let input = match is_library {
                true => opener.open(&self.find_library(name.as_ref())?)?,
                false => opener.open(name.as_ref())?,
            };
            if is_whole {
                self.change(|it| it.whole_archive(input.name()));
            }
            inputs.push(input);
        }
        let objects: Vec<_> = inputs.iter().map(|it| (it.name(), &**it)).collect();
        Ok(self.linker.link(&objects)?)
    }
}

fn unsupported(flag: &str) -> Failure {
    Failure::usage(format!(
        "the linker flag {flag} is not supported; `wavesmith ld.lld --help` lists those that are"
    ))
}
