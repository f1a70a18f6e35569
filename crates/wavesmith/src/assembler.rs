//! Source to code objects, and objects to one.

use std::path::PathBuf;

use wavesmith_asm::{Assembly, Limits, Options};
use wavesmith_object::{FileKind, Image, LinkInput, LinkOptions};

use crate::loader::Folders;
use crate::{Diagnostic, Error, Result, checker, target_named};

/// What [`Assembler::assemble`] makes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// A loadable code object or, for disassembled text, the kind of file that it came from.
    #[default]
    Auto,
    /// A relocatable object, for [`link`].
    Relocatable,
    /// The bare bytes of the code.
    Raw,
}

/// The result of assembling.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Assembled {
    /// The file.
    pub bytes: Vec<u8>,
    /// What is doubtful in the source, such as a kernel that uses more registers than it declares.
    pub warnings: Vec<Diagnostic>,
}

/// Assembles source, as `wavesmith as` does. One assembler can serve any number of sources and threads.
///
/// ```
/// use wavesmith::{Assembler, Output};
///
/// let assembler = Assembler::new().cpu("gfx942").define("CYCLES", 3).output(Output::Raw);
/// assert_eq!(assembler.assemble("s_nop CYCLES")?.bytes, [0x03, 0x00, 0x80, 0xbf]);
/// # Ok::<(), wavesmith::Error>(())
/// ```
///
/// The source can read any file of the process through `.include` and `.incbin`, unless
/// [`allow_files`](Self::allow_files) is turned off.
#[derive(Clone, Debug)]
#[must_use]
pub struct Assembler {
    cpu: Option<String>,
    file_name: String,
    include_dirs: Vec<PathBuf>,
    allow_files: bool,
    output: Output,
    options: Options,
}

impl Default for Assembler {
    fn default() -> Self {
        Self::new()
    }
}

impl Assembler {
    /// An assembler that takes the target from the source's `.amdgcn_target`.
    pub fn new() -> Self {
        Self {
            cpu: None,
            file_name: "<source>".to_owned(),
            include_dirs: Vec::new(),
            allow_files: true,
            output: Output::Auto,
            options: Options::default(),
        }
    }

    /// The GPU or target id, such as `gfx942` or `gfx942:xnack-`.
    pub fn cpu(mut self, target_id: impl Into<String>) -> Self {
        self.cpu = Some(target_id.into());
        self
    }

    /// Features to turn on or off, such as `+wavefrontsize64,-xnack`.
    pub fn features(mut self, list: impl Into<String>) -> Self {
        self.options.features = list.into();
        self
    }

    /// Gives a symbol a value before the first line.
    pub fn define(mut self, name: impl Into<String>, value: i64) -> Self {
        self.options.defines.push((name.into(), value));
        self
    }

    /// Adds a folder to search for included files.
    pub fn include_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.include_dirs.push(folder.into());
        self
    }

    /// Whether `.include` and `.incbin` may read files. They may by default.
    pub fn allow_files(mut self, allowed: bool) -> Self {
        self.allow_files = allowed;
        self
    }

    /// What diagnostics and line tables call the source.
    pub fn file_name(mut self, name: impl Into<String>) -> Self {
        self.file_name = name.into();
        self
    }

    /// Whether to write a DWARF line table for the source itself, as `-g` does.
    pub fn line_table(mut self, wanted: bool) -> Self {
        self.options.debug.describe_source = wanted;
        self
    }

    /// The kind of file to make.
    pub fn output(mut self, output: Output) -> Self {
        self.output = output;
        self
    }

    /// How many statements macros and repeats may produce; 20 million by default.
    pub fn max_statements(mut self, statements: u64) -> Self {
        self.options.limits = Limits {
            statements,
            ..self.options.limits
        };
        self
    }

    /// How many bytes a section may have; 1 GiB by default.
    pub fn max_section_size(mut self, section_size: u64) -> Self {
        self.options.limits = Limits {
            section_size,
            ..self.options.limits
        };
        self
    }

    /// Assembles `source`, which is text in any encoding that the command takes.
    pub fn assemble(&self, source: impl AsRef<[u8]>) -> Result<Assembled> {
        let assembly = self.read(source.as_ref(), false)?;
        let write = |kind| assembly.write(kind, &LinkOptions::default());
        let bytes = match self.output {
            Output::Auto => write(assembly.file_kind()),
            Output::Relocatable => write(FileKind::Relocatable),
            Output::Raw => assembly
                .raw_code()
                .map(<[u8]>::to_vec)
                .map_err(|error| vec![error]),
        };
        let bytes = bytes.map_err(Error::of_source)?;
        let resources =
            wavesmith_check::resource_warnings(&assembly, &wavesmith_check::Options::default());
        let ignored = assembly.ignored_tool_requests();
        let warnings = assembly.diagnostics.into_iter().chain(ignored);
        let warnings = warnings.map(Diagnostic::of_source);
        Ok(Assembled {
            bytes,
            warnings: warnings
                .chain(resources.into_iter().map(checker::diagnostic))
                .collect(),
        })
    }

    pub(crate) fn read<'a>(&self, source: &'a [u8], source_map: bool) -> Result<Assembly<'a>> {
        let target = target_named(self.cpu.as_deref(), &self.options.features)?;
        let options = Options {
            target,
            source_map,
            ..self.options.clone()
        };
        let assembly = match self.allow_files {
            true => wavesmith_asm::assemble(
                &self.file_name,
                source,
                &options,
                &mut Folders(&self.include_dirs),
            ),
            false => wavesmith_asm::assemble(
                &self.file_name,
                source,
                &options,
                &mut wavesmith_asm::NoFiles,
            ),
        };
        if assembly.has_errors() {
            Err(Error::of_source(assembly.diagnostics))
        } else {
            Ok(assembly)
        }
    }
}

/// Assembles a source that names its own target. [`Assembler`] has the options and gives the warnings.
pub fn assemble(source: impl AsRef<[u8]>) -> Result<Vec<u8>> {
    Ok(Assembler::new().assemble(source)?.bytes)
}

/// Links relocatable objects into a loadable code object. Errors call them `object 0`, `object 1` and so on.
///
/// ```
/// use wavesmith::{Assembler, Output};
///
/// let assembler = Assembler::new().cpu("gfx1100").output(Output::Relocatable);
/// let table = assembler.assemble(".data\n.quad helper")?.bytes;
/// let helper = assembler.assemble(".globl helper\nhelper: s_setpc_b64 s[30:31]")?.bytes;
/// assert!(wavesmith::link(&[&table, &helper]).is_ok());
/// assert!(wavesmith::link(&[&helper, &helper]).unwrap_err().to_string().contains("helper"));
/// # Ok::<(), wavesmith::Error>(())
/// ```
pub fn link(objects: &[impl AsRef<[u8]>]) -> Result<Vec<u8>> {
    let names: Vec<String> = (0..objects.len())
        .map(|index| format!("object {index}"))
        .collect();
    let mut images = Vec::new();
    for (name, bytes) in names.iter().zip(objects) {
        images.push(
            Image::read(bytes.as_ref()).map_err(|error| Error::new(format!("{name}: {error}")))?,
        );
    }
    let inputs: Vec<_> = names
        .iter()
        .zip(&images)
        .map(|(name, image)| LinkInput { name, image })
        .collect();
    wavesmith_object::link(&inputs, &LinkOptions::default())
        .map_err(|error| Error::of_linker(&error))
}
