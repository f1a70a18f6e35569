//! Decides which input sections are kept, and puts each in its output section.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};

use super::per_input::PerInput;
use super::pieces::{PieceMap, Pool, is_frames, is_mergeable};
use super::{LinkInput, LinkOptions, Strip};
use crate::elf::*;
use crate::image::is_named_after;
use crate::layout::MOST_PADDING;
use crate::{Error, ErrorKind, Image, Result, Section, SectionId};

const COMMENT: &str = ".comment";
/// That of kernels. Room for wider gaps is taken only once they are known to be within the limit.
const USUAL_ALIGN: u64 = 256;
const SIGNATURE: &str = concat!("Linker: wavesmith ", env!("CARGO_PKG_VERSION"), "\0");

/// A section named one of these, alone or with a dot and more after it, goes into the section of that name.
const GATHERED: [&str; 13] = [
    ".text",
    ".rodata",
    ".data.rel.ro",
    ".data",
    ".bss.rel.ro",
    ".bss",
    ".tdata",
    ".tbss",
    ".init_array",
    ".fini_array",
    ".ctors",
    ".dtors",
    ".gcc_except_table",
];

/// Where an input section went.
#[derive(Clone)]
struct Home {
    section: SectionId,
    offset: u64,
    /// Empty if the section stayed whole.
    pieces: PieceMap,
}

/// For each section of each input; `None` for one that was dropped.
pub(super) struct Homes(PerInput<Option<Home>>);

#[derive(Clone, Copy)]
struct Member<'a> {
    input: usize,
    id: SectionId,
    section: &'a Section<'a>,
}

fn output_name(name: &str) -> &str {
    let gathers = |known: &&str| is_named_after(name, known);
    GATHERED.into_iter().find(gathers).unwrap_or(name)
}

/// Of the groups with one signature the first is kept.
fn kept_sections(inputs: &[LinkInput], options: &LinkOptions) -> PerInput<bool> {
    let mut signatures = HashSet::default();
    let mut kept = PerInput::for_sections(inputs, false);
    for (number, LinkInput { image, .. }) in inputs.iter().enumerate() {
        let groups: Vec<bool> = image
            .groups
            .iter()
            .map(|group| !group.comdat || signatures.insert(&*image.symbol(group.signature).name))
            .collect();
        let keeps = |section: &Section| {
            let only_for_linkers = section.flags & SHF_EXCLUDE != 0
                || section.name == ".note.GNU-stack"
                || section.kind == SHT_NULL;
            let is_stripped = options.strip >= Strip::Debug
                && !section.is_loaded()
                && section.name.starts_with(".debug");
            !only_for_linkers
                && !is_stripped
                && section.group.is_none_or(|group| groups[group.index()])
        };
        for (kept, section) in kept[number].iter_mut().zip(&image.sections) {
            let owner = section.linked_to.map(|other| image.section(other));
            *kept = keeps(section) && owner.is_none_or(keeps);
        }
    }
    if options.gc_sections {
        super::collect::collect(inputs, &mut kept);
    }
    kept
}

/// The sections that are pooled together; `None` for one that stays whole.
fn pool_key(section: &Section) -> Option<(u64, u64, u64)> {
    match section.flags & SHF_STRINGS {
        _ if is_frames(section) => Some((0, 0, 0)),
        _ if !is_mergeable(section) => None,
        0 => Some((section.flags & !SHF_GROUP, section.entry_size, 0)),
        _ => Some((
            section.flags & !SHF_GROUP,
            section.entry_size,
            section.align,
        )),
    }
}

/// Appends bytes, or that many zeros, to an output section and gives their offset. `padding` counts the zeros stored.
fn append<'a>(
    output: &mut Section<'a>,
    data: Cow<'a, [u8]>,
    size: u64,
    align: u64,
    padding: &mut u64,
) -> Result<u64> {
    let offset = output.size().checked_next_multiple_of(align.max(1));
    let end = offset.and_then(|offset| offset.checked_add(size));
    if let Some(end) = end.filter(|_| output.kind != SHT_NOBITS) {
        *padding = padding.saturating_add(end - output.size() - data.len() as u64);
    }
    let fits = |_: &u64| *padding <= MOST_PADDING;
    let (Some(offset), Some(end)) = (offset, end.filter(fits)) else {
        return Err(Error::new(
            ErrorKind::TooLarge,
            format!(
                "with section `{}` the file would hold more than 1 GiB of padding",
                output.name
            ),
        ));
    };
    if output.kind == SHT_NOBITS {
        output.nobits_size = end;
    } else if matches!(output.data, Cow::Borrowed([])) && data.len() as u64 == size {
        output.data = data;
    } else {
        let bytes = output.data.to_mut();
        bytes.resize(offset as usize, 0);
        bytes.extend_from_slice(&data);
        bytes.resize(end as usize, 0);
    }
    Ok(offset)
}

fn empty_output<'a>(name: &'a str, members: &[Member]) -> Section<'a> {
    let first = members[0].section;
    let mut output = Section {
        entry_size: first.entry_size,
        ..Section::new(name, first.kind, 0)
    };
    let mut size = 0u64;
    for Member { section, .. } in members {
        output.flags |= section.flags & !SHF_GROUP;
        output.align = output.align.max(section.align);
        if section.entry_size != first.entry_size {
            output.entry_size = 0;
        }
        if section.kind != first.kind {
            output.kind = SHT_PROGBITS;
        }
        size =
            size.next_multiple_of(section.align.clamp(1, USUAL_ALIGN)) + section.data.len() as u64;
    }
    // One member is not copied.
    if members.len() > 1 {
        output.data = Cow::Owned(Vec::with_capacity(size as usize));
    }
    output
}

impl Homes {
    pub fn new<'a>(
        inputs: &[LinkInput<'a>],
        options: &LinkOptions,
        output: &mut Image<'a>,
    ) -> Result<Self> {
        let kept = kept_sections(inputs, options);
        let mut outputs: Vec<(&str, Vec<Member>)> = Vec::new();
        let mut by_name = HashMap::default();
        for (input, LinkInput { image, name: file }) in inputs.iter().enumerate() {
            for (id, section) in image
                .sections_by_id()
                .filter(|(id, _)| kept[input][id.index()])
            {
                if section.flags & SHF_COMPRESSED != 0 {
                    return Err(Error::malformed(format!(
                        "section `{}` of {file} is compressed; build the object without `-gz`",
                        section.name
                    )));
                }
                let name = output_name(&section.name);
                let index = *by_name.entry(name).or_insert_with(|| {
                    outputs.push((name, Vec::new()));
                    outputs.len() - 1
                });
                outputs[index].1.push(Member { input, id, section });
            }
        }
        // lld's own sections come after those of the inputs, and it makes `.eh_frame` anew.
        outputs.sort_by_key(|(name, _)| *name == ".eh_frame");
        let mut homes = Self(PerInput::for_sections(inputs, None));
        let mut padding = 0;
        for (name, members) in &mut outputs {
            if matches!(*name, ".init_array" | ".fini_array") {
                members.sort_by_key(|member| {
                    member
                        .section
                        .name
                        .rsplit('.')
                        .next()
                        .and_then(|priority| priority.parse().ok())
                        .unwrap_or(u32::MAX)
                });
            }
            let id = output.add_section(empty_output(name, members));
            homes.fill(
                inputs,
                &kept,
                members,
                id,
                output.section_mut(id),
                &mut padding,
            )?;
        }
        for (index, (_, members)) in outputs.iter().enumerate() {
            let linked = members[0]
                .section
                .linked_to
                .and_then(|other| homes.0[members[0].input][other.index()].as_ref());
            output.sections[index].linked_to = linked.map(|home| home.section);
        }
        let comment = Section {
            entry_size: 1,
            ..Section::new(COMMENT, SHT_PROGBITS, SHF_MERGE | SHF_STRINGS)
        };
        let comment = by_name
            .get(COMMENT)
            .and(output.find_section(COMMENT))
            .unwrap_or_else(|| output.add_section(comment));
        append(
            output.section_mut(comment),
            Cow::Borrowed(SIGNATURE.as_bytes()),
            SIGNATURE.len() as u64,
            1,
            &mut padding,
        )?;
        Ok(homes)
    }

    fn fill<'a>(
        &mut self,
        inputs: &[LinkInput],
        kept: &PerInput<bool>,
        members: &[Member<'a>],
        id: SectionId,
        output: &mut Section<'a>,
        padding: &mut u64,
    ) -> Result<()> {
        let mut pools: HashMap<_, Vec<Member>> = HashMap::default();
        members.iter().for_each(|member| {
            pool_key(member.section)
                .into_iter()
                .for_each(|key| pools.entry(key).or_default().push(*member))
        });
        for member in members {
            let section = member.section;
            let Some(key) = pool_key(section) else {
                let offset = append(
                    output,
                    Cow::Borrowed(&section.data),
                    section.size(),
                    section.align,
                    padding,
                )?;
                self.0[member.input][member.id.index()] = Some(Home {
                    section: id,
                    offset,
                    pieces: Vec::new(),
                });
                continue;
            };
            // A pool lies where its first member would.
            let Some(pooled) = pools.remove(&key) else {
                continue;
            };
            let align = pooled
                .iter()
                .map(|member| member.section.align)
                .max()
                .unwrap_or(1);
            let mut pool = Pool::default();
            let mut maps = Vec::with_capacity(pooled.len());
            for &Member { input, section, .. } in &pooled {
                maps.push(if is_frames(section) {
                    add_frames(&mut pool, &inputs[input], &kept[input], section)?
                } else {
                    pool.add_mergeable(section, align)
                });
            }
            if is_frames(section) {
                pool.data.extend([0; 4]);
            }
            let size = pool.data.len() as u64;
            let offset = append(output, Cow::Owned(pool.data), size, align, padding)?;
            for (member, pieces) in pooled.iter().zip(maps) {
                self.0[member.input][member.id.index()] = Some(Home {
                    section: id,
                    offset,
                    pieces,
                });
            }
        }
        Ok(())
    }

    /// The output section and the offset there of a place in an input; `None` if it was dropped.
    pub fn locate(
        &self,
        input: usize,
        section: SectionId,
        offset: u64,
    ) -> Option<(SectionId, u64)> {
        let home = self.0[input][section.index()].as_ref()?;
        let within =
            match home.pieces[..home.pieces.partition_point(|piece| piece.0 <= offset)].last() {
                Some(&(start, place)) => place?.wrapping_add(offset - start),
                None => offset,
            };
        Some((home.section, home.offset.wrapping_add(within)))
    }

    pub fn is_in_pieces(&self, input: usize, section: SectionId) -> bool {
        self.0[input][section.index()]
            .as_ref()
            .is_some_and(|home| !home.pieces.is_empty())
    }

    /// The inverse of [`Self::locate`], for messages.
    pub fn origins(
        &self,
        inputs: &[LinkInput],
    ) -> impl Fn(SectionId, u64) -> Option<(usize, SectionId, u64)> + use<> {
        let mut whole = Vec::new();
        for (input, LinkInput { image, .. }) in inputs.iter().enumerate() {
            for ((id, member), home) in image.sections_by_id().zip(&self.0[input]) {
                let home = home.as_ref().filter(|home| home.pieces.is_empty());
                whole.extend(
                    home.map(|home| ((home.section, home.offset), member.size(), input, id)),
                );
            }
        }
        whole.sort_unstable();
        move |section, offset| {
            let before = &whole[..whole.partition_point(|member| member.0 <= (section, offset))];
            let &((home, start), size, input, id) = before.last()?;
            (home == section && offset - start < size).then(|| (input, id, offset - start))
        }
    }
}

fn add_frames<'a>(
    pool: &mut Pool<'a>,
    input: &LinkInput,
    kept: &[bool],
    section: &'a Section,
) -> Result<PieceMap> {
    let dropped = |relocation: &&crate::Relocation| {
        relocation
            .target
            .position(input.image)
            .is_some_and(|(home, _)| !kept[home.index()])
    };
    let mut dead: Vec<u64> = section
        .relocations
        .iter()
        .filter(dropped)
        .map(|relocation| relocation.offset)
        .collect();
    dead.sort_unstable();
    let pieces = pool.add_frames(section, &dead).ok_or_else(|| {
        Error::malformed(
            format!(
                "a record of .eh_frame is cut short or lacks its common entry {}",
                input.name
            )
            .trim_end(),
        )
    })?;
    // Common entries are told apart by their bytes alone.
    let in_common_entry = |relocation: &crate::Relocation| {
        let before = &pieces[..pieces.partition_point(|piece| piece.0 <= relocation.offset)];
        let id = before
            .last()
            .and_then(|&(start, _)| section.data.get(start as usize + 4..));
        id.is_some_and(|id| id.starts_with(&[0; 4]))
    };
    if section.relocations.iter().any(in_common_entry) {
        let message = format!(
            "a common entry of .eh_frame holds an address, as `.cfi_personality` makes it, which cannot be linked {}",
            input.name
        );
        return Err(Error::new(ErrorKind::Relocation, message.trim_end()));
    }
    Ok(pieces)
}
