//! Room in a code object for a debugger or a profiler.

use wavesmith_asm::NoFiles;
use wavesmith_instrument::{Insertion, Nops, Options};

use crate::{Error, Kernel, Result};

/// Adds no-ops, reserved registers and snippets to kernels, as `wavesmith instrument` does.
///
/// ```
/// # let source = std::fs::read("../../examples/saxpy.s").unwrap();
/// let object = wavesmith::Assembler::new().line_table(true).assemble(source)?.bytes;
/// let done = wavesmith::Instrumenter::new().insert_nops(2).reserve_vgprs(4).instrument(object)?;
/// assert!(wavesmith::disassemble(&done.bytes)?.contains("s_nop 0"));
/// assert!(done.map_json.contains("reserved_vgprs"));
/// # Ok::<(), wavesmith::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Instrumenter {
    kernel: Option<String>,
    options: Options,
}

/// The result of instrumenting.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Instrumented {
    /// The new code object.
    pub bytes: Vec<u8>,
    /// The sites, the reserved registers with any loss of occupancy, and where the code went: the JSON of `--map`.
    pub map_json: String,
}

impl Instrumenter {
    /// An instrumenter that changes nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Changes only the kernels that [match](Kernel::matches) `pattern`, and what they call.
    pub fn kernel(mut self, pattern: impl Into<String>) -> Self {
        self.kernel = Some(pattern.into());
        self
    }

    /// Puts `count` no-ops before each source statement. The code object needs a line table.
    pub fn insert_nops(mut self, count: u32) -> Self {
        self.options.nops = (count != 0).then_some(Nops(count));
        self
    }

    /// Sets aside VGPRs that the kernel and its callees never touch.
    pub fn reserve_vgprs(mut self, count: u32) -> Self {
        self.options.reserve_vgprs = (count != 0).then_some(count);
        self
    }

    /// Sets aside SGPRs that the kernel and its callees never touch.
    pub fn reserve_sgprs(mut self, count: u32) -> Self {
        self.options.reserve_sgprs = (count != 0).then_some(count);
        self
    }

    /// Splices assembly text in `at` each `entry`, `exit`, `statement` or `block`, or before the instructions
    /// whose names match a pattern such as `global_load_*`. Several snippets at one place run in this order.
    pub fn insert(mut self, at: &str, snippet: impl Into<String>) -> Self {
        let name = format!("<snippet {}>", self.options.insertions.len());
        self.options.insertions.push(Insertion {
            at: at.into(),
            name,
            source: snippet.into().into_bytes(),
        });
        self
    }

    /// Instruments a linked or relocatable code object.
    pub fn instrument(&self, object: impl AsRef<[u8]>) -> Result<Instrumented> {
        let mut options = self.options.clone();
        if let Some(pattern) = &self.kernel {
            let chosen = Kernel::all_in(object.as_ref())?
                .into_iter()
                .filter(|kernel| kernel.matches(pattern));
            options.kernels = chosen.map(|kernel| kernel.name().to_owned()).collect();
            if options.kernels.is_empty() {
                return Err(Error::new(format!("there is no kernel `{pattern}`")));
            }
        }
        let done = wavesmith_instrument::instrument(object.as_ref(), &options, &[], &mut NoFiles);
        let done = done.map_err(|error| Error::of_source(error.diagnostics))?;
        Ok(Instrumented {
            map_json: serde_json::to_string(&done.map).map_err(Error::new)?,
            bytes: done.bytes,
        })
    }
}
