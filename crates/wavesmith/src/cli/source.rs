//! What the commands that read assembly source share: `-I`, `-D`, the limits, and the assembler's messages.

use std::io::Write;
use std::path::{Path, PathBuf};

use wavesmith_asm::{Assembly, Diagnostic, Limits, LoadedFile, Loader, Location, Options};

use super::{Excerpt, Failure, Input, Level, Message, Output, Result, TargetArgs, output};
use crate::loader::Folders;

/// A source for another GPU has an error on most lines, and the first ones say it all.
const MOST_MESSAGES: usize = 100;

// (A doc comment here would become the description of each command that includes these.)
#[derive(clap::Args, Clone, Debug, Default)]
pub struct SourceArgs {
    /// Look in this folder for the files of .include and .incbin
    #[arg(short = 'I', value_name = "DIR")]
    pub include: Vec<PathBuf>,

    /// Set a symbol before the first line; the value is 1 unless given
    #[arg(short = 'D', long = "defsym", value_name = "NAME[=VALUE]", value_parser = parse_define)]
    pub defines: Vec<(String, i64)>,

    /// How deep macros, includes, expressions and metadata may nest [default: 256]
    #[arg(long, value_name = "N", value_parser = parse_nesting, hide_short_help = true)]
    pub max_nesting: Option<usize>,

    /// How many statements macros and repeats may expand to [default: 20000000]
    #[arg(long, value_name = "N", value_parser = parse_amount, hide_short_help = true)]
    pub max_statements: Option<u64>,

    /// How large a section may be, in bytes or with K, M or G [default: 1G]
    #[arg(long, value_name = "SIZE", value_parser = parse_amount, hide_short_help = true)]
    pub max_section_size: Option<u64>,
}

/// Finds included files, and protects them like any other input.
struct Includes<'a>(Folders<'a>);

impl Loader for Includes<'_> {
    fn load(&mut self, name: &str, from: &str) -> std::result::Result<LoadedFile, String> {
        let loaded = self.0.load(name, from);
        loaded.inspect(|file| output::protect(Path::new(&file.name)))
    }
}

impl SourceArgs {
    pub fn loader(&self) -> impl Loader {
        Includes(Folders(&self.include))
    }

    /// The assembler's options as far as these flags say them, without a target.
    pub fn untargeted_options(&self) -> Options {
        let usual = Limits::default();
        let limits = Limits {
            nesting: self.max_nesting.unwrap_or(usual.nesting),
            statements: self.max_statements.unwrap_or(usual.statements),
            section_size: self.max_section_size.unwrap_or(usual.section_size),
        };
        Options {
            defines: self.defines.clone(),
            limits,
            ..Options::default()
        }
    }

    pub fn options(&self, target: &TargetArgs) -> Result<Options> {
        let features = target.features.clone().unwrap_or_default();
        Ok(Options {
            target: target.target()?,
            features,
            ..self.untargeted_options()
        })
    }

    /// Assembles and prints nothing. Deeper nesting than usual gets a thread with a stack to match.
    pub fn run<'a>(&self, name: &str, text: &'a [u8], options: &Options) -> Assembly<'a> {
        let assemble = || wavesmith_asm::assemble(name, text, options, &mut self.loader());
        if options.limits.nesting <= Limits::default().nesting {
            return assemble();
        }
        std::thread::scope(|scope| {
            match std::thread::Builder::new()
                .stack_size(options.limits.stack_size())
                .spawn_scoped(scope, assemble)
            {
                Ok(thread) => thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                Err(error) => {
                    let mut failed = Assembly::default();
                    failed.diagnostics.push(Diagnostic::error(format!(
                        "no stack for this much nesting: {error}"
                    )));
                    failed
                }
            }
        })
    }

    /// Assembles and prints the errors and warnings. The result has no errors.
    pub fn assemble<'a>(
        &self,
        input: &'a Input,
        target: &TargetArgs,
        source_map: bool,
    ) -> Result<Assembly<'a>> {
        let assembly = self.run(
            input.name(),
            input,
            &Options {
                source_map,
                ..self.options(target)?
            },
        );
        print_messages(assembly.diagnostics.iter().map(message))?;
        Ok(assembly)
    }

    /// Takes `--max-nesting` or another limit for a command that reads its own flags; false for any other flag.
    pub fn set_limit(&mut self, flag: &str, value: &str) -> Result<bool> {
        let refuse = |reason| Failure::usage(format_args!("--{flag}: {reason}"));
        match flag {
            "max-nesting" => self.max_nesting = Some(parse_nesting(value).map_err(refuse)?),
            "max-statements" => self.max_statements = Some(parse_amount(value).map_err(refuse)?),
            "max-section-size" => {
                self.max_section_size = Some(parse_amount(value).map_err(refuse)?)
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

/// An integer in any base that source takes.
pub fn parse_integer(text: &str) -> Option<i64> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let (radix, unprefixed) = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &digits[2..]),
        [b'0', b'b' | b'B', ..] => (2, &digits[2..]),
        [b'0', ..] => (8, digits),
        _ => (10, digits),
    };
    let number = u64::from_str_radix(unprefixed, radix).ok()? as i64;
    Some(if digits.len() < text.len() {
        number.wrapping_neg()
    } else {
        number
    })
}

/// `NAME=VALUE`, or `NAME` for the value 1.
pub fn parse_define(text: &str) -> std::result::Result<(String, i64), String> {
    let (name, value) = text.split_once('=').unwrap_or((text, "1"));
    match parse_integer(value) {
        _ if name.is_empty() => Err(format!("`{text}` has no name before its `=`")),
        Some(number) => Ok((name.to_owned(), number)),
        None => Err(format!("the value `{value}` of `{name}` is not an integer")),
    }
}

fn parse_amount(text: &str) -> std::result::Result<u64, String> {
    let unit = "KMG".find(text.chars().last().unwrap_or('0').to_ascii_uppercase());
    let (digits, shift) = unit.map_or((text, 0), |unit| (&text[..text.len() - 1], 10 * (unit + 1)));
    let amount = digits
        .parse::<u64>()
        .ok()
        .and_then(|number| number.checked_mul(1 << shift));
    amount
        .filter(|&amount| amount <= 1 << 56)
        .ok_or_else(|| format!("`{text}` is not a count such as 50000000 or 4G"))
}

fn parse_nesting(text: &str) -> std::result::Result<usize, String> {
    const MOST: usize = 1_000_000;
    text.parse()
        .ok()
        .filter(|depth| (1..=MOST).contains(depth))
        .ok_or_else(|| format!("`{text}` is not from 1 to {MOST}"))
}

pub fn excerpt(location: &Location) -> Excerpt {
    let Location {
        file,
        line,
        text,
        span,
    } = location.clone();
    Excerpt {
        file,
        line,
        text,
        span,
        label: String::new(),
    }
}

pub fn message(diagnostic: &Diagnostic) -> Message {
    let level = if diagnostic.is_error() {
        Level::Error
    } else {
        Level::Warning
    };
    Message {
        place: diagnostic.location.as_ref().map(excerpt),
        related: diagnostic
            .related
            .iter()
            .map(|(role, location)| (role.clone(), excerpt(location)))
            .collect(),
        notes: diagnostic.notes.clone(),
        help: diagnostic.help.iter().cloned().collect(),
        ..Message::new(level, &diagnostic.message)
    }
}

/// Prints messages for people, and fails if one of them is an error.
pub fn print_messages(messages: impl Iterator<Item = Message>) -> Result<()> {
    let (mut errors, mut others) = (0, 0);
    for message in messages {
        let count = if message.level == Level::Error {
            &mut errors
        } else {
            &mut others
        };
        *count += 1;
        if *count <= MOST_MESSAGES {
            message.print();
        }
    }
    if errors.max(others) > MOST_MESSAGES {
        Message::note(format_args!(
            "only the first {MOST_MESSAGES} of each kind of message are shown"
        ))
        .print();
    }
    if errors == 0 {
        Ok(())
    } else {
        Err(Failure::Reported)
    }
}

/// Prints diagnostics in LLVM's shape, and fails if one of them is an error.
pub fn print_like_llvm(tool: &str, diagnostics: &[Diagnostic]) -> Result<()> {
    diagnostics
        .iter()
        .for_each(|diagnostic| message(diagnostic).print_like_llvm(tool));
    if diagnostics.iter().any(Diagnostic::is_error) {
        Err(Failure::Reported)
    } else {
        Ok(())
    }
}

/// Shows what `.print` directives printed: on standard error if standard output is taken.
pub fn show_printed(text: &[u8], stdout_is_taken: bool) -> Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    if stdout_is_taken {
        return Ok(std::io::stderr().write_all(text)?);
    }
    let mut out = Output::stdout()?;
    out.outlive_reader();
    out.write_all(text)?;
    out.finish()
}

/// The working folder, which `-g` records.
pub fn working_folder() -> String {
    std::env::current_dir()
        .map(|folder| folder.display().to_string())
        .unwrap_or_default()
}

/// A rule for make or ninja that says which files `output` was made from.
pub fn dependency_rule(output: &str, inputs: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let escaped = |path: &str| {
        path.replace('$', "$$")
            .replace('#', "\\#")
            .replace(' ', "\\ ")
    };
    let inputs: String = inputs
        .into_iter()
        .map(|path| format!(" {}", escaped(path.as_ref())))
        .collect();
    format!("{}:{inputs}\n", escaped(output))
}
