//! Puts a kernel of one code object in the place of its namesake in another.

use std::ops::Range;

use wavesmith_abi::{Argument, Count, NewCounts};
use wavesmith_object::elf::SHF_WRITE;
use wavesmith_object::{Section, Symbol};
use wavesmith_program::{Identity, Location, Program};
use wavesmith_target::Setting;

use super::addition::Addition;
use super::{File, Kernel, Result, require_unreferenced};
use crate::Error;
use crate::scope::{Subset, extent};

/// A kernel that is to take the place of another.
#[derive(Clone, Copy, Debug)]
pub struct Replacement<'a> {
    /// A linked or relocatable code object.
    pub object: &'a [u8],
    /// The kernel's symbol there.
    pub kernel: &'a str,
    /// It may take other arguments than the old kernel, or allow smaller work-groups.
    pub changes_interface: bool,
}

/// The code object with other code for the kernel `name`, which keeps that name.
///
/// The new kernel brings the functions and constants that it needs. It shares the variables that the file has too.
pub fn replace_kernel(bytes: &[u8], name: &str, replacement: Replacement) -> Result<Vec<u8>> {
    let (original, source) = (File::new(bytes)?, File::new(replacement.object)?);
    let (old, new) = (original.program(), source.program());
    require_same_platform(&old, &new)?;
    let replaced = [Kernel::named(&old, name)?];
    let kernel = Kernel::named(&new, replacement.kernel)?;
    require_unreferenced(&old, &replaced)?;
    let stated = [stated(&old, &replaced[0])?, stated(&new, &kernel)?];
    if let [Some(old), Some(new)] = &stated
        && !replacement.changes_interface
    {
        require_same_interface(old, new)?;
    }

    let (mut twins, mut conflict) = (Vec::new(), Ok(()));
    let subset = Subset::new(&new, &[kernel.index], &mut |range| {
        let twin = twin_of(&old, &new, range).unwrap_or_else(|error| {
            conflict = Err(error);
            None
        });
        twins.extend(twin);
        twin.is_some()
    });
    conflict?;
    let mut others = subset
        .functions
        .iter()
        .map(|&index| &new.functions()[index]);
    if let Some(other) = others.find(|it| it.kernel.is_some() && it.range() != kernel.ranges[0]) {
        let (name, other) = (&kernel.name, new.name(other));
        return Err(Error(format!(
            "the new `{name}` refers to the kernel `{other}`, and cannot go without it"
        )));
    }
    let addition = Addition {
        source: &source,
        program: &new,
        kernel: &kernel,
        name: &replaced[0].name,
        subset,
        twins,
    };
    let mut file = original.clone();
    file.forget(&replaced, stated[1].is_some())?;
    match stated {
        [_, Some(_)] => file.add_metadata(&addition.metadata()?)?,
        [Some(entry), None] => restate(&mut file, &entry, &new, &kernel)?,
        [None, None] => {}
    }
    addition.append_to(&file, &replaced)
}

fn stated(program: &Program, kernel: &Kernel) -> Result<Option<wavesmith_abi::Kernel>> {
    let mut kernels = program.metadata()?.into_iter().flat_map(|it| it.kernels);
    Ok(kernels.find(|it| it.entry_symbol() == kernel.name))
}

/// Keeps the old kernel's metadata for a new one that has none, with the counts of the new descriptor.
fn restate(
    file: &mut File,
    entry: &wavesmith_abi::Kernel,
    new: &Program,
    kernel: &Kernel,
) -> Result<()> {
    let Some(descriptor) = new.descriptor(&new.functions()[kernel.index]) else {
        return Ok(());
    };
    if entry
        .wave_size
        .is_some_and(|size| size != descriptor.wave_size() as u64)
    {
        return Err(Error(
            "the new kernel has another wave size, so it needs metadata of its own".into(),
        ));
    }
    let calls = wavesmith_program::CallGraph::new(new, [kernel.index]);
    let used = calls.usage(kernel.index);
    let counts = [
        (Count::Vgprs, Some(descriptor.vgprs())),
        (Count::Agprs, entry.agprs.map(|_| used.agprs.end)),
        (
            Count::Sgprs,
            Some(used.sgprs.end + wavesmith_abi::special_sgprs(&new.target(), true, true)),
        ),
        (Count::Lds, Some(descriptor.lds_size())),
        (Count::Scratch, Some(descriptor.scratch_size())),
    ];
    let mut changes = NewCounts::default();
    for (count, value) in counts {
        if let Some(value) = value {
            changes.add(entry.entry_symbol(), count, value);
        }
    }
    file.edit_metadata(&mut |note| note.with_counts(&changes))
}

fn require_same_platform(old: &Program, new: &Program) -> Result<()> {
    let (ours, theirs) = (old.target(), new.target());
    let serves = |theirs, ours| theirs == ours || !matches!(theirs, Setting::On | Setting::Off);
    if ours.processor != theirs.processor
        || !serves(theirs.xnack, ours.xnack)
        || !serves(theirs.sramecc, ours.sramecc)
    {
        return Err(Error(format!(
            "the new kernel is for {theirs}, and the code object for {ours}"
        )));
    }
    // Version 6 only added the generic processors.
    let [ours, theirs] = [old, new].map(|it| Identity::of(it.image()).version.unwrap_or(0));
    if ours.min(5) != theirs.min(5) {
        return Err(Error(format!(
            "the new kernel is of code object version {theirs}, which is launched in another way than this file's {ours}; \
             compile it with -mcode-object-version={ours}, or write `.amdhsa_code_object_version {ours}`"
        )));
    }
    Ok(())
}

/// The host passes the explicit arguments and chooses the work-group. The runtime fills in the hidden ones by the metadata.
fn require_same_interface(old: &wavesmith_abi::Kernel, new: &wavesmith_abi::Kernel) -> Result<()> {
    let describe =
        |it: &Argument| format!("{} of {} bytes at offset {}", it.kind, it.size, it.offset);
    let [ours, theirs] = [old, new].map(|kernel| {
        let explicit = kernel
            .args
            .iter()
            .filter(|it| !it.kind.starts_with("hidden"));
        explicit.map(describe).collect::<Vec<_>>()
    });
    let difference = if ours.len() != theirs.len() {
        format!(
            "takes {} arguments, and the host passes {}",
            theirs.len(),
            ours.len()
        )
    } else if let Some(index) = (0..ours.len()).find(|&index| ours[index] != theirs[index]) {
        format!(
            "takes a {} as argument {index}, and the host passes a {}",
            theirs[index], ours[index]
        )
    } else if new
        .required_workgroup_size
        .is_some_and(|size| Some(size) != old.required_workgroup_size)
    {
        "requires a work-group size that the old one does not".to_owned()
    } else if let Some((theirs, ours)) =
        (new.max_workgroup_size.zip(old.max_workgroup_size)).filter(|(new, old)| new < old)
    {
        format!("allows work-groups of {theirs}, and the host may launch {ours}")
    } else {
        return Ok(());
    };
    Err(Error(format!(
        "the new `{}` {difference}; if the host changes too, add --force",
        old.entry_symbol()
    )))
}

/// Where the old file has the object that a range of the new one holds, if the two are to be one.
fn twin_of(old: &Program, new: &Program, range: &Range<Location>) -> Result<Option<Location>> {
    let Some(object) = new
        .object_at(range.start)
        .map(|index| new.data_objects()[index])
    else {
        return Ok(None);
    };
    let is_writable = |section: &Section| section.flags & SHF_WRITE != 0;
    let is_variable = is_writable(new.image().section(range.start.section));
    let is_same = |other: &Range<Location>| {
        other.end.offset - other.start.offset == object.size
            && is_writable(old.image().section(other.start.section)) == is_variable
            && contents(old, other) == contents(new, range)
    };
    let has_pointers = !new.references().fields_in(range.clone()).is_empty();
    if !object.is_named {
        let unnamed = || old.data_objects().iter().filter(|it| !it.is_named);
        if is_variable && unnamed().any(|it| is_writable(old.image().section(it.start.section))) {
            return Err(Error("the new kernel uses a variable without a symbol, which may or may not be one that other kernels use".into()));
        }
        let twin = unnamed().find(|it| !has_pointers && is_same(&(it.start..it.end())));
        return Ok(twin.map(|it| it.start));
    }
    let place = |symbol: &Symbol| Some(Location::new(symbol.section()?, symbol.value));
    for symbol in new
        .image()
        .symbols
        .iter()
        .filter(|it| place(it) == Some(range.start))
    {
        let Some(namesake) = old
            .image()
            .find_symbol(&symbol.name)
            .map(|id| old.image().symbol(id))
        else {
            continue;
        };
        // The host can write to a constant that it can name.
        let must_be_one = is_variable || !symbol.is_local() && !namesake.is_local();
        match place(namesake).filter(|&at| is_same(&extent(old, at))) {
            Some(at) if must_be_one || !has_pointers => return Ok(Some(at)),
            None if must_be_one && place(namesake).is_some() => {
                return Err(Error(format!(
                    "the new kernel's `{}` differs from the code object's, which others may use; give it another name",
                    symbol.name
                )));
            }
            _ => {}
        }
    }
    Ok(None)
}

/// The bytes of a range, without the zeros at their end.
fn contents<'a>(program: &Program<'a>, range: &Range<Location>) -> &'a [u8] {
    let data = &program.image().section(range.start.section).data;
    let bytes = data
        .get(range.start.offset as usize..range.end.offset as usize)
        .unwrap_or_default();
    &bytes[..bytes
        .iter()
        .rposition(|&byte| byte != 0)
        .map_or(0, |last| last + 1)]
}
