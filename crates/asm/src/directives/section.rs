//! Directives that choose the section, and the attributes that a section's name implies.

use wavesmith_object::elf::*;

use crate::diagnostic::{Help, Result, error};
use crate::scan::{Cursor, Word, is_blank};
use crate::sections::{Attributes, Position, SectionKey, SubsectionId};
use crate::symbols::{Definition, Presence};
use crate::unit::Unit;

const FLAG_LETTERS: [(u8, u64); 10] = [
    (b'a', SHF_ALLOC),
    (b'w', SHF_WRITE),
    (b'x', SHF_EXECINSTR),
    (b'e', SHF_EXCLUDE),
    (b'M', SHF_MERGE),
    (b'S', SHF_STRINGS),
    (b'T', SHF_TLS),
    (b'o', SHF_LINK_ORDER),
    (b'G', SHF_GROUP),
    (b'R', SHF_GNU_RETAIN),
];

const TYPES: [(&str, u32); 8] = [
    ("progbits", SHT_PROGBITS),
    ("nobits", SHT_NOBITS),
    ("note", SHT_NOTE),
    ("init_array", SHT_INIT_ARRAY),
    ("fini_array", SHT_FINI_ARRAY),
    ("preinit_array", SHT_PREINIT_ARRAY),
    ("llvm_offloading", 0x6fff_4c0b),
    ("llvm_lto", 0x6fff_4c0c),
];

impl Attributes {
    /// What `.text.hot` or `.bss` is without being told.
    fn implied_by(name: &str) -> Attributes {
        let family = name
            .get(1..)
            .and_then(|rest| rest.split('.').next())
            .filter(|_| name.starts_with('.'));
        let (kind, flags) = match family.unwrap_or_default() {
            _ if name.starts_with(".note") => (SHT_NOTE, 0),
            "init" | "fini" | "rodata1" | "data1" if name[1..].contains('.') => (SHT_PROGBITS, 0),
            "text" | "init" | "fini" => (SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR),
            "rodata" | "rodata1" => (SHT_PROGBITS, SHF_ALLOC),
            "data" | "data1" => (SHT_PROGBITS, SHF_ALLOC | SHF_WRITE),
            "bss" => (SHT_NOBITS, SHF_ALLOC | SHF_WRITE),
            "tdata" => (SHT_PROGBITS, SHF_ALLOC | SHF_WRITE | SHF_TLS),
            "tbss" => (SHT_NOBITS, SHF_ALLOC | SHF_WRITE | SHF_TLS),
            "init_array" => (SHT_INIT_ARRAY, SHF_ALLOC | SHF_WRITE),
            "fini_array" => (SHT_FINI_ARRAY, SHF_ALLOC | SHF_WRITE),
            "preinit_array" => (SHT_PREINIT_ARRAY, SHF_ALLOC | SHF_WRITE),
            _ => (SHT_PROGBITS, 0),
        };
        Attributes {
            kind,
            flags,
            entry_size: 0,
        }
    }

    /// The attributes of a section that is named and nothing more.
    pub fn usual_for(name: &str) -> Attributes {
        let implied = Attributes::implied_by(name);
        let (flags, entry_size) = match name {
            ".debug_str" | ".debug_line_str" => (SHF_MERGE | SHF_STRINGS, 1),
            ".eh_frame" => (SHF_ALLOC, 0),
            _ => return implied,
        };
        Attributes {
            flags,
            entry_size,
            ..implied
        }
    }

    fn describe(&self) -> String {
        let set = FLAG_LETTERS
            .iter()
            .filter(|(_, flag)| self.flags & flag != 0);
        let letters: String = set.map(|&(letter, _)| letter as char).collect();
        let named = TYPES.iter().find(|(_, kind)| *kind == self.kind);
        let kind = named.map_or(format!("{:#x}", self.kind), |(name, _)| name.to_string());
        match self.entry_size {
            0 => format!("\"{letters}\",@{kind}"),
            size => format!("\"{letters}\",@{kind},{size}"),
        }
    }
}

impl Unit<'_, '_> {
    /// The section with this key, which is made if it is new. Its name becomes a symbol for its start.
    pub fn section(&mut self, key: SectionKey, attributes: Attributes, at: usize) -> usize {
        if let Some(index) = self.scope.sections.find(&key) {
            return index;
        }
        let (symbol, site) = (self.scope.symbol(key.name.as_bytes()), self.input.site(at));
        let index = self.scope.sections.add(key, attributes, site);
        let part = self.scope.sections.part(index, 0);
        let entry = &mut self.scope.symbols[symbol];
        if !entry.is_defined() && entry.binding.is_none() {
            entry.definition = Definition::Label(Position { part, offset: 0 });
            entry.presence = Presence::Section;
        }
        index
    }

    /// The first part of the section that has just this name.
    pub fn plain_section(&mut self, name: &str, attributes: Attributes, at: usize) -> SubsectionId {
        let key = SectionKey {
            name: name.to_owned(),
            ..SectionKey::default()
        };
        let index = self.section(key, attributes, at);
        self.scope.sections.part(index, 0)
    }

    /// Runs `fill` with another section as the current one.
    pub fn within<T>(&mut self, part: SubsectionId, fill: impl FnOnce(&mut Self) -> T) -> T {
        let current = self.scope.sections.enter(part);
        self.lines.drop_pending_row();
        let result = fill(self);
        self.scope.sections.enter(current);
        result
    }

    pub fn open_text_section(&mut self) {
        self.plain_section(".text", Attributes::implied_by(".text"), 0);
        self.scope.sections.current_section().align = 4;
    }

    fn switch_to(&mut self, section: usize, subsection: u32) {
        let part = self.scope.sections.part(section, subsection);
        let previous = self.scope.sections.enter(part);
        self.scope.sections.previous = Some(previous);
        if previous != part {
            self.lines.drop_pending_row();
        }
    }

    fn subsection_number(&mut self, cursor: &mut Cursor) -> Result<u32> {
        match cursor.at_end() {
            true => Ok(0),
            false => Ok(self
                .scope
                .constant_in(cursor, 0..=i32::MAX.into(), "the subsection")?
                as u32),
        }
    }

    pub(super) fn named_section(&mut self, cursor: &mut Cursor, directive: Word) -> Result {
        let name = directive
            .to_string()
            .to_ascii_lowercase()
            .replace("hsa", "");
        let subsection = self.subsection_number(cursor)?;
        let part = self.plain_section(&name, Attributes::implied_by(&name), directive.start);
        self.switch_to(self.scope.sections[part].section, subsection);
        Ok(())
    }

    pub(super) fn subsection(&mut self, cursor: &mut Cursor) -> Result {
        let (subsection, section) = (
            self.subsection_number(cursor)?,
            self.scope.sections.out().section,
        );
        self.switch_to(section, subsection);
        Ok(())
    }

    pub(super) fn previous_section(&mut self, directive: Word) -> Result {
        let previous = self
            .scope
            .sections
            .previous
            .ok_or_else(|| directive.error("there is no previous section"))?;
        self.switch_to(
            self.scope.sections[previous].section,
            self.scope.sections[previous].subsection,
        );
        Ok(())
    }

    pub(super) fn pop_section(&mut self, directive: Word) -> Result {
        let saved = self.scope.sections.stack.pop();
        let (current, previous) =
            saved.ok_or_else(|| directive.error("this `.popsection` has no `.pushsection`"))?;
        self.scope.sections.enter(current);
        self.scope.sections.previous = previous;
        self.lines.drop_pending_row();
        Ok(())
    }

    /// `NAME[, SUBSECTION][, "FLAGS"[, @TYPE[, ENTRY_SIZE][, LINKED_TO][, GROUP[, comdat]][, unique, N]]]`
    pub(super) fn section_directive(&mut self, cursor: &mut Cursor, push: bool) -> Result {
        let name = section_name(cursor)?;
        let mut key = SectionKey {
            name: String::from_utf8_lossy(name.text).into_owned(),
            ..SectionKey::default()
        };
        let (mut subsection, mut comdat) = (0, false);
        let mut described = cursor.eat(b',');
        if described && push && cursor.next_byte() != b'"' {
            subsection = self.subsection_number(cursor)?;
            described = cursor.eat(b',');
        }
        let (mut attributes, mut has_type) = (Attributes::usual_for(&key.name), false);
        if described {
            attributes = Attributes::implied_by(&key.name);
            let start = cursor.start();
            comdat = self.section_details(cursor, &mut key, &mut attributes)?;
            let details = cursor.text[start..cursor.at].trim_ascii_end();
            (described, has_type) = (details != b"\"\"", details.contains(&b','));
        }
        cursor.expect_end()?;
        let count = self.scope.sections.all.len();
        let index = self.section(key, attributes, name.start);
        let is_new = index == count;
        if push {
            self.scope
                .sections
                .stack
                .push((self.scope.sections.current(), self.scope.sections.previous));
        }
        self.switch_to(index, subsection);
        let section = &mut self.scope.sections.all[index];
        section.comdat |= comdat && is_new;
        if !has_type {
            attributes.kind = section.attributes.kind;
        }
        if described && section.attributes != attributes {
            let (before, now) = (section.attributes.describe(), attributes.describe());
            return Err(name
                .error(format!(
                    "section `{name}` is {before}, and cannot become {now}"
                ))
                .help("`,unique,1` after the type makes another section of the same name"));
        }
        Ok(())
    }

    /// Reads from the flags on, and says whether the group is a COMDAT one.
    fn section_details(
        &mut self,
        cursor: &mut Cursor,
        key: &mut SectionKey,
        attributes: &mut Attributes,
    ) -> Result<bool> {
        if cursor.next_byte() == b'#' {
            attributes.flags |= spelled_flags(cursor)?;
            return Ok(false);
        }
        let letters = cursor.quoted()?;
        attributes.flags |= section_flags(letters)?;
        let mut comdat = false;
        if letters.text.contains(&b'?') {
            let current = self.scope.sections.current_section();
            (key.group, comdat) = (current.key.group, current.comdat);
        }
        if cursor.eat(b',') {
            attributes.kind = section_type(cursor)?;
        }
        let detail = |cursor: &mut Cursor, what: &str| match cursor.eat(b',') {
            true => Ok(()),
            false => Err(cursor.expected(&format!("`,` and {what}"))),
        };
        if attributes.flags & SHF_MERGE != 0 {
            detail(cursor, "the size of an entry, which the flag `M` needs")?;
            attributes.entry_size =
                self.scope
                    .constant_in(cursor, 1..=i64::MAX, "the size of an entry")?;
        }
        if attributes.flags & SHF_LINK_ORDER != 0 {
            detail(cursor, "a symbol, which the flag `o` needs")?;
            if !cursor.eat(b'0') {
                let name = cursor.name("the name of a symbol")?;
                key.linked_to = Some(self.scope.symbol(name.text));
            }
        }
        if attributes.flags & SHF_GROUP != 0 {
            detail(cursor, "the name of a group, which the flag `G` needs")?;
            key.group = Some(self.scope.symbol(section_name(cursor)?.text));
            comdat = option(cursor, "comdat");
            attributes.flags &= !SHF_GROUP;
        }
        if option(cursor, "unique") {
            detail(cursor, "a number")?;
            key.unique = Some(self.scope.constant_in(
                cursor,
                0..=i64::from(u32::MAX) - 1,
                "the number",
            )? as u32);
        }
        Ok(comdat)
    }

    /// A string in `.comment`, which starts with an empty one.
    pub(super) fn ident(&mut self, cursor: &mut Cursor) -> Result {
        let text = cursor.quoted()?;
        let attributes = Attributes {
            kind: SHT_PROGBITS,
            flags: SHF_MERGE | SHF_STRINGS,
            entry_size: 1,
        };
        let part = self.plain_section(".comment", attributes, text.start);
        self.within(part, |this| {
            let data = &mut this.scope.sections.out().data;
            data.extend(data.is_empty().then_some(0));
            data.extend(text.text.iter().chain(&[0]));
        });
        Ok(())
    }
}

/// Reads `, WORD` if that comes next.
fn option(cursor: &mut Cursor, word: &str) -> bool {
    let mut ahead = *cursor;
    let found = ahead.eat(b',') && ahead.name("").is_ok_and(|name| name.is(word));
    if found {
        *cursor = ahead;
    }
    found
}

/// Unlike a symbol's, a section's name may have hyphens and the like without quotes.
fn section_name<'t>(cursor: &mut Cursor<'t>) -> Result<Word<'t>> {
    if cursor.next_byte() == b'"' {
        return cursor.quoted();
    }
    let start = cursor.at;
    cursor.word();
    while !is_blank(cursor.peek()) && cursor.peek() != b',' && !cursor.at_end() {
        cursor.at += 1;
    }
    match cursor.text.get(start..cursor.at) {
        Some(text @ [_, ..]) => Ok(Word { text, start }),
        _ => Err(cursor.expected("a name")),
    }
}

fn section_flags(letters: Word) -> Result<u64> {
    if letters.text.first().is_some_and(u8::is_ascii_digit) {
        let number = Cursor::new(letters.text, 0)
            .integer()
            .ok()
            .and_then(|n| n.try_into().ok());
        return number.ok_or_else(|| letters.error(format!("`{letters}` is not a number")));
    }
    let flag = |(index, letter): (usize, &u8)| match FLAG_LETTERS
        .iter()
        .find(|(known, _)| known == letter)
    {
        Some(&(_, flag)) => Ok(flag),
        None if *letter == b'?' => Ok(0),
        None => {
            let at = letters.start + index;
            Err(error(
                at..at + 1,
                format!("unknown section flag `{}`", letter.escape_ascii()),
            )
            .help("the flags are a, w, x, e, M, S, T, o, G, R and ?"))
        }
    };
    letters
        .text
        .iter()
        .enumerate()
        .map(flag)
        .try_fold(0, |all, flag| Ok(all | flag?))
}

/// Sun's spelling: `#alloc, #write`.
fn spelled_flags(cursor: &mut Cursor) -> Result<u64> {
    let mut flags = 0;
    while flags == 0 || cursor.eat(b',') {
        cursor.expect(b'#')?;
        let name = cursor.name("a flag such as `alloc`")?;
        flags |= match name.text {
            b"alloc" => SHF_ALLOC,
            b"write" => SHF_WRITE,
            b"execinstr" => SHF_EXECINSTR,
            b"tls" => SHF_TLS,
            _ => {
                return Err(name
                    .error(format!("unknown section flag `#{name}`"))
                    .help("the flags are #alloc, #write, #execinstr and #tls"));
            }
        };
    }
    Ok(flags)
}

fn section_type(cursor: &mut Cursor) -> Result<u32> {
    if !(cursor.eat(b'@') || cursor.eat(b'%') || cursor.peek() == b'"') {
        return Err(cursor.expected("a type such as `@progbits`"));
    }
    let start = cursor.at;
    if cursor.peek().is_ascii_digit() {
        return u32::try_from(cursor.integer()?)
            .map_err(|_| error(start..cursor.at, "a section's type has 32 bits"));
    }
    let name = cursor.name("a type such as `progbits`")?;
    let known = TYPES.iter().find(|(known, _)| name.is(known));
    known.map(|&(_, kind)| kind).ok_or_else(|| {
        name.error(format!("unknown section type `{name}`"))
            .help(format!(
                "the types are {}, or a number",
                TYPES.map(|(name, _)| name).join(", ")
            ))
    })
}
