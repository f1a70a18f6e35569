//! The structure of YAML as llvm-mc reads it: block and flow collections, tags and comments.
//!
//! That dialect is laxer than the standard (flow collections ignore indentation) and has the
//! assembler's comments, so a conforming parser would refuse sources that LLVM takes.

use wavesmith_text::SPACE;

use super::document::{Children, Document, Id, Tag, Value, too_deep};
use super::{MAX_NESTING, scalar};
use crate::{Error, Result};

/// Which comments a text may have besides YAML's `#`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    /// A block in assembly source: `;`, `//` and `/* */`.
    Source,
    /// The payload of a note: none.
    Note,
}

/// The indentation of what encloses the root.
const OUTERMOST: isize = -1;

pub(super) struct Parser<'a> {
    pub document: Document<'a>,
    pub text: &'a [u8],
    pub at: usize,
    pub dialect: Dialect,
    pub line_start: usize,
    /// Where the first token of the current line starts.
    pub first_token: usize,
    depth: usize,
    limit: usize,
    warnings: Vec<Error>,
}

/// Reads the first document of a text, and warns of what is passed over. Every scalar stays `Text`.
pub(crate) fn read(
    text: &[u8],
    dialect: Dialect,
    limit: usize,
) -> Result<(Document<'_>, Vec<Error>)> {
    let document = Document::new(text)?;
    let mut parser = Parser {
        document,
        text,
        at: 0,
        dialect,
        line_start: 0,
        first_token: 0,
        depth: 0,
        limit: limit.min(MAX_NESTING),
        warnings: Vec::new(),
    };
    parser.skip_blank();
    while parser.peek() == b'%' && parser.starts_line() {
        parser.skip_to_line_end();
        parser.skip_blank();
    }
    if parser.at_marker() && parser.peek() == b'-' {
        parser.at += 3;
    }
    parser.document.root = parser.block_value(OUTERMOST, false)?;
    parser.skip_blank();
    if !parser.at_end() {
        return Err(parser.misplaced());
    }
    while parser.at_marker() {
        parser.at += 3;
        parser.skip_blank();
    }
    if parser.at < text.len() {
        let message =
            "the metadata ends at the `...` or `---` before this line; the rest is ignored";
        parser.warnings.push(parser.error(parser.at, message));
    }
    Ok((parser.document, parser.warnings))
}

pub(super) fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | 0)
}

impl Parser<'_> {
    /// The next byte, or zero at the end.
    pub fn peek(&self) -> u8 {
        self.byte(self.at)
    }

    pub fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(0)
    }

    #[cold]
    pub fn error(&self, at: usize, message: impl Into<String>) -> Error {
        Error::new(message).located(self.text, at)
    }

    pub fn column(&self) -> isize {
        (self.at - self.line_start) as isize
    }

    pub fn starts_line(&self) -> bool {
        self.at == self.first_token
    }

    fn at_marker(&self) -> bool {
        self.starts_line()
            && matches!(self.text.get(self.at..self.at + 3), Some(b"---" | b"..."))
            && is_blank(self.byte(self.at + 3))
    }

    pub fn at_end(&self) -> bool {
        self.at >= self.text.len() || self.at_marker()
    }

    fn at_indicator(&self, indicator: u8) -> bool {
        self.peek() == indicator && is_blank(self.byte(self.at + 1))
    }

    pub fn at_source_comment(&self, at: usize) -> bool {
        self.dialect == Dialect::Source
            && (self.byte(at) == b';' || (self.byte(at) == b'/' && self.byte(at + 1) == b'/'))
    }

    pub fn skip_spaces(&mut self) {
        while matches!(self.peek(), b' ' | b'\t') {
            self.at += 1;
        }
    }

    pub fn skip_to_line_end(&mut self) {
        self.at = memchr::memchr(b'\n', &self.text[self.at..])
            .map_or(self.text.len(), |length| self.at + length);
    }

    /// Skips blanks, comments and line breaks.
    pub fn skip_blank(&mut self) {
        let mut fresh = self.starts_line();
        loop {
            match self.peek() {
                b' ' => self.at += SPACE.span(&self.text[self.at..]),
                b'\t' | b'\r' => self.at += 1,
                b'\n' => {
                    self.at += 1;
                    self.line_start = self.at;
                    fresh = true;
                }
                b'#' => self.skip_to_line_end(),
                b';' | b'/' if self.at_source_comment(self.at) => {
                    if !fresh && self.text[self.at..].starts_with(b";@ ") {
                        self.warn_of_note();
                    }
                    self.skip_to_line_end()
                }
                b'/' if fresh
                    && self.dialect == Dialect::Source
                    && self.byte(self.at + 1) == b'*' =>
                {
                    let length = memchr::memmem::find(&self.text[self.at + 2..], b"*/");
                    self.at = length.map_or(self.text.len(), |length| self.at + length + 4);
                }
                _ => break,
            }
        }
        if fresh {
            self.first_token = self.at;
        }
    }

    #[cold]
    #[inline(never)]
    fn warn_of_note(&mut self) {
        let message = "this note has no effect at the end of a line of metadata";
        let warning = self.error(self.at, message);
        self.warnings
            .push(warning.help("put it on a line of its own"));
    }

    #[cold]
    fn misplaced(&self) -> Error {
        match self.starts_line() {
            true => self.error(
                self.at,
                "this line of metadata is not indented like the others of its map or list",
            ),
            false => self.error(self.at, "unexpected text after a value in metadata"),
        }
    }

    fn enter(&mut self) -> Result<()> {
        self.depth += 1;
        match self.depth > self.limit {
            true => Err(too_deep(self.limit).located(self.text, self.at)),
            false => Ok(()),
        }
    }

    fn leave(&mut self, value: Value, start: usize) -> Id {
        self.depth -= 1;
        self.document.add(value, start)
    }

    /// Reads any tag and anchor, and the spaces after them.
    fn properties(&mut self) -> Tag {
        let mut tag = Tag::None;
        while matches!(self.peek(), b'!' | b'&') {
            let start = self.at;
            while !is_blank(self.peek()) && !matches!(self.peek(), b',' | b']' | b'}') {
                self.at += 1;
            }
            if self.text[start] == b'!' {
                tag = scalar::tag_named(&self.text[start + 1..self.at]);
            }
            self.skip_spaces();
        }
        tag
    }

    fn tagged(&mut self, id: Id, tag: Tag) -> Id {
        if tag != Tag::None {
            self.document[id].tag = tag;
        }
        id
    }

    /// Whether the next token lies outside a value whose parent is indented by `parent`.
    fn leaves_block(&self, parent: isize, after_key: bool) -> bool {
        // A list may stand in the same column as its key.
        let level_list = after_key && self.column() == parent && self.at_indicator(b'-');
        self.at_end() || (self.starts_line() && self.column() <= parent && !level_list)
    }

    /// The value after `key:`, `- ` or the start of the document.
    fn block_value(&mut self, parent: isize, after_key: bool) -> Result<Id> {
        let start = self.at;
        self.skip_blank();
        let mut tag = Tag::None;
        if matches!(self.peek(), b'!' | b'&') && !self.leaves_block(parent, after_key) {
            // Properties that end their line belong to the block below, others to the scalar that follows.
            let before = (self.at, self.line_start, self.first_token);
            tag = self.properties();
            self.skip_blank();
            if self.line_start == before.1 && !self.at_end() {
                (self.at, self.line_start, self.first_token) = before;
                tag = Tag::None;
            }
        }
        if self.leaves_block(parent, after_key) {
            return Ok(self.document.add(Value::Empty, start));
        }
        let (column, value_start) = (self.column(), self.at);
        let may_open = !after_key || self.starts_line();
        let id = if self.at_indicator(b'-') {
            if !may_open {
                return Err(self.error(self.at, "a list cannot start on the line of its key"));
            }
            self.block_list(column)?
        } else {
            let (first, plain) = self.inline_value(parent, false)?;
            if self.at_indicator(b':') {
                if !may_open {
                    let error = self.error(self.at, "a second `:` on this line of metadata");
                    return Err(error.help(
                        "put the value in double quotes, \
                         or start the inner map on a line of its own",
                    ));
                }
                self.block_map(column, value_start, first)?
            } else {
                if plain {
                    self.continue_plain(first, parent, false)?;
                }
                first
            }
        };
        Ok(self.tagged(id, tag))
    }

    /// Moves to the next entry of a block that is indented by `column`, if there is one.
    fn next_in_block(&mut self, column: isize) -> Result<bool> {
        self.skip_blank();
        if self.at_end() || (self.starts_line() && self.column() < column) {
            return Ok(false);
        }
        match self.starts_line() && self.column() == column {
            true => Ok(true),
            false => Err(self.misplaced()),
        }
    }

    fn block_list(&mut self, column: isize) -> Result<Id> {
        let start = self.at;
        self.enter()?;
        let mut items = Children::default();
        loop {
            self.at += 1;
            let item = self.block_value(column, false)?;
            self.document.link(&mut items, item);
            if !self.next_in_block(column)? || !self.at_indicator(b'-') {
                return Ok(self.leave(Value::List(items), start));
            }
        }
    }

    fn block_map(&mut self, column: isize, start: usize, mut key: Id) -> Result<Id> {
        self.enter()?;
        let mut entries = Children::default();
        loop {
            self.at += 1;
            let value = self.block_value(column, true)?;
            self.link_entry(&mut entries, key, value)?;
            if !self.next_in_block(column)? {
                return Ok(self.leave(Value::Map(entries), start));
            }
            let key_start = self.at;
            if self.at_indicator(b'-') {
                return Err(self.error(key_start, "a list item stands among the keys of a map"));
            }
            key = self.inline_value(column, false)?.0;
            if !self.at_indicator(b':') {
                return Err(self
                    .error(key_start, "expected `key: value` in metadata")
                    .help("a key ends with a colon and a space"));
            }
        }
    }

    fn link_entry(&mut self, entries: &mut Children, key: Id, value: Id) -> Result<()> {
        if self.document.text(key).is_none() {
            return Err(self
                .document
                .error(key, "a key in metadata must be a string or a number"));
        }
        // LLVM pays no heed to its own tags on keys.
        if !matches!(self.document[key].tag, Tag::Marker(_) | Tag::Raw) {
            self.document[key].tag = Tag::None;
        }
        self.document.link(entries, key);
        self.document.link(entries, value);
        Ok(())
    }

    /// A scalar or a flow collection, and whether it is a plain scalar, of which only one line has been read.
    fn inline_value(&mut self, parent: isize, in_flow: bool) -> Result<(Id, bool)> {
        let tag = self.properties();
        if in_flow {
            self.skip_blank();
        }
        let start = self.at;
        let mut plain = false;
        let id = match self.peek() {
            b'[' => self.flow_collection(b']')?,
            b'{' => self.flow_collection(b'}')?,
            b'"' | b'\'' => self.quoted()?,
            b'|' | b'>' if !in_flow => self.block_scalar(parent)?,
            b',' | b']' | b'}' if in_flow => self.document.add(Value::Empty, start),
            b'*' => {
                return Err(self
                    .error(start, "metadata cannot use a YAML alias")
                    .help("write the value out"));
            }
            b'?' if self.at_indicator(b'?') => {
                return Err(self.error(start, "metadata cannot use YAML's `?` keys"));
            }
            b'@' | b'`' | b'%' | b',' | b']' | b'}' | 0 => {
                let shown = self.peek().escape_ascii();
                return Err(self
                    .error(
                        start,
                        format!("a value in metadata cannot start with `{shown}`"),
                    )
                    .help("put it in double quotes"));
            }
            _ => {
                plain = true;
                let span = self.plain_line(in_flow);
                self.document.add(Value::Text(span), start)
            }
        };
        self.skip_spaces();
        Ok((self.tagged(id, tag), plain))
    }

    fn flow_value(&mut self) -> Result<Id> {
        let (id, plain) = self.inline_value(OUTERMOST, true)?;
        if plain {
            self.continue_plain(id, OUTERMOST, true)?;
        }
        self.skip_blank();
        Ok(id)
    }

    fn flow_collection(&mut self, close: u8) -> Result<Id> {
        let start = self.at;
        self.enter()?;
        let mut children = Children::default();
        self.at += 1;
        loop {
            self.skip_blank();
            self.expect_more(start)?;
            if self.peek() == close {
                self.at += 1;
                let value = if close == b']' {
                    Value::List(children)
                } else {
                    Value::Map(children)
                };
                return Ok(self.leave(value, start));
            }
            if self.peek() == b',' {
                self.at += 1;
                continue;
            }
            let item_start = self.at;
            let first = self.flow_value()?;
            let value = match self.peek() {
                b':' => {
                    self.at += 1;
                    self.skip_blank();
                    self.expect_more(start)?;
                    // In a list, the pair is a map of its own.
                    let depth = self.depth;
                    if close == b']' {
                        self.enter()?;
                    }
                    let value = self.flow_value()?;
                    self.depth = depth;
                    Some(value)
                }
                _ => None,
            };
            match (close, value) {
                (b']', None) => self.document.link(&mut children, first),
                (b']', Some(value)) => {
                    let mut pair = Children::default();
                    self.link_entry(&mut pair, first, value)?;
                    let map = self.document.add(Value::Map(pair), item_start);
                    self.document.link(&mut children, map);
                }
                _ => {
                    let value =
                        value.unwrap_or_else(|| self.document.add(Value::Empty, item_start));
                    self.link_entry(&mut children, first, value)?;
                }
            }
            self.expect_more(start)?;
            match self.peek() {
                b',' => self.at += 1,
                byte if byte == close => {}
                _ => {
                    return Err(self.error(
                        self.at,
                        format!("expected `,` or `{}` in metadata", char::from(close)),
                    ));
                }
            }
        }
    }

    fn expect_more(&self, opening: usize) -> Result<()> {
        match self.at_end() {
            true => Err(self.error(
                opening,
                format!(
                    "this `{}` in metadata is never closed",
                    char::from(self.text[opening])
                ),
            )),
            false => Ok(()),
        }
    }
}
