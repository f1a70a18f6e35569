//! Function attributes, written in place or through a numbered group.

use std::collections::{BTreeMap, HashMap};

use crate::Error;
use crate::edits::Edits;
use crate::lexer::{Kind, unquote};
use crate::module::{Entity, Module, Sort};

impl Module<'_> {
    fn group_references(&self, function: &Entity) -> impl Iterator<Item = usize> {
        self.level(self.trailer(function))
            .filter(|&index| self.tokens[index].kind == Kind::Group)
    }

    /// What stands between a group's braces.
    fn group(&self, reference: usize) -> Option<std::ops::Range<usize>> {
        self.definition(self.spelling(reference))
            .map(|group| group.tokens.start + 4..group.tokens.end - 1)
    }

    /// The value of a function's string attribute; empty if it has none.
    pub fn attribute(&self, function: &Entity, key: &str) -> Option<Vec<u8>> {
        let groups = self
            .group_references(function)
            .filter_map(|reference| self.group(reference));
        let mut strings = groups
            .chain([self.trailer(function)])
            .flat_map(|tokens| self.level(tokens))
            .filter(|&index| self.tokens[index].kind == Kind::String);
        let is_key = |index: usize| !self.takes_string(index - 1);
        let found = strings
            .find(|&index| is_key(index) && unquote(self.spelling(index)) == key.as_bytes())?;
        Some(if self.is(found + 1, "=") {
            unquote(self.spelling(found + 2))
        } else {
            Vec::new()
        })
    }

    /// A group that is missing may have been the one that marks a block, so it is not passed over.
    pub fn check_groups(&self) -> Result<(), Error> {
        let functions = self.entities.iter().filter(|entity| self.is_kernel(entity));
        match functions
            .flat_map(|function| self.group_references(function))
            .find(|&reference| self.group(reference).is_none())
        {
            Some(missing) => Err(self.error(
                missing,
                format!(
                    "the attribute group `{}` is not defined",
                    self.shown(missing)
                ),
            )),
            None => Ok(()),
        }
    }
}

/// Adds attributes to functions, given by their index. A group that anything else uses is left as it is.
pub fn add(module: &Module, additions: &BTreeMap<usize, String>, edits: &mut Edits) {
    let mut mentions: HashMap<&[u8], usize> = HashMap::new();
    for index in (0..module.tokens.len()).filter(|&index| module.tokens[index].kind == Kind::Group)
    {
        *mentions.entry(module.spelling(index)).or_default() += 1;
    }
    let after = module
        .entities
        .iter()
        .rposition(|entity| matches!(entity.sort, Sort::Attributes | Sort::Function))
        .map_or(0, |last| last + 1);
    let first_number = module.next_number(Kind::Group);
    let mut made: HashMap<String, u64> = HashMap::new();
    for (&index, added) in additions {
        let function = &module.entities[index];
        let old = module
            .group_references(function)
            .find_map(|reference| Some((reference, module.group(reference)?)));
        let contents = match &old {
            // Its definition and this function are its only mentions.
            Some((reference, group)) if mentions[module.spelling(*reference)] == 2 => {
                edits.insert_after(group.end - 1, format!(" {added}"));
                continue;
            }
            Some((_, group)) if !group.is_empty() => {
                format!("{} {added}", module.source(group.clone()))
            }
            _ => added.clone(),
        };
        let fresh = first_number.wrapping_add(made.len() as u64);
        let number = *made.entry(contents).or_insert_with_key(|contents| {
            edits.add_line(after, &format!("attributes #{fresh} = {{ {contents} }}"));
            fresh
        });
        match old {
            Some((reference, _)) => edits.replace(reference..reference + 1, format!("#{number}")),
            None => edits.insert_after(
                end_of_qualifiers(module, function) - 1,
                format!(" #{number}"),
            ),
        }
    }
}

/// Attributes follow `unnamed_addr` and the address space.
fn end_of_qualifiers(module: &Module, function: &Entity) -> usize {
    let trailer = module.trailer(function);
    let is_qualifier = |&index: &usize| {
        matches!(
            module.spelling(index),
            b"unnamed_addr" | b"local_unnamed_addr" | b"addrspace" | b"("
        )
    };
    module
        .level(trailer.clone())
        .find(|index| !is_qualifier(index))
        .unwrap_or(trailer.end)
}
