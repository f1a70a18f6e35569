//! A tree of metadata in one vector, whose strings stay in the source.

use crate::text::parse_unsigned;
use crate::{Error, Result};

/// A node's place in its document. Zero is no node.
pub(crate) type Id = u32;

/// Bytes of the source, or, counting on from its end, of the document's own store.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Span {
    start: u32,
    len: u32,
}

/// The items of a list, or the keys and values of a map in turn.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Children {
    first: Id,
    last: Id,
    pub count: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Value {
    /// YAML's missing value.
    Empty,
    Nil,
    Boolean(bool),
    Unsigned(u64),
    Negative(i64),
    Float(f64),
    /// A string. Every YAML scalar is one until it is given a type.
    Text(Span),
    /// A whole MessagePack value that YAML cannot say.
    Raw(Span),
    List(Children),
    Map(Children),
}

/// The type that a YAML tag asks for, or the MessagePack form that a value must take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tag {
    None,
    Text,
    Integer,
    Boolean,
    Float,
    Nil,
    Raw,
    Marker(u8),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    pub value: Value,
    pub tag: Tag,
    /// Where it starts in the source.
    pub at: u32,
    next: Id,
}

pub(crate) struct Document<'a> {
    pub source: &'a [u8],
    /// What follows a MessagePack document in its source.
    pub rest: &'a [u8],
    store: Vec<u8>,
    nodes: Vec<Node>,
    pub root: Id,
}

impl<'a> Document<'a> {
    /// Spans are 32 bits wide, and the store can grow to half as much again as the source.
    const MAX_SOURCE: usize = 1 << 30;

    pub fn new(source: &'a [u8]) -> Result<Document<'a>> {
        if source.len() > Self::MAX_SOURCE {
            return Err(Error::new("the metadata is larger than 1 GiB"));
        }
        let mut nodes = Vec::with_capacity((source.len() / 7).min(1 << 10) + 8);
        nodes.push(Node {
            value: Value::Empty,
            tag: Tag::None,
            at: 0,
            next: 0,
        });
        Ok(Document {
            source,
            rest: &[],
            store: Vec::new(),
            nodes,
            root: 0,
        })
    }

    #[inline]
    pub fn add(&mut self, value: Value, at: usize) -> Id {
        self.nodes.push(Node {
            value,
            tag: Tag::None,
            at: at as u32,
            next: 0,
        });
        self.last_id()
    }

    pub fn last_id(&self) -> Id {
        (self.nodes.len() - 1) as Id
    }

    #[inline]
    pub fn link(&mut self, children: &mut Children, id: Id) {
        self[id].next = 0;
        match children.last {
            0 => children.first = id,
            last => self[last].next = id,
        }
        children.last = id;
        children.count += 1;
    }

    #[inline]
    pub fn span(&self, start: usize, end: usize) -> Span {
        Span {
            start: start as u32,
            len: (end - start) as u32,
        }
    }

    pub fn keep(&mut self, bytes: &[u8]) -> Span {
        let start = self.source.len() + self.store.len();
        self.store.extend_from_slice(bytes);
        self.span(start, start + bytes.len())
    }

    #[inline]
    pub fn bytes(&self, span: Span) -> &[u8] {
        let (start, len) = (span.start as usize, span.len as usize);
        match start.checked_sub(self.source.len()) {
            None => &self.source[start..start + len],
            Some(start) => &self.store[start..start + len],
        }
    }

    #[inline]
    pub fn text(&self, id: Id) -> Option<&[u8]> {
        match self[id].value {
            Value::Text(span) => Some(self.bytes(span)),
            _ => None,
        }
    }

    /// An unsigned integer or a boolean, whether or not it has been given its type.
    pub fn number(&self, id: Id) -> Option<u64> {
        match self[id].value {
            Value::Unsigned(number) => Some(number),
            Value::Boolean(flag) => Some(flag.into()),
            Value::Text(span) => match self.bytes(span) {
                b"true" => Some(1),
                b"false" => Some(0),
                text => parse_unsigned(text),
            },
            _ => None,
        }
    }

    /// The items of a list. Anything else has none.
    pub fn items(&self, id: Id) -> impl Iterator<Item = Id> {
        std::iter::successors(self.first_item(id), |&item| self.next(item))
    }

    /// The keys and values of a map. Anything else has none.
    pub fn entries(&self, id: Id) -> impl Iterator<Item = (Id, Id)> {
        std::iter::successors(self.first_entry(id), |&entry| self.next_entry(entry))
    }

    pub fn first_item(&self, id: Id) -> Option<Id> {
        match self[id].value {
            Value::List(children) if children.count > 0 => Some(children.first),
            _ => None,
        }
    }

    #[inline]
    pub fn next(&self, id: Id) -> Option<Id> {
        Some(self[id].next).filter(|&next| next != 0)
    }

    #[inline]
    pub fn first_entry(&self, id: Id) -> Option<(Id, Id)> {
        match self[id].value {
            Value::Map(children) if children.count > 0 => {
                Some((children.first, self[children.first].next))
            }
            _ => None,
        }
    }

    #[inline]
    pub fn next_entry(&self, (_, value): (Id, Id)) -> Option<(Id, Id)> {
        self.next(value).map(|key| (key, self[key].next))
    }

    pub fn get(&self, map: Id, key: &str) -> Option<Id> {
        self.entries(map)
            .find(|&(name, _)| self.text(name) == Some(key.as_bytes()))
            .map(|(_, value)| value)
    }

    /// The value of a key, added as `Empty` if need be. A new key goes before the first that sorts after it.
    /// A node that was no map becomes one.
    pub fn entry(&mut self, map: Id, key: &str) -> Id {
        if let Some(value) = self.get(map, key) {
            return value;
        }
        let at = self[map].at as usize;
        let span = self.keep(key.as_bytes());
        let new = (self.add(Value::Text(span), at), self.add(Value::Empty, at));
        let mut entries: Vec<(Id, Id)> = self.entries(map).collect();
        let place = entries
            .iter()
            .position(|&(name, _)| self.text(name) > Some(key.as_bytes()));
        entries.insert(place.unwrap_or(entries.len()), new);
        let mut children = Children::default();
        for (name, value) in entries {
            self.link(&mut children, name);
            self.link(&mut children, value);
        }
        self[map].value = Value::Map(children);
        new.1
    }

    /// Adds a node of another document, with all that it holds.
    pub fn copy(&mut self, other: &Document, id: Id) -> Id {
        let mut copies = |children: Children| {
            let first = Some(children.first).filter(|_| children.count > 0);
            let mut copies = Children::default();
            for child in std::iter::successors(first, |&child| other.next(child)) {
                let copy = self.copy(other, child);
                self.link(&mut copies, copy);
            }
            copies
        };
        let value = match other[id].value {
            Value::List(children) => Value::List(copies(children)),
            Value::Map(children) => Value::Map(copies(children)),
            Value::Text(span) => Value::Text(self.keep(other.bytes(span))),
            Value::Raw(span) => Value::Raw(self.keep(other.bytes(span))),
            scalar => scalar,
        };
        let copy = self.add(value, 0);
        self[copy].tag = other[id].tag;
        copy
    }

    #[cold]
    pub fn error(&self, id: Id, message: impl Into<String>) -> Error {
        Error::new(message).located(self.source, self[id].at as usize)
    }

    /// A value as a message shows it.
    pub fn describe(&self, id: Id) -> String {
        match self[id].value {
            Value::Empty | Value::Nil => "nothing".into(),
            Value::Boolean(flag) => format!("the boolean `{flag}`"),
            Value::Unsigned(number) => format!("the number {number}"),
            Value::Negative(number) => format!("the number {number}"),
            Value::Float(number) => format!("the floating-point number {number:?}"),
            Value::Text(span) => format!("`{}`", self.bytes(span).escape_ascii()),
            Value::Raw(_) => "raw bytes".into(),
            Value::List(Children { count: 0, .. }) => "nothing".into(),
            Value::List(children) => format!("a list of {}", children.count),
            Value::Map(_) => "a map".into(),
        }
    }
}

impl std::ops::Index<Id> for Document<'_> {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id as usize]
    }
}

impl std::ops::IndexMut<Id> for Document<'_> {
    fn index_mut(&mut self, id: Id) -> &mut Node {
        &mut self.nodes[id as usize]
    }
}

#[cold]
pub(crate) fn too_deep(limit: usize) -> Error {
    Error::new(format!(
        "metadata is nested more than {limit} levels deep, which is the nesting limit"
    ))
}
