//! Relocatable objects to a loadable one.

use std::borrow::Cow;

pub use wavesmith_object::{BuildId, Strip};
use wavesmith_object::{
    ElfFile, Image, LinkInput, LinkOptions, VersionScript, archive_members, needed_members,
};

use crate::{Diagnostic, Error, Result};

/// Links relocatable objects, as `wavesmith link` does.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Linker {
    options: LinkOptions,
    exports: VersionScript,
    whole_archives: Vec<String>,
}

impl Linker {
    /// A linker that refuses undefined symbols.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to leave undefined symbols for the loader to resolve.
    pub fn allow_undefined(mut self, allowed: bool) -> Self {
        self.options.allow_undefined = allowed;
        self
    }

    /// Whether to take what lld takes: also objects whose code object version the runtime refuses.
    pub fn like_llvm(mut self, wanted: bool) -> Self {
        self.options.allow_any_version = wanted;
        self
    }

    /// Whether to drop the loaded sections that no exported symbol leads to.
    pub fn gc_sections(mut self, wanted: bool) -> Self {
        self.options.gc_sections = wanted;
        self
    }

    /// Hides the symbols that a version script such as `{ global: kernel*; local: *; };` makes local.
    pub fn version_script(mut self, script: impl AsRef<[u8]>) -> Result<Self> {
        let text = wavesmith_text::decode(script.as_ref());
        self.exports
            .read(&String::from_utf8_lossy(&text))
            .map_err(Error::new)?;
        Ok(self)
    }

    /// The build ID to write, if any.
    pub fn build_id(mut self, id: impl Into<Option<BuildId>>) -> Self {
        self.options.build_id = id.into();
        self
    }

    /// What to leave out of the file.
    pub fn strip(mut self, strip: Strip) -> Self {
        self.options.strip = strip;
        self
    }

    /// Whether to leave local symbols out of the symbol table.
    pub fn discard_locals(mut self, wanted: bool) -> Self {
        self.options.discard_locals = wanted;
        self
    }

    /// The name to give the file in its dynamic section.
    pub fn soname(mut self, name: impl Into<String>) -> Self {
        self.options.soname = Some(name.into());
        self
    }

    /// Links every member of the archive with this name, and not only those that define a missing symbol.
    pub fn whole_archive(mut self, name: impl Into<String>) -> Self {
        self.whole_archives.push(name.into());
        self
    }

    /// Links objects and static archives, each given with the name that errors call it by.
    pub fn link<'a>(&self, objects: &'a [(impl AsRef<str>, impl AsRef<[u8]>)]) -> Result<Vec<u8>> {
        let mut images = Vec::with_capacity(objects.len());
        let (mut names, mut optional) = (Vec::with_capacity(objects.len()), Vec::new());
        let mut add = |name: Cow<'a, str>, bytes, is_optional| {
            let mut image = Image::read(bytes).map_err(|error| Error::new(error).about(&name))?;
            self.exports.apply(&mut image);
            images.push(image);
            names.push(name);
            optional.push(is_optional);
            Ok::<_, Error>(())
        };
        for (name, bytes) in objects {
            let (name, bytes) = (name.as_ref(), bytes.as_ref());
            let Some(members) = archive_members(bytes) else {
                add(name.into(), bytes, false)?;
                continue;
            };
            let is_optional = !self.whole_archives.iter().any(|whole| whole == name);
            for member in members.map_err(|error| Error::new(error).about(name))? {
                if !is_optional || ElfFile::is_code_object(member.data) {
                    add(
                        format!("{name}({})", member.name).into(),
                        member.data,
                        is_optional,
                    )?;
                }
            }
        }
        let needed = needed_members(&images, &optional);
        let (mut for_names, mut for_images) = (needed.iter(), needed.iter());
        names.retain(|_| for_names.next() == Some(&true));
        images.retain(|_| for_images.next() == Some(&true));
        wavesmith_abi::merge_metadata(&mut images).map_err(Error::new)?;
        let inputs = std::iter::zip(&names, &images).map(|(name, image)| LinkInput { name, image });
        let inputs: Vec<_> = inputs.collect();
        wavesmith_object::link(&inputs, &self.options)
            .map_err(|errors| Error::of_all(errors.iter().map(|error| self.explain(error))))
    }

    fn explain(&self, error: &wavesmith_object::Error) -> Diagnostic {
        let undefined = error.kind() == wavesmith_object::ErrorKind::UndefinedSymbol;
        let flag = match self.options.allow_any_version {
            true => "-z undefs",
            false => "--allow-undefined",
        };
        match undefined && !self.options.allow_undefined {
            true => Diagnostic::error(error).with_help(format!(
                "add the object that defines it, or pass {flag} if the loader will"
            )),
            false => Diagnostic::error(error),
        }
    }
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
    let named = |(index, bytes)| (format!("object {index}"), bytes);
    let objects: Vec<_> = objects.iter().enumerate().map(named).collect();
    Linker::new().link(&objects)
}
