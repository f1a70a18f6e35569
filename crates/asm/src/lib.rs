//! AMD GPU assembly text to an object image, in one pass over the bytes.
//!
//! Statements append to sections as they are read. What is not known yet (a label further on, a symbol set
//! later) becomes a fixup, and is filled in or turned into a relocation when the text ends.
//!
//! Each layer knows only those before it:
//!
//! 1. `source::Input` holds the texts being read and the messages about them; `Scope` holds what names mean.
//! 2. `Unit` is those two and the object under construction. Data, section and symbol directives are its methods.
//! 3. `Macros`, `Conditionals`, `Instructions`, `Kernels`, `Declarations` and `Frames` each own their statements' state.
//! 4. `Assembler` hands each statement to its part, and `finish` turns the parts into an [`Assembly`].

mod assembler;
mod assembly;
mod comments;
mod data_lines;
mod debug;
mod declaration;
mod diagnostic;
mod directives;
mod expand;
mod expr;
mod finish;
mod instruction;
mod listing;
mod machine;
mod macros;
mod numbers;
mod options;
mod scan;
mod scope;
mod sections;
mod source;
mod source_map;
mod statement;
mod symbols;
mod unit;

pub use assembly::{Assembly, FarBranch, ToolRequest, ToolRequestKind};
pub use diagnostic::{Diagnostic, Location, Severity};
pub use expand::expand;
pub use listing::list_instruction;
pub use options::{DebugOptions, Dialect, Limits, Listing, LoadedFile, Loader, NoFiles, Options};
pub use source::Site;
pub use source_map::{InstructionSite, LineRow, SourceMap};
pub use wavesmith_target::Triple;

use assembler::{Assembler, Hindsight};
use scope::Scope;
use source::Sources;
use source::input::Input;
use unit::Unit;

/// Assembles `text`, which messages call `name`. Mistakes come back in [`Assembly::diagnostics`].
///
/// A source is read a second time if later lines change what earlier ones mean: when it turns out to define a symbol that
/// is spelt like a register, or to declare wave64 only in its descriptors.
pub fn assemble<'a>(
    name: &str,
    text: &'a [u8],
    options: &Options,
    loader: &mut dyn Loader,
) -> Assembly<'a> {
    let mut read = |known: &Hindsight| {
        let mut sources = Sources::default();
        let Some(main) = sources.add(name.to_owned(), text.into()) else {
            let message = format!("{name} is larger than 4 GiB, the most that a source can be");
            let mut refusal = Assembly::default();
            refusal.diagnostics.push(Diagnostic::error(message));
            return (refusal, None);
        };
        let input = Input::new(sources, options, loader);
        let mut assembler =
            Assembler::new(Unit::new(input, Scope::new(options, known, main.text())));
        assembler.read();
        let lessons = assembler.unit.scope.lessons();
        (assembler.finish(), lessons)
    };
    match read(&Hindsight::default()) {
        (assembly, None) => assembly,
        (assembly, Some(known)) => {
            drop(assembly);
            read(&known).0
        }
    }
}
