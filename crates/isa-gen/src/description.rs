//! The declarations of a description, sorted by kind, and the check that each is used.

use crate::Result;
use crate::row::Row;
use crate::syntax::{self, Item, Statement};
use foldhash::{HashMap, HashSet};
use std::cell::Cell;

/// A `gpu` statement, with what it inherits.
pub struct Place<'a> {
    pub name: &'a str,
    /// Its ancestors from the oldest, then itself.
    pub line: Vec<&'a str>,
    /// `+feature`, `-feature` and `key=value` words, the oldest first.
    pub settings: Vec<&'a str>,
}

/// A named list of items: a `def`, an `encoding`, a `type`, a `modifier`, a `names` or a `habit`.
pub struct Declaration<'a> {
    pub place: String,
    pub parameters: Vec<&'a str>,
    /// The words after its name, and the same as items.
    pub words: Vec<&'a str>,
    pub items: Vec<Item<'a>>,
    /// How many of its kind came before it.
    pub index: usize,
    used: Cell<bool>,
}

#[derive(Default)]
pub struct Declarations<'a>(HashMap<&'a str, Declaration<'a>>);

#[derive(Default)]
pub struct Description<'a> {
    pub lineage: Vec<Place<'a>>,
    pub definitions: Declarations<'a>,
    pub encodings: Declarations<'a>,
    pub types: Declarations<'a>,
    pub modifiers: Declarations<'a>,
    pub names: Declarations<'a>,
    pub habits: Declarations<'a>,
    pub registers: Vec<Statement<'a>>,
    pub aliases: Vec<Item<'a>>,
    pub rows: Vec<Row<'a>>,
    /// Every flag that some `+flag` sets; a condition may name no other.
    pub flags: HashSet<&'a str>,
}

impl<'a> Declarations<'a> {
    fn add(&mut self, statement: Statement<'a>) -> Result<()> {
        let head = *statement.words.get(1).ok_or("a name is missing")?;
        let (name, parameters) = syntax::call(head).unwrap_or((head, Vec::new()));
        let words = statement.words[2..].to_vec();
        let declaration = Declaration {
            place: statement.place,
            parameters: parameters.into_iter().filter(|p| !p.is_empty()).collect(),
            items: syntax::items(&words)?,
            words,
            index: self.0.len(),
            used: Cell::new(false),
        };
        match self.0.insert(name, declaration) {
            Some(earlier) => Err(format!("`{name}` is already declared at {}", earlier.place)),
            None => Ok(()),
        }
    }

    /// Finds a declaration, and counts it as used.
    pub fn get(&self, name: &str) -> Option<&Declaration<'a>> {
        self.0.get(name).inspect(|found| found.used.set(true))
    }

    /// All of them in the order written, without counting them as used.
    pub fn in_order(&self) -> Vec<(&'a str, &Declaration<'a>)> {
        let mut all: Vec<_> = self.0.iter().map(|(&name, found)| (name, found)).collect();
        all.sort_by_key(|(_, declaration)| declaration.index);
        all
    }
}

impl<'a> Description<'a> {
    pub fn read(files: &'a [(String, String)]) -> Result<Description<'a>> {
        let mut description = Description::default();
        for statement in files
            .iter()
            .flat_map(|(file, text)| syntax::statements(file, text))
        {
            let place = statement.place.clone();
            description
                .add(statement)
                .map_err(|e| format!("{place}: {e}"))?;
        }
        Ok(description)
    }

    fn add(&mut self, statement: Statement<'a>) -> Result<()> {
        let unconditional = statement.words.iter().filter_map(|w| w.rsplit('?').next());
        self.flags
            .extend(unconditional.filter_map(|w| w.strip_prefix('+')));
        match statement.words[0] {
            "gpu" => self.add_place(&statement.words[1..])?,
            "def" => self.definitions.add(statement)?,
            "encoding" => self.encodings.add(statement)?,
            "type" => self.types.add(statement)?,
            "modifier" => self.modifiers.add(statement)?,
            "names" => self.names.add(statement)?,
            "habit" => self.habits.add(statement)?,
            "register" => self.registers.push(statement),
            "alias" => self.aliases.extend(syntax::items(&statement.words[1..])?),
            _ => self.rows.extend(Row::read(&statement)?),
        }
        Ok(())
    }

    fn add_place(&mut self, words: &[&'a str]) -> Result<()> {
        let (name, mut line, mut settings, own) = match words {
            [name, "from", parent, own @ ..] => {
                let parent = self
                    .place(parent)
                    .ok_or("its parent is not declared above")?;
                (*name, parent.line.clone(), parent.settings.clone(), own)
            }
            [name, own @ ..] => (*name, Vec::new(), Vec::new(), own),
            [] => return Err("a name is missing".into()),
        };
        line.push(name);
        settings.extend(own);
        self.lineage.push(Place {
            name,
            line,
            settings,
        });
        Ok(())
    }

    pub fn place(&self, name: &str) -> Option<&Place<'a>> {
        self.lineage.iter().find(|place| place.name == name)
    }

    pub fn check_all_used(&self) -> Result<()> {
        let kinds = [
            &self.definitions,
            &self.encodings,
            &self.types,
            &self.modifiers,
            &self.names,
            &self.habits,
        ];
        let mut all = kinds.into_iter().flat_map(Declarations::in_order);
        match all.find(|(_, declaration)| !declaration.used.get()) {
            Some((name, unused)) => Err(format!("{}: `{name}` is never used", unused.place)),
            None => Ok(()),
        }
    }
}

impl Place<'_> {
    pub fn has_feature(&self, feature: &str) -> bool {
        let last = self.settings.iter().rfind(|word| word[1..] == *feature);
        last.is_some_and(|word| word.starts_with('+'))
    }

    /// The value of a `key=value` setting, or zero.
    pub fn number(&self, key: &str) -> Result<u32> {
        let mut values = self
            .settings
            .iter()
            .filter_map(|word| word.strip_prefix(key)?.strip_prefix('='));
        values.next_back().map_or(Ok(0), syntax::number)
    }
}
