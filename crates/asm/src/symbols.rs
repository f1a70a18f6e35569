//! The symbol table: names, definitions, attributes and numeric labels.

use std::hash::{BuildHasher, Hasher};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use wavesmith_object::elf::STB_LOCAL;

use crate::expr::{AliasId, Value};
use crate::sections::Position;
use crate::source::Site;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SymbolId(u32);

impl SymbolId {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A predefined symbol that follows the registers that instructions name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    Vgprs,
    Agprs,
    Sgprs,
    /// VGPRs and AGPRs together, as a code object v2 kernel declares them.
    AllVgprs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    Undefined,
    Constant(i64),
    Label(Position),
    /// Set to an expression that was not a constant at the time.
    Alias(AliasId),
    Common {
        align: u64,
    },
    Lds {
        align: u64,
    },
    Counter(Counter),
    /// Its definition had an error, so its uses report none.
    Broken,
}

/// Whether and how a symbol reaches the image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// Only looked up so far, or predefined.
    Unlisted,
    Listed,
    /// A numeric label, a use of `.`, or an earlier value of a symbol: there only if a relocation needs it.
    Anonymous,
    /// The name of a section, which stands for its start.
    Section,
}

#[derive(Clone, Debug)]
pub struct Symbol {
    name: (u32, u32),
    pub definition: Definition,
    pub presence: Presence,
    /// An expression holds on to it, so a new value has to be a new symbol.
    pub captured: bool,
    /// Its name now leads to a newer symbol.
    superseded: bool,
    /// `.set` may not give it another value.
    pub is_final: bool,
    pub kind: u8,
    pub binding: Option<u8>,
    pub visibility: u8,
    /// Boxed, since few have one.
    pub size: Option<Box<(Value, Site)>>,
    /// Where a label, an alias or a common symbol was defined.
    pub site: Option<Site>,
}

impl Symbol {
    pub fn is_defined(&self) -> bool {
        self.definition != Definition::Undefined
    }

    /// Its value, if it is a constant and its name still leads to it.
    #[inline(always)]
    pub fn named_constant(&self) -> Option<i64> {
        match self.definition {
            Definition::Constant(value) if !self.superseded => Some(value),
            _ => None,
        }
    }

    pub fn is_local(&self) -> bool {
        self.binding.is_none_or(|binding| binding == STB_LOCAL)
    }

    pub fn list(&mut self) {
        if self.presence == Presence::Unlisted {
            self.presence = Presence::Listed;
        }
    }
}

/// The latest label of one number, and the coming one if something refers to it.
#[derive(Clone, Copy, Default)]
pub struct NumericLabel {
    pub last: Option<SymbolId>,
    pub next: Option<SymbolId>,
}

/// A name, or a family of names that differ only in a last digit. Compilers number their labels and use them nearly in
/// order, so most look-ups find the family in the processor's cache.
#[derive(Clone, Copy)]
struct Entry {
    /// Odd for a family.
    hash: u32,
    /// The name without that digit, as a range of [`Symbols::names`].
    stem: (u32, u32),
    /// The first of its places in [`Symbols::named`]: one, or one for each digit.
    first: u32,
}

/// A name as the table knows it.
struct Key<'n> {
    hash: u32,
    stem: &'n [u8],
    digit: Option<u8>,
}

/// The table takes its top bits and its low bits from a hash.
#[inline(always)]
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

#[derive(Default)]
pub struct Symbols {
    all: Vec<Symbol>,
    names: Vec<u8>,
    by_name: HashTable<Entry>,
    /// The symbol that each name leads to.
    named: Vec<Option<SymbolId>>,
    hasher: RandomState,
    pub numeric: HashMap<u64, NumericLabel>,
    temporaries: u64,
    /// How often a name that had a value was given another.
    pub changes: u64,
}

impl Symbols {
    #[inline(always)]
    fn key<'n>(&self, name: &'n [u8]) -> Key<'n> {
        let (stem, digit) = match name {
            [stem @ .., last @ b'0'..=b'9'] => (stem, Some(last - b'0')),
            _ => (name, None),
        };
        let mut hasher = self.hasher.build_hasher();
        hasher.write(stem);
        let hash = hasher.finish() as u32 & !1 | u32::from(digit.is_some());
        Key { hash, stem, digit }
    }

    /// The name's place in `named`, if it has one.
    #[inline(always)]
    fn place(&self, key: &Key) -> Option<usize> {
        let same = |&Entry { hash, stem, .. }: &Entry| {
            hash == key.hash && self.names[stem.0 as usize..stem.1 as usize] == *key.stem
        };
        let entry = self.by_name.find(spread(key.hash), same)?;
        Some(entry.first as usize + usize::from(key.digit.unwrap_or(0)))
    }

    #[inline(always)]
    pub fn find(&self, name: &[u8]) -> Option<SymbolId> {
        self.named[self.place(&self.key(name))?]
    }

    /// Whether the name has a definition, or a directive such as `.globl` has made it a symbol.
    pub fn is_declared(&self, name: &[u8]) -> bool {
        self.find(name)
            .is_some_and(|id| self[id].is_defined() || self[id].binding.is_some())
    }

    /// The symbol of a name, and whether it has just been added, undefined.
    #[inline(always)]
    pub fn find_or_add(&mut self, name: &[u8]) -> (SymbolId, bool) {
        let key = self.key(name);
        let place = self.place(&key);
        match place.and_then(|place| self.named[place]) {
            Some(id) => (id, false),
            None => (self.add(name, &key, place), true),
        }
    }

    #[inline(never)]
    fn add(&mut self, name: &[u8], key: &Key, place: Option<usize>) -> SymbolId {
        let place = place.unwrap_or_else(|| {
            let (first, start) = (self.named.len(), self.names.len() as u32);
            let entry = Entry {
                hash: key.hash,
                stem: (start, start + key.stem.len() as u32),
                first: first as u32,
            };
            (self.by_name).insert_unique(spread(key.hash), entry, |entry| spread(entry.hash));
            self.named.resize(first + key.digit.map_or(1, |_| 10), None);
            first + usize::from(key.digit.unwrap_or(0))
        });
        let id = self.push(name, Definition::Undefined, Presence::Unlisted);
        self.named[place] = Some(id);
        id
    }

    /// A symbol that no name leads to. It is called `.LtmpN` in listings, as in LLVM's.
    pub fn anonymous(&mut self, definition: Definition) -> SymbolId {
        let mut name = Vec::with_capacity(16);
        while name.is_empty() || self.find(&name).is_some() {
            name.clear();
            name.extend_from_slice(b".Ltmp");
            wavesmith_text::decimal::push(&mut name, self.temporaries);
            self.temporaries += 1;
        }
        self.push(&name, definition, Presence::Anonymous)
    }

    fn push(&mut self, name: &[u8], definition: Definition, presence: Presence) -> SymbolId {
        let start = self.names.len() as u32;
        self.names.extend_from_slice(name);
        self.all.push(Symbol {
            name: (start, self.names.len() as u32),
            definition,
            presence,
            captured: false,
            superseded: false,
            is_final: false,
            kind: 0,
            binding: None,
            visibility: 0,
            size: None,
            site: None,
        });
        SymbolId(self.all.len() as u32 - 1)
    }

    /// Gives the name to a copy of the symbol, and leaves the old one to the expressions that hold it.
    pub fn supersede(&mut self, old: SymbolId) -> SymbolId {
        let new = SymbolId(self.all.len() as u32);
        let mut copy = self[old].clone();
        copy.captured = false;
        self[old].superseded = true;
        if copy.presence == Presence::Section {
            copy.presence = Presence::Unlisted;
        } else {
            self[old].presence = Presence::Anonymous;
            self[old].binding = None;
        }
        self.all.push(copy);
        let place = self.place(&self.key(self.name(old)));
        if let Some(place) = place.filter(|&place| self.named[place] == Some(old)) {
            self.named[place] = Some(new);
        }
        new
    }

    #[inline]
    pub fn name(&self, id: SymbolId) -> &[u8] {
        let (start, end) = self[id].name;
        &self.names[start as usize..end as usize]
    }

    /// The name for a message.
    pub fn shown(&self, id: SymbolId) -> String {
        let awaited = self
            .numeric
            .iter()
            .find(|(_, label)| label.next == Some(id));
        match awaited {
            Some((number, _)) => format!("{number}f"),
            None => crate::diagnostic::shown(self.name(id)),
        }
    }

    /// Whether it stays out of the file's symbol table.
    pub fn is_temporary(&self, id: SymbolId) -> bool {
        self[id].presence == Presence::Anonymous || self.name(id).starts_with(b".L")
    }

    pub fn ids(&self) -> impl Iterator<Item = SymbolId> + use<> {
        (0..self.all.len() as u32).map(SymbolId)
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    /// The names that a mistyped one may have been meant for.
    pub fn defined_names(&self) -> impl Iterator<Item = &[u8]> {
        let named = self.named.iter().flatten();
        (named.filter(|&&id| self[id].is_defined())).map(|&id| self.name(id))
    }
}

impl std::ops::Index<SymbolId> for Symbols {
    type Output = Symbol;

    #[inline]
    fn index(&self, id: SymbolId) -> &Symbol {
        &self.all[id.index()]
    }
}

impl std::ops::IndexMut<SymbolId> for Symbols {
    #[inline]
    fn index_mut(&mut self, id: SymbolId) -> &mut Symbol {
        &mut self.all[id.index()]
    }
}
