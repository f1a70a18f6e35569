//! Splits the description's text into statements, and a statement into nested items.

use crate::Result;

/// A line with the indented lines after it.
pub struct Statement<'a> {
    /// `FILE:LINE`.
    pub place: String,
    pub words: Vec<&'a str>,
}

/// A word or a block, which counts only where its condition holds.
pub struct Item<'a> {
    pub condition: Option<&'a str>,
    pub body: Body<'a>,
}

pub enum Body<'a> {
    Word(&'a str),
    /// `{ ... }`
    Block(Vec<Item<'a>>),
    /// `form{ ... }`
    Form(Vec<Item<'a>>),
    /// `scope{ ... }`: its words and flags reach its own forms only.
    Scope(Vec<Item<'a>>),
}

pub fn statements<'a>(file: &str, text: &'a str) -> Vec<Statement<'a>> {
    let mut all: Vec<Statement> = Vec::new();
    for (index, line) in text.lines().enumerate() {
        let code = line.split('#').next().unwrap_or_default();
        let words = code.split_whitespace();
        match all.last_mut() {
            _ if code.trim().is_empty() => {}
            Some(last) if code.starts_with(' ') => last.words.extend(words),
            _ => all.push(Statement {
                place: format!("{file}:{}", index + 1),
                words: words.collect(),
            }),
        }
    }
    all
}

pub fn items<'a>(words: &[&'a str]) -> Result<Vec<Item<'a>>> {
    block(&mut words.iter().copied(), false)
}

fn block<'a>(words: &mut dyn Iterator<Item = &'a str>, nested: bool) -> Result<Vec<Item<'a>>> {
    let mut items = Vec::new();
    while let Some(word) = words.next() {
        let (condition, rest) = match word.split_once('?') {
            Some((condition, rest)) => (Some(condition), rest),
            None => (None, word),
        };
        let body = match rest {
            "}" if nested => return Ok(items),
            "}" => return Err("`}` closes nothing".into()),
            "{" => Body::Block(block(words, true)?),
            "form{" => Body::Form(block(words, true)?),
            "scope{" => Body::Scope(block(words, true)?),
            word => Body::Word(word),
        };
        items.push(Item { condition, body });
    }
    match nested {
        true => Err("a `{` is never closed".into()),
        false => Ok(items),
    }
}

/// Splits `name(a,b)` into the name and its arguments.
pub fn call(word: &str) -> Option<(&str, Vec<&str>)> {
    let (name, arguments) = word.strip_suffix(')')?.split_once('(')?;
    Some((name, arguments.split(',').collect()))
}

/// A decimal number, or a hexadecimal one after `0x`.
pub fn number(text: &str) -> Result<u32> {
    match text.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16),
        None => text.parse(),
    }
    .map_err(|_| format!("`{text}` is not a number"))
}

/// Expands `a{b,c}d` into `abd` and `acd`.
pub fn alternatives(name: &str) -> Vec<String> {
    let parts = name
        .split_once('{')
        .and_then(|(head, rest)| Some((head, rest.split_once('}')?)));
    match parts {
        Some((head, (choices, tail))) => choices
            .split(',')
            .flat_map(|choice| alternatives(&format!("{head}{choice}{tail}")))
            .collect(),
        None => vec![name.to_owned()],
    }
}
