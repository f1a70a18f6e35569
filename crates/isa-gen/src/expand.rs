//! Expands items for one GPU: tests conditions, substitutes parameters and follows calls.

use crate::Result;
use crate::description::{Description, Place};
use crate::syntax::{self, Body, Item};
use std::borrow::Cow;

/// The words that items came to.
#[derive(Clone, Default)]
pub struct Expansion {
    pub words: Vec<String>,
    /// The first setting of a flag stands, so that a row overrides the definitions that it calls.
    flags: Vec<(String, bool)>,
    pub forms: Vec<Expansion>,
}

#[derive(Clone, Copy)]
pub struct Expander<'a> {
    pub description: &'a Description<'a>,
    pub place: &'a Place<'a>,
}

type Arguments<'a> = [(String, &'a str)];

impl Expansion {
    pub fn flag(&self, name: &str) -> Option<bool> {
        let setting = self.flags.iter().find(|(flag, _)| flag == name);
        setting.map(|&(_, on)| on)
    }

    pub fn has(&self, name: &str) -> bool {
        self.flag(name) == Some(true)
    }

    pub fn flags(&self) -> impl Iterator<Item = &str> {
        self.flags
            .iter()
            .filter(|(_, on)| *on)
            .map(|(name, _)| name.as_str())
    }

    /// Its words and flags as one string, to compare it with others.
    pub fn summary(&self) -> String {
        format!("{:?} {:?}", self.words, self.flags)
    }

    /// The value of the last `key=value` word.
    pub fn setting(&self, key: &str) -> Option<&str> {
        let mut values = self
            .words
            .iter()
            .filter_map(|word| word.strip_prefix(key)?.strip_prefix('='));
        values.next_back()
    }
}

impl Expander<'_> {
    pub fn expand(self, items: &[Item]) -> Result<Expansion> {
        let mut out = Expansion::default();
        self.expand_into(items, &[], &mut out)?;
        Ok(out)
    }

    pub fn expand_into(
        self,
        items: &[Item],
        arguments: &Arguments,
        out: &mut Expansion,
    ) -> Result<()> {
        for item in items {
            if let Some(condition) = item.condition
                && !self.holds(&substitute(condition, arguments), out)?
            {
                continue;
            }
            match &item.body {
                Body::Word(word) => self.add_word(&substitute(word, arguments), out)?,
                Body::Block(inner) => self.expand_into(inner, arguments, out)?,
                Body::Form(inner) => {
                    let form = self.nested(inner, arguments, out)?;
                    out.forms.push(form);
                }
                Body::Scope(inner) => {
                    let scope = self.nested(inner, arguments, out)?;
                    out.forms.extend(scope.forms);
                }
            }
        }
        Ok(())
    }

    /// Expands items on top of a copy of what came before them.
    fn nested(self, items: &[Item], arguments: &Arguments, outer: &Expansion) -> Result<Expansion> {
        let mut inner = Expansion {
            words: outer.words.clone(),
            flags: outer.flags.clone(),
            forms: Vec::new(),
        };
        self.expand_into(items, arguments, &mut inner)?;
        Ok(inner)
    }

    pub fn add_word(self, word: &str, out: &mut Expansion) -> Result<()> {
        if word.starts_with('/') {
            // Options of a parameter that was left out.
            return Ok(());
        }
        if word.contains('$') {
            return Err(format!("`{word}` names a parameter that is not declared"));
        }
        if let Some((name, values)) = syntax::call(word) {
            let definition = self.description.definitions.get(name);
            let definition = definition.ok_or_else(|| format!("`{name}` is not defined"))?;
            if values.len() > definition.parameters.len().max(1) {
                return Err(format!("`{word}` has too many arguments"));
            }
            let names = definition.parameters.iter().map(|name| format!("${name}"));
            let arguments: Vec<_> = names
                .zip(values.into_iter().chain(std::iter::repeat("")))
                .collect();
            return self.expand_into(&definition.items, &arguments, out);
        }
        match word
            .strip_prefix(['+', '-'])
            .filter(|name| !name.contains(':'))
        {
            Some(name) if out.flag(name).is_none() => {
                out.flags.push((name.to_owned(), word.starts_with('+')))
            }
            Some(_) => {}
            None if word.is_empty() => {}
            None => out.words.push(word.to_owned()),
        }
        Ok(())
    }

    /// Tests `a&b|c`, where `&` binds more tightly.
    pub fn holds(self, condition: &str, state: &Expansion) -> Result<bool> {
        let mut any = false;
        for alternative in condition.split('|') {
            let mut all = true;
            for term in alternative.split('&') {
                all &= match term.strip_prefix('!') {
                    Some(atom) => !self.atom(atom, state)?,
                    None => self.atom(term, state)?,
                };
            }
            any |= all;
        }
        Ok(any)
    }

    fn atom(self, atom: &str, state: &Expansion) -> Result<bool> {
        // A parameter that was left out, perhaps with options or a property after it.
        if atom.is_empty() || atom.starts_with(['/', '.']) {
            return Ok(false);
        }
        if atom.starts_with(|c: char| c.is_ascii_digit()) {
            let descends = |name: &str| match self.description.place(name) {
                Some(_) => Ok(self.place.line.contains(&name)),
                None => Err(format!("`{name}` is not in the lineage")),
            };
            return match atom.split_once('-') {
                Some((from, until)) => Ok(descends(from)? && !descends(until)?),
                None => descends(atom),
            };
        }
        if let Some((kind, property)) = atom.split_once('.') {
            return Ok(self.type_options(kind)?.contains(&property));
        }
        if self.description.flags.contains(atom) {
            return Ok(state
                .flag(atom)
                .unwrap_or_else(|| self.place.has_feature(atom)));
        }
        match self.type_options(atom) {
            Ok(_) => Ok(true),
            Err(_) => Err(format!("the condition `{atom}` is no GPU, flag or type")),
        }
    }
}

impl<'a> Expander<'a> {
    /// The options of `type/option/option`: those that the type declares, then those written.
    pub fn type_options<'t>(self, text: &'t str) -> Result<Vec<&'t str>>
    where
        'a: 't,
    {
        let mut parts = text.split('/');
        let name = parts.next().unwrap_or_default();
        let declared = self.description.types.get(name);
        let mut options = declared
            .ok_or_else(|| format!("`{name}` is not a type"))?
            .words
            .clone();
        for option in parts.filter(|option| !option.is_empty()) {
            if let Some(removed) = option.strip_prefix('-') {
                options.retain(|earlier| *earlier != removed);
            }
            options.push(option);
        }
        Ok(options)
    }
}

fn substitute<'t>(text: &'t str, arguments: &Arguments) -> Cow<'t, str> {
    let mut text = Cow::Borrowed(text);
    for (parameter, value) in arguments {
        if text.contains(parameter.as_str()) {
            text = Cow::Owned(text.replace(parameter.as_str(), value));
        }
    }
    text
}
