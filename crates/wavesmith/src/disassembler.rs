//! Code objects to source.

use crate::selection::names_kernel;
use crate::{Error, Result, target_named};

/// Prints a code object as source, as `wavesmith dis` does.
///
/// ```
/// let text = wavesmith::Disassembler::new().cpu("gfx942").raw(true).disassemble([0x00, 0x00, 0x81, 0xbf])?;
/// assert!(text.contains("s_endpgm"));
/// # Ok::<(), wavesmith::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Disassembler {
    cpu: Option<String>,
    features: String,
    kernel: Option<String>,
    options: wavesmith_dis::Options,
}

impl Disassembler {
    /// A disassembler whose text assembles to the same file, byte for byte.
    pub fn new() -> Self {
        Self::default()
    }

    /// The GPU or target id. Only [`raw`](Self::raw) code needs it.
    pub fn cpu(mut self, target_id: impl Into<String>) -> Self {
        self.cpu = Some(target_id.into());
        self
    }

    /// Features of that GPU, such as `+wavefrontsize64`.
    pub fn features(mut self, list: impl Into<String>) -> Self {
        self.features = list.into();
        self
    }

    /// Whether the input is bare machine code and not an ELF file.
    pub fn raw(mut self, raw: bool) -> Self {
        self.options.raw = raw;
        self
    }

    /// Whether to write only what llvm-mc 22 encodes exactly, and `.long` for the rest.
    pub fn portable(mut self, portable: bool) -> Self {
        self.options.portable = portable;
        self
    }

    /// Whether to show each instruction's address and words in a comment.
    pub fn addresses(mut self, wanted: bool) -> Self {
        self.options.addresses = wanted;
        self
    }

    /// Prints only the kernels that [match](crate::Kernel::matches) `pattern`. Such text is for reading.
    pub fn kernel(mut self, pattern: impl Into<String>) -> Self {
        self.kernel = Some(pattern.into());
        self
    }

    /// The text of one code object. To get those of a library, use [`Library`](crate::Library).
    pub fn disassemble(&self, object: impl AsRef<[u8]>) -> Result<String> {
        let (bytes, options) = (object.as_ref(), self.options.clone());
        let target = target_named(self.cpu.as_deref(), &self.features)?;
        let text = match &self.kernel {
            Some(pattern) => wavesmith_dis::disassemble_kernels(bytes, target, options, &|name| {
                names_kernel(pattern, name)
            }),
            None => wavesmith_dis::disassemble(bytes, target, options),
        };
        String::from_utf8(text.map_err(|cause| Error::of_object(bytes, cause))?).map_err(Error::new)
    }
}

/// Text that [`assemble`](crate::assemble) turns back into `object`. [`Disassembler`] has the options.
pub fn disassemble(object: impl AsRef<[u8]>) -> Result<String> {
    Disassembler::new().disassemble(object)
}
