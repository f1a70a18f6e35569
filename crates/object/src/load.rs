//! Reads a file's sections, symbols and relocations into an image, leaving out the tables that the writer makes.

use std::borrow::Cow;

use foldhash::HashMap;

use crate::elf::*;
use crate::layout::roles::{Role, Table};
use crate::layout::symbols::DYNAMIC_SYMBOL;
use crate::{
    ElfFile, ElfSection, ElfSymbol, Error, ErrorKind, Group, GroupId, Image, Relocation,
    RelocationTarget, Result, Section, SectionId, Symbol, SymbolId, SymbolSection,
};

/// An image, and which entry of the file each of its pieces was.
pub(crate) struct Loaded<'a> {
    pub image: Image<'a>,
    /// For each section of the file.
    pub roles: Vec<Role>,
    /// For each section of the image, its index in the file.
    pub origins: Vec<u32>,
    /// Both with their null symbol, or empty.
    pub symtab: Vec<LoadedSymbol<'a>>,
    pub dynsym: Vec<LoadedSymbol<'a>>,
}

pub(crate) struct LoadedSymbol<'a> {
    pub symbol: ElfSymbol<'a>,
    /// `None` for the symbols that the writer makes.
    pub id: Option<SymbolId>,
}

impl<'a> Image<'a> {
    /// Reads a relocatable object, as an input for [`link`](crate::link).
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        let file = ElfFile::parse(bytes)?;
        if !file.is_relocatable() {
            return Err(Error::new(
                ErrorKind::Foreign,
                "this code object is linked already; only relocatable objects, as from `as -c`, can be linked",
            ));
        }
        let image = Loaded::new(&file)?.image;
        // Names that differ only in such bytes would be taken for one.
        let is_garbled =
            |symbol: &&Symbol| !symbol.is_local() && matches!(symbol.name, Cow::Owned(_));
        if let Some(symbol) = image.symbols.iter().find(is_garbled) {
            return Err(Error::malformed(format!(
                "the name of the symbol `{}` is not UTF-8",
                symbol.name.escape_debug()
            )));
        }
        match image
            .sections
            .iter()
            .find(|section| matches!(section.kind, SHT_RELA | SHT_REL | SHT_GROUP))
        {
            Some(section) => Err(Error::malformed(format!(
                "section `{}` does not name the symbol table and a section of its own",
                section.name
            ))),
            None => Ok(image),
        }
    }
}

/// Finds the tables among a file's sections. Any other section is content, with a placeholder for its number.
fn roles(file: &ElfFile) -> Vec<Role> {
    let mut roles = vec![Role::Content(SectionId(0)); file.sections.len()];
    let mut claim = |section: Option<&ElfSection>, role| {
        if let Some(slot @ Role::Content(_)) =
            section.map(|section| &mut roles[section.index as usize])
        {
            *slot = role;
        }
    };
    let find =
        |test: &dyn Fn(&ElfSection) -> bool| file.sections.iter().find(|section| test(section));
    let strings = |index: u32| {
        file.sections
            .get(index as usize)
            .filter(|section| section.kind == SHT_STRTAB)
    };
    let symtab = file.section_of_kind(SHT_SYMTAB);
    let beside_symtab = |kind| {
        find(&|section| {
            section.kind == kind && symtab.is_some_and(|symtab| symtab.index == section.link)
        })
    };
    claim(file.sections.first(), Role::Null);
    claim(symtab, Role::Table(Table::Symtab));
    claim(
        symtab.and_then(|symtab| strings(symtab.link)),
        Role::Table(Table::Strtab),
    );
    claim(strings(file.section_names), Role::Table(Table::Shstrtab));
    claim(
        beside_symtab(SHT_SYMTAB_SHNDX),
        Role::Table(Table::SymtabShndx),
    );
    if file.is_relocatable() {
        claim(beside_symtab(SHT_LLVM_ADDRSIG), Role::Table(Table::Addrsig));
        for section in file
            .sections
            .iter()
            .filter(|section| symtab.is_some_and(|symtab| symtab.index == section.link))
        {
            match section.kind {
                SHT_RELA | SHT_REL => claim(Some(section), Role::Relocations(SectionId(0))),
                SHT_GROUP => claim(Some(section), Role::Group(GroupId(0))),
                _ => {}
            }
        }
    } else {
        let dynsym = file.section_of_kind(SHT_DYNSYM);
        claim(dynsym, Role::Table(Table::Dynsym));
        claim(
            dynsym.and_then(|dynsym| strings(dynsym.link)),
            Role::Table(Table::Dynstr),
        );
        claim(
            file.section_of_kind(SHT_GNU_HASH),
            Role::Table(Table::GnuHash),
        );
        claim(file.section_of_kind(SHT_HASH), Role::Table(Table::Hash));
        claim(
            file.section_of_kind(SHT_DYNAMIC),
            Role::Table(Table::Dynamic),
        );
        claim(
            find(&|section| section.kind == SHT_RELA && section.flags & SHF_ALLOC != 0),
            Role::Table(Table::RelaDyn),
        );
        claim(
            find(&|section| section.kind == SHT_PROGBITS && section.name == Table::Got.name()),
            Role::Table(Table::Got),
        );
        claim(
            find(&|section| {
                section.kind == SHT_NOBITS && section.name == Table::RelroPadding.name()
            }),
            Role::Table(Table::RelroPadding),
        );
    }
    roles
}

pub(crate) fn content_of<'a>(section: &ElfSection<'a>) -> Section<'a> {
    Section {
        align: section.align.max(1),
        entry_size: section.entry_size,
        data: Cow::Borrowed(section.data),
        nobits_size: if section.kind == SHT_NOBITS {
            section.size
        } else {
            0
        },
        ..Section::new(section.name.clone(), section.kind, section.flags)
    }
}

impl<'a> Loaded<'a> {
    /// Dynamic relocations are left to `lift`.
    pub fn new(file: &ElfFile<'a>) -> Result<Self> {
        let roles = roles(file);
        let contents = roles
            .iter()
            .filter(|it| matches!(it, Role::Content(_)))
            .count();
        let mut loaded = Self {
            image: Image::new(file.header),
            roles,
            origins: Vec::with_capacity(contents),
            symtab: Vec::new(),
            dynsym: Vec::new(),
        };
        loaded.image.sections.reserve_exact(contents);
        for (section, role) in file.sections.iter().zip(&mut loaded.roles) {
            if let Role::Content(id) = role {
                *id = loaded.image.add_section(content_of(section));
                loaded.origins.push(section.index);
            }
        }
        for (id, &index) in loaded.origins.iter().enumerate() {
            let section = &file.sections[index as usize];
            loaded.image.sections[id].linked_to = loaded
                .content(section.link)
                .filter(|_| section.flags & SHF_LINK_ORDER != 0);
        }
        loaded.load_symbols(file)?;
        for section in &file.sections {
            match loaded.roles[section.index as usize] {
                Role::Relocations(_) => loaded.load_relocations(section)?,
                Role::Group(_) => loaded.load_group(section)?,
                Role::Table(Table::Addrsig) => loaded.load_addrsig(section)?,
                _ => {}
            }
        }
        Ok(loaded)
    }

    pub fn content(&self, index: u32) -> Option<SectionId> {
        match self.roles.get(index as usize) {
            Some(&Role::Content(id)) => Some(id),
            _ => None,
        }
    }

    pub fn table<'f>(&self, file: &'f ElfFile<'a>, table: Table) -> Option<&'f ElfSection<'a>> {
        self.roles
            .iter()
            .position(|&role| role == Role::Table(table))
            .map(|index| &file.sections[index])
    }

    /// Those of the image's sections; zero in a relocatable object.
    pub fn addresses(&self, file: &ElfFile) -> Vec<u64> {
        self.origins
            .iter()
            .map(|&index| {
                if file.is_relocatable() {
                    0
                } else {
                    file.sections[index as usize].address
                }
            })
            .collect()
    }

    fn load_symbols(&mut self, file: &ElfFile<'a>) -> Result<()> {
        let read = |table| {
            self.table(file, table)
                .map_or(Ok(Vec::new()), |table| file.symbols_in(table))
        };
        let (symtab, dynsym) = (read(Table::Symtab)?, read(Table::Dynsym)?);
        self.image
            .symbols
            .reserve_exact(symtab.len().max(dynsym.len()));
        self.symtab.reserve(symtab.len());
        self.dynsym.reserve(dynsym.len());
        for (index, symbol) in symtab.into_iter().enumerate() {
            let id = if index == 0 {
                None
            } else {
                self.add_symbol(file, &symbol)
            };
            self.symtab.push(LoadedSymbol { symbol, id });
        }
        let identity = |symbol: &ElfSymbol<'a>| {
            (
                symbol.name.clone(),
                symbol.section,
                symbol.value,
                symbol.size,
                symbol.kind,
                symbol.binding,
                symbol.other,
            )
        };
        let exported = self
            .symtab
            .iter()
            .filter(|loaded| loaded.symbol.binding != STB_LOCAL && !dynsym.is_empty());
        let mut exported: HashMap<_, _> = exported
            .map(|loaded| (identity(&loaded.symbol), loaded.id))
            .collect();
        for (index, symbol) in dynsym.into_iter().enumerate() {
            let id = if index == 0 {
                None
            } else {
                exported
                    .remove(&identity(&symbol))
                    .unwrap_or_else(|| self.add_symbol(file, &symbol))
            };
            self.dynsym.push(LoadedSymbol { symbol, id });
        }
        Ok(())
    }

    /// A symbol that lies in a table, or outside its section, becomes a number: its distance from the section's start.
    fn add_symbol(&mut self, file: &ElfFile, symbol: &ElfSymbol<'a>) -> Option<SymbolId> {
        let home = symbol
            .section
            .map(|index| (&file.sections[index as usize], self.roles[index as usize]));
        let value = symbol.value.wrapping_sub(
            home.filter(|_| !file.is_relocatable())
                .map_or(0, |(section, _)| section.address),
        );
        let place = match home {
            Some(_) if symbol.kind == STT_SECTION => return None,
            Some((_, Role::Table(Table::Dynamic))) if symbol.name == DYNAMIC_SYMBOL => return None,
            Some((_, Role::Group(_))) => SymbolSection::Undefined,
            Some((section, Role::Content(id)))
                if value <= section.size || file.is_relocatable() =>
            {
                SymbolSection::Section(id)
            }
            Some(_) => SymbolSection::Absolute,
            None => match symbol.section_field {
                SHN_UNDEF => SymbolSection::Undefined,
                SHN_COMMON => SymbolSection::Common,
                SHN_AMDGPU_LDS => SymbolSection::Lds,
                _ => SymbolSection::Absolute,
            },
        };
        let ElfSymbol {
            size,
            kind,
            binding,
            ..
        } = *symbol;
        Some(self.image.add_symbol(Symbol {
            name: symbol.name.clone(),
            place,
            value,
            size,
            kind,
            binding,
            visibility: symbol.visibility(),
            temporary: false,
        }))
    }

    /// What the entry `index` of `.symtab` stands for when `user` names it.
    fn target(&self, index: u32, user: &ElfSection) -> Result<RelocationTarget> {
        let target = self
            .symtab
            .get(index as usize)
            .and_then(|loaded| match loaded.id {
                Some(id) => Some(RelocationTarget::Symbol(id)),
                None if index == 0 => Some(RelocationTarget::None),
                None => self
                    .content(loaded.symbol.section?)
                    .map(RelocationTarget::Section),
            });
        target.ok_or_else(|| {
            Error::malformed(format!(
                "section `{}` refers to symbol {index}, which does not exist",
                user.name
            ))
        })
    }

    /// Stands a label in for a section's own symbol.
    fn symbol_for(&mut self, target: RelocationTarget, name: Cow<'a, str>) -> SymbolId {
        let place = target
            .position(&self.image)
            .map_or(SymbolSection::Absolute, |(section, _)| {
                SymbolSection::Section(section)
            });
        target.symbol().unwrap_or_else(|| {
            self.image.add_symbol(Symbol {
                name,
                place,
                temporary: true,
                ..Symbol::default()
            })
        })
    }

    fn load_relocations(&mut self, table: &ElfSection) -> Result<()> {
        let id = self.content(table.info).ok_or_else(|| {
            Error::malformed(format!(
                "section `{}` relocates a section that does not exist",
                table.name
            ))
        })?;
        self.roles[table.index as usize] = Role::Relocations(id);
        let relocations = &mut self.image.section_mut(id).relocations;
        if relocations.is_empty() {
            relocations.reserve_exact(table.relocations().len());
        }
        for record in table.relocations() {
            let mut relocation = Relocation {
                offset: record.offset,
                kind: record.kind(),
                target: self.target(record.symbol, table)?,
                addend: record.addend,
            };
            let section = self.image.section_mut(id);
            if !relocation.lies_in(&section.data) {
                return Err(Error::malformed(format!(
                    "a relocation at {:#x} lies outside section `{}`",
                    relocation.offset, section.name
                )));
            }
            if table.kind == SHT_REL {
                relocation.addend = relocation
                    .kind
                    .loaded_addend(relocation.load(&section.data));
                relocation.store(0, section.data.to_mut());
            }
            section.relocations.push(relocation);
        }
        Ok(())
    }

    fn load_group(&mut self, table: &ElfSection) -> Result<()> {
        let group = GroupId(self.image.groups.len() as u32);
        self.roles[table.index as usize] = Role::Group(group);
        let mut words = table
            .data
            .as_chunks()
            .0
            .iter()
            .map(|&word| u32::from_le_bytes(word));
        let comdat = words.next().is_some_and(|flags| flags & GRP_COMDAT != 0);
        let target = self.target(table.info, table)?;
        let name = target
            .position(&self.image)
            .map_or(Cow::Borrowed(""), |(section, _)| {
                self.image.section(section).name.clone()
            });
        let signature = self.symbol_for(target, name);
        self.image.groups.push(Group { signature, comdat });
        for member in words {
            if let Some(id) = self.content(member) {
                self.image.section_mut(id).group = Some(group);
            }
        }
        Ok(())
    }

    fn load_addrsig(&mut self, table: &ElfSection) -> Result<()> {
        let mut symbols = Vec::new();
        for number in table.data.split_inclusive(|byte| byte & 0x80 == 0) {
            let index = number.iter().rev().fold(0u32, |index, byte| {
                index.saturating_mul(128) | u32::from(byte & 0x7f)
            });
            let target = self.target(index, table)?;
            let name = if target.symbol().is_some() {
                Cow::Borrowed("")
            } else {
                format!(".Lsignificant_{}", symbols.len()).into()
            };
            symbols.push(self.symbol_for(target, name));
        }
        self.image.address_significant = Some(symbols);
        Ok(())
    }
}
