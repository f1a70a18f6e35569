//! The text of `llvm-objdump`: tables of a code object, and its listing.

mod disassembly;
mod labels;
mod lines;
mod memo;
mod relocations;
mod tables;

use std::collections::BTreeSet;
use std::fmt;
use std::io::{self, Write};

use wavesmith_object::{ElfFile, ElfSection, ElfSymbol};
use wavesmith_target::Target;

/// What to show. Each field is one of llvm-objdump's flags.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// `-d`
    pub disassemble: bool,
    /// `-D`
    pub disassemble_all: bool,
    /// `-z`
    pub disassemble_zeroes: bool,
    /// `--disassemble-symbols`
    pub only_symbols: BTreeSet<String>,
    /// `-j`
    pub only_sections: BTreeSet<String>,
    /// `-r`
    pub relocations: bool,
    /// `-l`
    pub line_numbers: bool,
    /// `-S`, with the function that reads a source file. Each file is asked for once.
    pub source: Option<ReadSource>,
    /// `-t`
    pub symbol_table: bool,
    /// `-h`
    pub section_headers: bool,
    /// `-s`
    pub contents: bool,
    /// `-C`
    pub demangle: bool,
    /// `--no-leading-addr`
    pub hide_addresses: bool,
    /// `--symbolize-operands`
    pub label_branch_targets: bool,
}

/// Gives the contents of the file at a path, if it can.
pub type ReadSource = fn(&str) -> Option<Vec<u8>>;

/// Which of the sections and symbols that the options name were there.
#[derive(Debug, Default)]
pub struct Seen {
    pub sections: BTreeSet<String>,
    pub symbols: BTreeSet<String>,
}

#[derive(Debug)]
pub enum Error {
    Input(wavesmith_object::Error),
    /// There is code to list, but the file does not say for which GPU.
    NoTarget,
    Output(io::Error),
}

type Result<T = ()> = std::result::Result<T, Error>;

/// Text is gathered until there is this much, which fits the processor's cache and makes few system calls.
const CHUNK: usize = 128 << 10;

struct Dump<'a> {
    file: &'a ElfFile<'a>,
    symbols: &'a [ElfSymbol<'a>],
    options: &'a Options,
    seen: &'a mut Seen,
    text: Vec<u8>,
    out: &'a mut dyn Write,
}

/// Writes what llvm-objdump writes for one code object, called `name` in the heading.
pub fn dump(
    name: &str,
    bytes: &[u8],
    target: Option<Target>,
    options: &Options,
    seen: &mut Seen,
    out: &mut dyn Write,
) -> Result {
    let file = ElfFile::parse(bytes)?;
    let symbols = file.symbols()?;
    let named = file
        .sections
        .iter()
        .filter(|section| options.only_sections.contains(&*section.name));
    seen.sections
        .extend(named.map(|section| section.name.to_string()));
    let mut dump = Dump {
        file: &file,
        symbols: &symbols,
        options,
        seen,
        text: Vec::with_capacity(CHUNK + 4096),
        out,
    };
    let outcome = dump.all(name, target);
    dump.flush()?;
    outcome
}

impl Options {
    fn lists_code(&self) -> bool {
        self.disassemble
            || self.disassemble_all
            || self.shows_lines()
            || !self.only_symbols.is_empty()
    }

    fn shows_lines(&self) -> bool {
        self.line_numbers || self.source.is_some()
    }

    /// Whether any flag asks for output.
    pub fn shows_anything(&self) -> bool {
        self.lists_code()
            || self.relocations
            || self.symbol_table
            || self.section_headers
            || self.contents
    }

    fn selects(&self, section: &ElfSection) -> bool {
        self.only_sections.is_empty() || self.only_sections.contains(&*section.name)
    }

    fn shown<'n>(&self, name: &'n str) -> std::borrow::Cow<'n, str> {
        match self.demangle {
            true => crate::demangle(name),
            false => name.into(),
        }
    }
}

impl Dump<'_> {
    fn all(&mut self, name: &str, target: Option<Target>) -> Result {
        let options = self.options;
        writeln!(self.text, "\n{name}:\tfile format elf64-amdgpu")?;
        if options.section_headers {
            self.section_headers()?;
        }
        if options.symbol_table {
            self.symbol_table()?;
        }
        if options.relocations && !options.lists_code() {
            self.relocation_tables()?;
        }
        if options.contents {
            self.contents()?;
        }
        if options.lists_code() {
            self.disassemble(target.ok_or(Error::NoTarget)?)?;
        }
        Ok(())
    }

    #[inline]
    fn flush_if_full(&mut self) -> Result {
        if self.text.len() >= CHUNK {
            self.flush()
        } else {
            Ok(())
        }
    }

    fn flush(&mut self) -> Result {
        let written = self.out.write_all(&self.text);
        self.text.clear();
        Ok(written?)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Error {
        Error::Output(error)
    }
}

impl From<wavesmith_object::Error> for Error {
    fn from(error: wavesmith_object::Error) -> Error {
        Error::Input(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Input(error) => error.fmt(f),
            Error::NoTarget => {
                f.write_str("the file does not name a known GPU; give one with --mcpu")
            }
            Error::Output(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Error::Output(error) => Some(error),
            Error::Input(_) | Error::NoTarget => None,
        }
    }
}
