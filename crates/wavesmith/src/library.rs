//! Files that hold code objects.

use std::fmt;
use std::path::Path;
use std::sync::{Mutex, OnceLock, PoisonError};

use bytes::Bytes;
use wavesmith_container::{Format, ObjectId, Part, Unpacked};
use wavesmith_target::Target;

use crate::code_object::WeakCodeObject;
use crate::selection::{Name, Selection};
use crate::{CodeObject, Error, Input, Kernel, Patcher, Result, Threads, target_named};

/// With this many parts for each thread, whole parts are shared out. With fewer, the objects of each part are.
const PARTS_PER_THREAD: usize = 4;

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
/// assert_eq!(library.kernels(Some("sax*"), Some("gfx942"))?.len(), 1);
/// # Ok::<(), wavesmith::Error>(())
/// ```
pub struct Library {
    pub(crate) input: Input,
    pub(crate) parts: Vec<Part>,
    /// For each part that has been opened, what it holds. A later search then unpacks only what it finds.
    index: Vec<OnceLock<Vec<Entry>>>,
}

/// What is remembered of one code object.
struct Entry {
    id: ObjectId,
    target: Option<Target>,
    functions: OnceLock<Result<Vec<Name>>>,
    /// While the caller keeps the object, it is handed out again with what has been learnt of it.
    handed_out: Mutex<WeakCodeObject>,
}

/// A part, which is unpacked when its bytes are first needed.
struct OpenPart<'a> {
    library: &'a Library,
    part: &'a Part,
    unpacked: OnceLock<Result<Unpacked>>,
}

impl Library {
    /// Reads the file at `path`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(&Input::read(path)?)
    }

    /// Takes a file's contents, such as a `Vec<u8>` or a memory mapping.
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self> {
        Self::new(&Input::new("<library>", bytes))
    }

    /// Takes a file that has been read.
    pub fn new(input: &Input) -> Result<Self> {
        let parts = wavesmith_container::scan(&input.bytes);
        let parts = parts.map_err(|error| Error::new(error).about(input.name()))?;
        Ok(Self {
            input: input.clone(),
            index: parts.iter().map(|_| OnceLock::new()).collect(),
            parts,
        })
    }

    /// The whole file.
    pub fn input(&self) -> &Input {
        &self.input
    }

    /// Whether the file is one code object and nothing else.
    pub fn is_one_object(&self) -> bool {
        let part = &self.parts[0];
        part.format == Format::Bare && part.bytes.len() == self.input.len()
    }

    /// The code objects, in the order of the file. A compressed bundle is unpacked when its turn comes.
    pub fn code_objects(&self) -> impl Iterator<Item = Result<CodeObject>> + '_ {
        (0..self.parts.len()).flat_map(|part| match self.objects_of_part(part) {
            Ok(objects) => objects.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        })
    }

    /// The code objects that define a function which [matches](Kernel::matches) `name`, and that
    /// [are for](CodeObject::is_for) `cpu`. `None` sets no condition.
    pub fn find(&self, name: Option<&str>, cpu: Option<&str>) -> Result<Vec<CodeObject>> {
        self.collect(Selection {
            target: target_named(cpu, "")?,
            kernel: name,
            id: None,
        })
    }

    /// The kernels that match `name` in the code objects for `cpu`. Only they are analysed. Code objects for a
    /// GPU that is not known are passed over.
    pub fn kernels(&self, name: Option<&str>, cpu: Option<&str>) -> Result<Vec<Kernel>> {
        let mut kernels = Vec::new();
        for object in self.find(name, cpu)? {
            if self.is_one_object() || !object.is_for_unknown_gpu() {
                kernels.extend(object.kernels_named(name)?);
            }
        }
        Ok(kernels)
    }

    /// The file with other bytes for some code objects, each named by its [`id`](CodeObject::id), as
    /// `wavesmith repack` makes it. [`Patcher`] says what is refused, and has the options.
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
        Patcher::new().replace(self, objects)
    }

    /// The code objects of one part; none if there is no such part.
    pub(crate) fn objects_of_part(&self, index: usize) -> Result<Vec<CodeObject>> {
        let mut objects = Vec::new();
        if let Some(part) = self.parts.get(index) {
            self.visit_part(
                part,
                Selection::default(),
                Threads::ONE,
                &Ok,
                &mut |object| {
                    objects.push(object?);
                    Ok::<_, Error>(())
                },
            )?;
        }
        Ok(objects)
    }

    pub(crate) fn collect(&self, selection: Selection) -> Result<Vec<CodeObject>> {
        let mut objects = Vec::new();
        self.visit(selection, Threads::ONE, &Ok, &mut |object| {
            objects.push(object?);
            Ok::<_, Error>(())
        })?;
        Ok(objects)
    }

    /// Runs `work` on each chosen code object, and `consume` on the results in the order of the file.
    pub(crate) fn visit<R: Send, E: From<Error> + Send>(
        &self,
        selection: Selection,
        threads: Threads,
        work: &(dyn Fn(CodeObject) -> Result<R> + Sync),
        consume: &mut dyn FnMut(Result<R>) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let parts = match selection.id {
            Some(id) => self.parts.get(id.part..=id.part).unwrap_or_default(),
            None => &self.parts,
        };
        if parts.len() < PARTS_PER_THREAD * 2 || parts.len() < PARTS_PER_THREAD * threads.count() {
            let mut each = |part| self.visit_part(part, selection, threads, work, consume);
            return parts.iter().try_for_each(&mut each);
        }
        let collect = |part| {
            let mut results = Vec::new();
            let outcome = self.visit_part(part, selection, Threads::ONE, work, &mut |result| {
                results.push(result);
                Ok(())
            });
            results.extend(outcome.err().map(Err));
            results
        };
        threads.for_each(parts, collect, |results| {
            results.into_iter().try_for_each(&mut *consume)
        })
    }

    fn visit_part<'a, R: Send, E: From<Error>>(
        &'a self,
        part: &'a Part,
        selection: Selection,
        threads: Threads,
        work: &(dyn Fn(CodeObject) -> Result<R> + Sync),
        consume: &mut dyn FnMut(Result<R>) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let open = OpenPart {
            library: self,
            part,
            unpacked: OnceLock::new(),
        };
        let fits = |entry: &&Entry| selection.fits(entry.id, entry.target);
        let all = open.entries()?;
        let mut chosen: Vec<_> = all.iter().filter(fits).map(Ok).collect();
        if let Some(pattern) = selection.kernel {
            let entries: Vec<_> = chosen.drain(..).flatten().collect();
            let search = |&entry: &&'a Entry| Ok(open.defines(entry, pattern)?.then_some(entry));
            threads.for_each(&entries, search, |found: Result<_>| {
                chosen.extend(found.transpose());
                Ok::<_, E>(())
            })?;
        }
        // A few objects of a compressed bundle should not keep all of it in memory.
        let copies = part.format == Format::CompressedBundle && 2 * chosen.len() < all.len();
        let visit = |entry: &Result<&Entry>| work(open.fetch(entry.clone()?, copies)?);
        threads.for_each(&chosen, visit, consume)
    }
}

impl<'a> OpenPart<'a> {
    fn unpacked(&self) -> Result<&Unpacked> {
        let unpack = || {
            let name = self.library.input.name();
            self.part
                .unpack()
                .map_err(|error| Error::new(error).about(name))
        };
        self.unpacked
            .get_or_init(unpack)
            .as_ref()
            .map_err(Error::clone)
    }

    fn entries(&self) -> Result<&'a [Entry]> {
        let known = &self.library.index[self.part.index];
        if let Some(entries) = known.get() {
            return Ok(entries);
        }
        let entries = self.unpacked()?.code_objects().map(|object| Entry {
            id: object.id,
            target: object.target(),
            functions: OnceLock::new(),
            handed_out: Mutex::default(),
        });
        Ok(known.get_or_init(|| entries.collect()))
    }

    fn bytes_of(&self, entry: &Entry) -> Result<Bytes> {
        let unpacked = self.unpacked()?;
        let object = unpacked.code_object(entry.id);
        let object = object.ok_or_else(|| Error::new("the input changed while it was read"))?;
        Ok(unpacked.bytes.slice_ref(object.bytes))
    }

    fn object(&self, entry: &Entry, bytes: Bytes) -> CodeObject {
        let offset = (!self.library.is_one_object()).then_some(self.part.offset);
        CodeObject::new(
            self.library.input.name(),
            entry.id,
            entry.target,
            offset,
            bytes,
        )
    }

    /// Whether the entry has a function that matches `pattern`.
    fn defines(&self, entry: &Entry, pattern: &str) -> Result<bool> {
        let read = || self.object(entry, self.bytes_of(entry)?).function_names();
        let names = entry.functions.get_or_init(read).as_ref();
        Ok((names.map_err(Error::clone)?.iter()).any(|name| name.matches(pattern)))
    }

    /// The entry's code object, which has a copy of its bytes if that is asked for.
    fn fetch(&self, entry: &Entry, copies: bool) -> Result<CodeObject> {
        let mut handed_out = entry
            .handed_out
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(object) = handed_out.upgrade() {
            return Ok(object);
        }
        let mut bytes = self.bytes_of(entry)?;
        if copies {
            bytes = Bytes::copy_from_slice(&bytes);
        }
        let object = self.object(entry, bytes);
        *handed_out = object.downgrade();
        Ok(object)
    }
}

impl fmt::Debug for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Library").field(&self.input).finish()
    }
}
