//! The section table, the symbol table and the contents of sections.

use std::io::Write;

use wavesmith_object::elf::*;
use wavesmith_object::{ElfFile, ElfSection, ElfSymbol};

use super::{Dump, Result};
use wavesmith_text::hex;

/// In a relocatable object a symbol's value counts from its section.
pub(super) fn address_of(file: &ElfFile, symbol: &ElfSymbol) -> u64 {
    match symbol.section.filter(|_| file.is_relocatable()) {
        Some(section) => symbol
            .value
            .wrapping_add(file.sections[section as usize].address),
        None => symbol.value,
    }
}

pub(super) fn printable(byte: u8) -> u8 {
    if (b' '..=b'~').contains(&byte) {
        byte
    } else {
        b'.'
    }
}

fn kinds(section: &ElfSection) -> String {
    let (code, stored) = (
        section.flags & SHF_EXECINSTR != 0,
        section.kind != SHT_NOBITS,
    );
    let kinds = [
        (code, "TEXT"),
        (section.flags & SHF_ALLOC != 0 && stored && !code, "DATA"),
        (
            section.flags & (SHF_ALLOC | SHF_WRITE) != 0 && !stored,
            "BSS",
        ),
        (
            section.name.starts_with(".debug")
                || section.name.starts_with(".zdebug")
                || section.name == ".gdb_index",
            "DEBUG",
        ),
    ];
    kinds
        .iter()
        .filter(|kind| kind.0)
        .map(|kind| kind.1)
        .collect::<Vec<_>>()
        .join(", ")
}

impl Dump<'_> {
    pub(super) fn section_headers(&mut self) -> Result {
        let (file, options) = (self.file, self.options);
        let sections = || {
            file.sections
                .iter()
                .filter(|section| options.selects(section))
        };
        let width = sections()
            .map(|section| section.name.len())
            .fold(13, usize::max);
        let pad = |name: &str| format!("{name}{}", " ".repeat(width - name.len()));
        writeln!(
            self.text,
            "\nSections:\nIdx {} Size     VMA              Type",
            pad("Name")
        )?;
        for section in sections() {
            let ElfSection {
                index,
                size,
                address,
                ..
            } = section;
            writeln!(
                self.text,
                "{index:3} {} {size:08x} {address:016x} {}",
                pad(&section.name),
                kinds(section)
            )?;
            self.flush_if_full()?;
        }
        Ok(())
    }

    pub(super) fn symbol_table(&mut self) -> Result {
        self.text.extend_from_slice(b"\nSYMBOL TABLE:\n");
        if self.file.section_of_kind(SHT_SYMTAB).is_none() {
            return Ok(());
        }
        for symbol in self.symbols.iter().skip(1) {
            self.symbol(symbol)?;
            self.flush_if_full()?;
        }
        Ok(())
    }

    fn symbol(&mut self, symbol: &ElfSymbol) -> Result {
        let section = symbol
            .section
            .map(|index| &self.file.sections[index as usize]);
        let common = symbol.section_field == SHN_COMMON || symbol.kind == STT_COMMON;
        let scope = match symbol.binding {
            STB_GNU_UNIQUE => 'u',
            _ if section.is_none() && symbol.section_field != SHN_ABS => ' ',
            STB_LOCAL => 'l',
            STB_WEAK => ' ',
            _ => 'g',
        };
        let weak = if symbol.binding == STB_WEAK { 'w' } else { ' ' };
        // The number of a code object v2 kernel is that of GNU's indirect functions.
        let kind = match symbol.kind {
            STT_AMDGPU_HSA_KERNEL => "i  ",
            STT_FILE => " df",
            STT_SECTION => " d ",
            STT_FUNC => "  F",
            STT_OBJECT | STT_COMMON => "  O",
            _ => "   ",
        };
        let place = match section {
            _ if symbol.section_field == SHN_ABS => "*ABS*",
            _ if common => "*COM*",
            Some(section) => &section.name,
            None => "*UND*",
        };
        let (value, size) = match common {
            true => (
                symbol.size,
                if symbol.section_field == SHN_COMMON {
                    symbol.value
                } else {
                    0
                },
            ),
            false => (address_of(self.file, symbol), symbol.size),
        };
        write!(
            self.text,
            "{value:016x} {scope}{weak}  {kind} {place}\t{size:016x}"
        )?;
        match symbol.other {
            STV_DEFAULT => {}
            STV_INTERNAL => write!(self.text, " .internal")?,
            STV_HIDDEN => write!(self.text, " .hidden")?,
            STV_PROTECTED => write!(self.text, " .protected")?,
            other => write!(self.text, " {other:#04x}")?,
        }
        let name = section
            .filter(|_| symbol.kind == STT_SECTION)
            .map_or(&symbol.name, |section| &section.name);
        Ok(writeln!(self.text, " {}", self.options.shown(name))?)
    }

    pub(super) fn contents(&mut self) -> Result {
        let (file, options) = (self.file, self.options);
        for section in file
            .sections
            .iter()
            .filter(|section| section.size > 0 && options.selects(section))
        {
            writeln!(self.text, "Contents of section {}:", section.name)?;
            if section.kind == SHT_NOBITS {
                let (start, end) = (section.address, section.address.wrapping_add(section.size));
                writeln!(
                    self.text,
                    "<skipping contents of bss section at [{start:04x}, {end:04x})>"
                )?;
            }
            for (offset, row) in (0..).step_by(16).zip(section.data.chunks(16)) {
                self.text.push(b' ');
                hex::push_lower(&mut self.text, section.address.wrapping_add(offset), 4);
                for index in 0..16 {
                    self.text.extend((index % 4 == 0).then_some(b' '));
                    match row.get(index) {
                        Some(&byte) => hex::push_lower(&mut self.text, byte.into(), 2),
                        None => self.text.extend_from_slice(b"  "),
                    }
                }
                self.text.extend_from_slice(b"  ");
                self.text.extend(row.iter().copied().map(printable));
                self.text.push(b'\n');
                self.flush_if_full()?;
            }
        }
        Ok(())
    }
}
