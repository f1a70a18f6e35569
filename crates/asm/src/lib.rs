//! AMD GPU assembly text to an object image, in one pass over the bytes.
//!
//! Statements append to sections as they are read. What is not known yet (a label further on, a symbol set
//! later) becomes a fixup, and is filled in or turned into a relocation when the text ends.

mod anchors;
mod assembler;
mod assembly;
mod comments;
mod debug;
mod diagnostic;
mod directives;
mod expr;
mod finish;
mod fixups;
mod instruction;
mod layout;
mod listing;
mod machine;
mod macros;
mod memo;
mod name;
mod numbers;
mod options;
mod predefined;
mod report;
mod scan;
mod sections;
mod source;
mod source_map;
mod statement;
mod symbols;

pub use assembly::{Assembly, FarBranch, ToolRequest, ToolRequestKind};
pub use diagnostic::{Diagnostic, Location, Severity};
pub use listing::list_instruction;
pub use options::{
    DebugOptions, Dialect, Limits, Listing, LoadedFile, Loader, NoFiles, Options, Triple,
};
pub use source::Site;
pub use source_map::{InstructionSite, LineRow, SourceMap};

use assembler::{Assembler, Attempt, Reading};

/// Assembles `text`, which messages call `name`. Mistakes come back in [`Assembly::diagnostics`].
///
/// A source is read again if it turns out to name a register counter, or a symbol that is spelt like a register. One
/// that fails is also read again if it gave a reason to: a descriptor that declares wave64 for code that came before
/// it, or an `.altmacro` body that may be written for LLVM 16. The reading with the fewest errors counts.
pub fn assemble<'a>(
    name: &str,
    text: &'a [u8],
    options: &Options,
    loader: &mut dyn Loader,
) -> Assembly<'a> {
    let errors = |a: &Assembly| a.diagnostics.iter().filter(|d| d.is_error()).count();
    let mut read = |attempt: &Attempt| {
        let mut once =
            |attempt: &Attempt| Assembler::new(options, attempt, loader).assemble(name, text);
        match once(attempt) {
            reading if reading.lacked_counts || !reading.later_symbols.is_empty() => {
                once(&Attempt {
                    // A line that had an error may have hidden the use of a counter.
                    counts_registers: true,
                    later_symbols: reading.later_symbols,
                    ..attempt.clone()
                })
            }
            reading => reading,
        }
    };
    let Reading {
        assembly: mut best,
        others,
        ..
    } = read(&Attempt::default());
    for attempt in &others {
        if errors(&best) > 0 {
            let mut other = read(attempt).assembly;
            if errors(&other) < errors(&best) {
                if attempt.parameters_need_backslash {
                    other.diagnostics.extend(older_reading_warning(&best));
                }
                best = other;
            }
        }
    }
    best
}

/// The first error of `newer` may also be a true mistake, which the other reading hides.
fn older_reading_warning(newer: &Assembly) -> Option<Diagnostic> {
    let error = newer.diagnostics.iter().find(|it| it.is_error())?;
    Some(Diagnostic {
        severity: Severity::Warning,
        message: format!(
            "`.altmacro` bodies are read as LLVM 16 read them, where a parameter needs its backslash, since otherwise: {}",
            error.message
        ),
        help: Some(
            "give the parameter a name that the body does not use for anything else".to_owned(),
        ),
        ..error.clone()
    })
}
