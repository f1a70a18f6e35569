//! Files that hold code objects, and the code objects in them.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs};

use wavesmith_abi::Note;
use wavesmith_container::{ObjectId, Part};
use wavesmith_object::ElfFile;
use wavesmith_target::Target;

use crate::selection::Selection;
use crate::{Error, Kernel, Result, target_named};

/// A file with code objects in it: a host library, program or archive, a bundle, or one code object alone.
///
/// ```
/// # let bytes = wavesmith::assemble(std::fs::read("../../examples/saxpy.s").unwrap())?;
/// let library = wavesmith::Library::from_bytes(bytes)?;
/// for object in library.code_objects() {
///     let object = object?;
///     for kernel in object.kernels()? {
///         println!("{} on {:?} uses {} VGPRs", kernel.name(), object.target(), kernel.vgprs());
///     }
/// }
/// # Ok::<(), wavesmith::Error>(())
/// ```
pub struct Library {
    bytes: Box<dyn AsRef<[u8]> + Send + Sync>,
}

impl Library {
    /// Reads the file at `path`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let about =
            |cause: &dyn fmt::Display| Error::new(format!("{}: {cause}", path.as_ref().display()));
        Self::from_bytes(fs::read(&path).map_err(|error| about(&error))?)
            .map_err(|error| about(&error))
    }

    /// Takes a file's contents, such as a `Vec<u8>` or a memory mapping.
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self> {
        let library = Self {
            bytes: Box::new(bytes),
        };
        library.parts()?;
        Ok(library)
    }

    /// The code objects, in the order of the file. A compressed bundle is unpacked when its turn comes.
    pub fn code_objects(&self) -> impl Iterator<Item = Result<CodeObject>> + '_ {
        let objects_of = |part: Result<Part>| {
            let unpacked = part?.unpack().map_err(Error::new)?;
            Ok(unpacked.code_objects().map(CodeObject::copy_of).collect())
        };
        each(self.parts()).flat_map(move |part| each(objects_of(part)))
    }

    /// The file with other bytes for some code objects, each named by its [`id`](CodeObject::id), as
    /// `wavesmith repack` makes it.
    ///
    /// ```
    /// # let source = std::fs::read("../../examples/saxpy.s").unwrap();
    /// # let library = wavesmith::Library::from_bytes(wavesmith::assemble(source)?)?;
    /// let object = library.code_objects().next().unwrap()?;
    /// let text = wavesmith::disassemble(&object)?.replace("s_endpgm", "s_nop 7\ns_endpgm");
    /// let patched = library.replace(&[(object.id(), wavesmith::assemble(text)?)])?;
    /// # assert!(wavesmith::disassemble(patched)?.contains("s_nop 7"));
    /// # Ok::<(), wavesmith::Error>(())
    /// ```
    pub fn replace(&self, objects: &[(impl AsRef<str>, impl AsRef<[u8]>)]) -> Result<Vec<u8>> {
        let mut replacements = Vec::new();
        for (id, bytes) in objects {
            let id = id.as_ref().parse().map_err(Error::new)?;
            replacements.push(wavesmith_container::CodeObject {
                id,
                bytes: bytes.as_ref(),
            });
        }
        wavesmith_container::replace((*self.bytes).as_ref(), &replacements).map_err(Error::new)
    }

    fn parts(&self) -> Result<Vec<Part<'_>>> {
        wavesmith_container::scan((*self.bytes).as_ref()).map_err(Error::new)
    }
}

/// The items one by one, or the error alone.
fn each<T>(items: Result<Vec<T>>) -> impl Iterator<Item = Result<T>> {
    let error = items.as_ref().err().cloned();
    items.into_iter().flatten().map(Ok).chain(error.map(Err))
}

impl fmt::Debug for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Library")
            .field("size", &(*self.bytes).as_ref().len())
            .finish()
    }
}

/// One AMD GPU ELF file of a [`Library`]. Its bytes, which `as_ref` gives, are shared between clones.
#[derive(Clone)]
pub struct CodeObject {
    id: ObjectId,
    target: Option<Target>,
    bytes: Arc<[u8]>,
}

impl CodeObject {
    fn copy_of(found: wavesmith_container::CodeObject) -> Self {
        Self {
            id: found.id,
            target: found.target(),
            bytes: found.bytes.into(),
        }
    }

    /// Its name within the library, such as `3.1`.
    pub fn id(&self) -> String {
        self.id.to_string()
    }

    /// Its target id, such as `gfx90a:xnack-`; `None` for a GPU that is not known.
    pub fn target(&self) -> Option<String> {
        self.target.map(|target| target.to_string())
    }

    /// Whether it is for this GPU and agrees with the settings that `target_id` states, as `--cpu` chooses.
    pub fn is_for(&self, target_id: &str) -> Result<bool> {
        let selection = Selection {
            target: target_named(Some(target_id), "")?,
            ..Selection::default()
        };
        let object = wavesmith_container::CodeObject {
            id: self.id,
            bytes: &self.bytes,
        };
        selection.wants(&object).map_err(Error::new)
    }

    /// Its kernels, in the order of their code.
    pub fn kernels(&self) -> Result<Vec<Kernel>> {
        Kernel::all_in(&self.bytes)
    }

    /// Its metadata note as JSON text, with every key as it is stored; `None` if it has no such note.
    pub fn metadata_json(&self) -> Result<Option<String>> {
        let file = ElfFile::parse(&self.bytes).map_err(Error::new)?;
        let mut notes = file.note_data().flat_map(Note::all);
        notes
            .find_map(|note| note.metadata_json().transpose())
            .transpose()
            .map_err(Error::new)
    }
}

impl AsRef<[u8]> for CodeObject {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl fmt::Debug for CodeObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("CodeObject");
        fields
            .field("id", &self.id())
            .field("target", &self.target())
            .field("size", &self.bytes.len())
            .finish()
    }
}
