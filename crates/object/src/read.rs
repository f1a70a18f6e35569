//! A view of an AMDGPU ELF file that borrows its bytes. Every size and index is checked before it is used.

use std::borrow::Cow;

use crate::ElfNote;
use wavesmith_target::Target;

use crate::elf::*;
use crate::records::{FileHeader, MAGIC, RelocationRecord, SectionHeader, Segment, SymbolRecord};
use crate::{Error, ErrorKind, FileKind, Header, Result};

/// A parsed file. Parsing reads only the section and segment tables.
#[derive(Clone, Debug)]
pub struct ElfFile<'a> {
    pub header: Header,
    /// An `ET_*` number.
    pub kind: u16,
    /// By their index in the file, the null section included.
    pub sections: Vec<ElfSection<'a>>,
    pub segments: Vec<Segment>,
    pub(crate) record: FileHeader,
    pub(crate) bytes: &'a [u8],
    /// The index of the table of section names.
    pub(crate) section_names: u32,
}

#[derive(Clone, Debug)]
pub struct ElfSection<'a> {
    pub index: u32,
    pub name: Cow<'a, str>,
    /// An `SHT_*` number.
    pub kind: u32,
    pub flags: u64,
    pub address: u64,
    pub offset: u64,
    pub size: u64,
    pub link: u32,
    pub info: u32,
    pub align: u64,
    pub entry_size: u64,
    /// Empty for `SHT_NOBITS`.
    pub data: &'a [u8],
    pub(crate) name_offset: u32,
}

#[derive(Clone, Debug)]
pub struct ElfSymbol<'a> {
    pub name: Cow<'a, str>,
    /// An offset in the section in a relocatable object, an address in a linked one.
    pub value: u64,
    pub size: u64,
    /// An `STT_*` number.
    pub kind: u8,
    /// An `STB_*` number.
    pub binding: u8,
    /// The whole of `st_other`; its low two bits are the visibility.
    pub other: u8,
    /// A valid index into [`ElfFile::sections`] if the symbol is defined in a section.
    pub section: Option<u32>,
    /// `st_shndx` as stored, which tells `SHN_UNDEF`, `SHN_ABS`, `SHN_COMMON` and `SHN_AMDGPU_LDS` apart.
    pub section_field: u16,
    pub(crate) name_offset: u32,
}

#[inline]
fn span(bytes: &[u8], offset: u64, size: u64, what: impl FnOnce() -> String) -> Result<&[u8]> {
    let end = u128::from(offset) + u128::from(size);
    if end > bytes.len() as u128 {
        let message = format!(
            "the file is cut short or damaged: {} ends at byte {end}, but there are only {}",
            what(),
            bytes.len()
        );
        return Err(Error::new(ErrorKind::Truncated, message));
    }
    Ok(&bytes[offset as usize..end as usize])
}

/// The NUL-terminated string at `offset` of a string table.
#[inline]
pub(crate) fn string_at(table: &[u8], offset: u32) -> Option<&[u8]> {
    match table.get(offset as usize..)? {
        [] if offset == 0 => Some(&[]),
        rest => Some(&rest[..memchr::memchr(0, rest)?]),
    }
}

/// A string table. It is checked for UTF-8 as a whole, which is sooner done than name by name.
#[derive(Clone, Copy)]
struct NameTable<'a> {
    bytes: &'a [u8],
    /// Empty if the bytes are not UTF-8.
    text: &'a str,
}

impl<'a> NameTable<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        let text = str::from_utf8(bytes).unwrap_or_default();
        Self { bytes, text }
    }

    #[inline]
    fn name_at(self, offset: u32) -> Option<Cow<'a, str>> {
        let (bytes, start) = (string_at(self.bytes, offset)?, offset as usize);
        let text = self.text.get(start..start + bytes.len());
        Some(text.map_or_else(|| name_text(bytes), Cow::Borrowed))
    }
}

/// A name as text. A byte that is not UTF-8 becomes `\xNN`, so that names which differ in such bytes stay apart.
pub fn name_text(bytes: &[u8]) -> Cow<'_, str> {
    let escaped =
        |chunk: std::str::Utf8Chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii());
    std::str::from_utf8(bytes).map_or_else(
        |_| Cow::Owned(bytes.utf8_chunks().map(escaped).collect()),
        Cow::Borrowed,
    )
}

fn file_header(bytes: &[u8]) -> Result<FileHeader> {
    let foreign = |what: &str| {
        Err(Error::new(
            ErrorKind::Foreign,
            format!("not an AMD GPU code object: {what}"),
        ))
    };
    if !bytes.starts_with(&MAGIC.to_le_bytes()) {
        return foreign(match bytes {
            [] => "the file is empty",
            [b'B', b'C', 0xc0, 0xde, ..] => "this is LLVM bitcode, which has yet to be compiled",
            [b'M', b'Z', ..] => "this is a Windows program or library",
            [b'C', b'C', b'O', b'B', ..] => "this is a compressed offload bundle",
            _ if bytes.starts_with(b"__CLANG_OFFLOAD_BUNDLE__") => "this is an offload bundle",
            _ if bytes.starts_with(b"!<arch>\n") => "this is a static archive",
            _ => "it does not start like an ELF file",
        });
    }
    let start = span(bytes, 0, FileHeader::SIZE as u64, || {
        "the ELF header".to_owned()
    })?;
    let header = FileHeader::from_bytes(&start.as_chunks().0[0]);
    match (header.byte_order, header.machine, header.class) {
        (1, EM_AMDGPU, 2) => Ok(header),
        (1, EM_AMDGPU, _) => foreign("this is a 32-bit ELF file, as for the R600 family"),
        (1, 3 | 62, _) => foreign("this ELF file is for x86"),
        (1, 183, _) => foreign("this ELF file is for AArch64"),
        (1, 190, _) => foreign("this ELF file is for NVIDIA GPUs"),
        (1, machine, _) => foreign(&format!("this ELF file is for machine {machine}")),
        _ => foreign("this ELF file is not little-endian"),
    }
}

fn section_headers<'a>(
    bytes: &'a [u8],
    header: &FileHeader,
) -> Result<&'a [[u8; SectionHeader::SIZE]]> {
    if header.section_table == 0 {
        return Ok(&[]);
    }
    if usize::from(header.section_size) != SectionHeader::SIZE {
        return Err(Error::malformed(format!(
            "section headers are said to have {} bytes, not 64",
            header.section_size
        )));
    }
    let table = |count: u64| {
        span(
            bytes,
            header.section_table,
            count.saturating_mul(64),
            || "the section table".to_owned(),
        )
    };
    // A count that does not fit the file header is the size of section 0.
    let count = match header.section_count {
        0 => SectionHeader::from_bytes(&table(1)?.as_chunks().0[0]).size,
        count => u64::from(count),
    };
    Ok(table(count)?.as_chunks().0)
}

impl<'a> ElfFile<'a> {
    /// Whether `bytes` start like an AMDGPU ELF file.
    pub fn is_code_object(bytes: &[u8]) -> bool {
        bytes.starts_with(b"\x7fELF\x02\x01") && bytes.get(18..20) == Some(&EM_AMDGPU.to_le_bytes())
    }

    /// Bytes after the file's end are allowed; see [`Self::extent`].
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let record = file_header(bytes)?;
        let headers = section_headers(bytes, &record)?;
        let section_names = match (record.section_names, headers.first()) {
            (SHN_XINDEX, Some(first)) => SectionHeader::from_bytes(first).link,
            (index, _) => u32::from(index),
        };
        let names = match headers
            .get(section_names as usize)
            .map(SectionHeader::from_bytes)
        {
            _ if section_names == 0 || headers.is_empty() => None,
            Some(table) => Some(span(bytes, table.offset, table.size, || {
                "the table of section names".to_owned()
            })?),
            None => {
                return Err(Error::malformed(format!(
                    "the section names are said to be in section {section_names}, which does not exist"
                )));
            }
        };
        let names = names.map(NameTable::new);
        let mut sections = Vec::with_capacity(headers.len());
        for (index, header) in (0..).zip(headers.iter().map(SectionHeader::from_bytes)) {
            let name = names.map_or(Some("".into()), |names| names.name_at(header.name));
            let name = name.ok_or_else(|| {
                Error::malformed(format!(
                    "the name of section {index} lies outside the table of names"
                ))
            })?;
            let SectionHeader {
                kind,
                flags,
                address,
                offset,
                size,
                link,
                info,
                align,
                entry_size,
                name: name_offset,
            } = header;
            let data = match kind {
                SHT_NULL | SHT_NOBITS => &[],
                _ => span(bytes, offset, size, || {
                    format!("section `{}`", name.escape_debug())
                })?,
            };
            sections.push(ElfSection {
                index,
                name,
                kind,
                flags,
                address,
                offset,
                size,
                link,
                info,
                align,
                entry_size,
                data,
                name_offset,
            });
        }
        let mut segments = Vec::new();
        if record.segment_count != 0 {
            if usize::from(record.segment_size) != Segment::SIZE {
                return Err(Error::malformed(format!(
                    "program headers are said to have {} bytes, not 56",
                    record.segment_size
                )));
            }
            let size = u64::from(record.segment_count) * Segment::SIZE as u64;
            let table = span(bytes, record.segment_table, size, || {
                "the program header table".to_owned()
            })?;
            segments.extend(table.as_chunks().0.iter().map(Segment::from_bytes));
        }
        for (index, segment) in segments
            .iter()
            .enumerate()
            .filter(|(_, segment)| segment.kind == PT_LOAD && segment.file_size != 0)
        {
            span(bytes, segment.offset, segment.file_size, || {
                format!("segment {index}")
            })?;
        }
        let header = Header {
            os_abi: record.os_abi,
            abi_version: record.abi_version as u8,
            flags: record.flags,
        };
        Ok(Self {
            header,
            kind: record.kind,
            sections,
            segments,
            record,
            bytes,
            section_names,
        })
    }

    /// All the bytes that were given to [`Self::parse`].
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// Where the last table, section or loaded segment ends: the size of a file that is embedded in other data.
    pub fn extent(&self) -> usize {
        let table = |offset: u64, count: usize, size: usize| {
            if count == 0 {
                0
            } else {
                offset + (count * size) as u64
            }
        };
        let tables = [
            FileHeader::SIZE as u64,
            table(
                self.record.section_table,
                self.sections.len(),
                SectionHeader::SIZE,
            ),
            table(
                self.record.segment_table,
                self.segments.len(),
                Segment::SIZE,
            ),
        ];
        let sections = self
            .sections
            .iter()
            .filter(|section| !section.data.is_empty())
            .map(|section| section.offset + section.size);
        let loaded = self
            .segments
            .iter()
            .filter(|segment| segment.kind == PT_LOAD && segment.file_size != 0);
        sections
            .chain(loaded.map(|segment| segment.offset + segment.file_size))
            .chain(tables)
            .max()
            .unwrap_or(0) as usize
    }

    pub fn is_relocatable(&self) -> bool {
        self.kind == ET_REL
    }

    pub fn file_kind(&self) -> FileKind {
        if self.is_relocatable() {
            FileKind::Relocatable
        } else {
            FileKind::Loadable
        }
    }

    /// The target that the header names, or else the note that does so in code object v2 and before.
    pub fn target(&self) -> Option<Target> {
        (self.header.target()).or_else(|| self.notes().find_map(|note| note.target()))
    }

    /// The first section of this name.
    pub fn section_named(&self, name: &str) -> Option<&ElfSection<'a>> {
        self.sections.iter().find(|section| section.name == name)
    }

    /// The first section of this `SHT_*` kind.
    pub fn section_of_kind(&self, kind: u32) -> Option<&ElfSection<'a>> {
        self.sections.iter().find(|section| section.kind == kind)
    }

    /// The section that `section` names in its `sh_link`.
    fn linked_section(&self, section: &ElfSection<'a>) -> Result<&ElfSection<'a>> {
        let missing = || {
            Error::malformed(format!(
                "section `{}` refers to section {}, which does not exist",
                section.name, section.link
            ))
        };
        self.sections.get(section.link as usize).ok_or_else(missing)
    }

    /// The symbols of `.symtab`, or of `.dynsym` in a stripped file, by their index (the null symbol included).
    pub fn symbols(&self) -> Result<Vec<ElfSymbol<'a>>> {
        match self
            .section_of_kind(SHT_SYMTAB)
            .or_else(|| self.section_of_kind(SHT_DYNSYM))
        {
            Some(table) => self.symbols_in(table),
            None => Ok(Vec::new()),
        }
    }

    /// The symbols of one table, by their index (the null symbol included).
    pub fn symbols_in(&self, table: &ElfSection<'a>) -> Result<Vec<ElfSymbol<'a>>> {
        let names = NameTable::new(self.linked_section(table)?.data);
        let wide = self
            .sections
            .iter()
            .find(|section| section.kind == SHT_SYMTAB_SHNDX && section.link == table.index);
        let wide: &[[u8; 4]] = wide.map_or(&[], |section| section.data.as_chunks().0);
        let records = table.data.as_chunks().0;
        let mut symbols = Vec::with_capacity(records.len());
        for (index, record) in records.iter().map(SymbolRecord::from_bytes).enumerate() {
            let bad =
                |what: &str| Error::malformed(format!("symbol {index} of `{}` {what}", table.name));
            let name = names
                .name_at(record.name)
                .ok_or_else(|| bad("has its name outside the string table"))?;
            let section = match record.section {
                SHN_XINDEX => Some(u32::from_le_bytes(
                    *wide
                        .get(index)
                        .ok_or_else(|| bad("lacks its extended section index"))?,
                )),
                SHN_UNDEF | SHN_LORESERVE.. => None,
                index => Some(u32::from(index)),
            };
            if section.is_some_and(|section| section as usize >= self.sections.len()) {
                return Err(bad("is in a section that does not exist"));
            }
            symbols.push(ElfSymbol {
                name,
                value: record.value,
                size: record.size,
                kind: record.info & 0xf,
                binding: record.info >> 4,
                other: record.other,
                section,
                section_field: record.section,
                name_offset: record.name,
            });
        }
        Ok(symbols)
    }

    pub fn notes(&self) -> impl Iterator<Item = ElfNote<'a>> {
        self.note_data().flat_map(ElfNote::all)
    }

    /// The contents of the note sections, or of the note segments of a file without sections.
    pub fn note_data(&self) -> impl Iterator<Item = &'a [u8]> {
        let sections = self.sections.iter().filter(|it| it.kind == SHT_NOTE);
        let segments = self
            .segments
            .iter()
            .filter(|segment| segment.kind == PT_NOTE && self.sections.is_empty())
            .filter_map(|it| span(self.bytes, it.offset, it.file_size, String::new).ok());
        sections.map(|section| section.data).chain(segments)
    }
}

impl<'a> ElfSection<'a> {
    pub fn is_code(&self) -> bool {
        self.flags & SHF_EXECINSTR != 0 && self.kind != SHT_NOBITS
    }

    /// The records of an `SHT_RELA` or `SHT_REL` section; none for any other. Their symbol indices are not checked.
    pub fn relocations(&self) -> impl ExactSizeIterator<Item = RelocationRecord> + use<'a> {
        let data = if matches!(self.kind, SHT_RELA | SHT_REL) {
            self.data
        } else {
            &[]
        };
        data.chunks_exact(if self.kind == SHT_REL {
            16
        } else {
            RelocationRecord::SIZE
        })
        .map(|bytes| {
            let mut record = [0; RelocationRecord::SIZE];
            record[..bytes.len()].copy_from_slice(bytes);
            RelocationRecord::from_bytes(&record)
        })
    }
}

impl ElfSymbol<'_> {
    /// An `STV_*` number.
    pub fn visibility(&self) -> u8 {
        self.other & 3
    }
}
