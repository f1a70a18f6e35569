//! The words of a note: bare or quoted text, numbers, and `key=value` options.

use std::io::Write;

use crate::{Error, ErrorKind, Result};

pub(super) fn mistake(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Note, message)
}

/// `text`, or `text=value`, with quotes and escapes removed.
#[derive(Debug, Default)]
pub(super) struct Word {
    pub text: Vec<u8>,
    pub value: Option<Vec<u8>>,
}

impl Word {
    /// The word as a name or a number that stands by itself.
    pub fn plain<T: Value>(self) -> Result<T> {
        match self.value {
            None => T::parse(Some(self.text)),
            Some(_) => Err(mistake(format!(
                "the option `{}` is not expected here",
                self.text.escape_ascii()
            ))),
        }
    }
}

pub(super) fn split(line: &str) -> Result<Vec<Word>> {
    let mut words = Vec::new();
    let mut bytes = line.bytes().peekable();
    loop {
        while bytes.next_if(u8::is_ascii_whitespace).is_some() {}
        if bytes.peek().is_none() {
            return Ok(words);
        }
        let mut word = Word::default();
        let mut quoted = false;
        while let Some(mut byte) = bytes.next_if(|byte| quoted || !byte.is_ascii_whitespace()) {
            match byte {
                b'"' => quoted = !quoted,
                b'=' if !quoted && word.value.is_none() => word.value = Some(Vec::new()),
                _ => {
                    if byte == b'\\' {
                        let rule = "a backslash in a note must be followed by `x` \
                                    and two hexadecimal digits";
                        byte = escaped(&mut bytes).ok_or_else(|| mistake(rule))?;
                    }
                    word.value.as_mut().unwrap_or(&mut word.text).push(byte);
                }
            }
        }
        if quoted {
            return Err(mistake("a quotation in this note is not closed"));
        }
        words.push(word);
    }
}

fn escaped(bytes: &mut impl Iterator<Item = u8>) -> Option<u8> {
    match bytes.next()? {
        byte @ (b'"' | b'\\') => Some(byte),
        b'x' => Some(
            (char::from(bytes.next()?).to_digit(16)? * 16
                + char::from(bytes.next()?).to_digit(16)?) as u8,
        ),
        _ => None,
    }
}

/// What an option can hold.
pub(super) trait Value: Sized {
    fn parse(text: Option<Vec<u8>>) -> Result<Self>;
    fn print(&self, out: &mut Vec<u8>);
}

impl Value for Vec<u8> {
    fn parse(text: Option<Vec<u8>>) -> Result<Self> {
        text.ok_or_else(|| mistake("an option of this note lacks its `=VALUE`"))
    }

    fn print(&self, out: &mut Vec<u8>) {
        print_text(self, out);
    }
}

pub(super) fn print_text(text: &[u8], out: &mut Vec<u8>) {
    if !text.is_empty()
        && text
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_.$-#[]".contains(byte))
    {
        return out.extend(text);
    }
    out.push(b'"');
    for &byte in text {
        match byte {
            b' '..=b'~' if !matches!(byte, b'"' | b'\\') => out.push(byte),
            _ => drop(write!(out, "\\x{byte:02x}")),
        }
    }
    out.push(b'"');
}

impl Value for String {
    fn parse(text: Option<Vec<u8>>) -> Result<Self> {
        Ok(String::from_utf8_lossy(&Vec::parse(text)?).into_owned())
    }

    fn print(&self, out: &mut Vec<u8>) {
        print_text(self.as_bytes(), out);
    }
}

impl Value for bool {
    fn parse(text: Option<Vec<u8>>) -> Result<Self> {
        match String::parse(text)?.as_str() {
            "yes" => Ok(true),
            "no" => Ok(false),
            other => Err(mistake(format!("expected `yes` or `no`, found `{other}`"))),
        }
    }

    fn print(&self, out: &mut Vec<u8>) {
        out.extend(if *self { &b"yes"[..] } else { b"no" });
    }
}

macro_rules! number {
    ($($type:ty),*) => {$(
        impl Value for $type {
            fn parse(text: Option<Vec<u8>>) -> Result<Self> {
                let text = String::parse(text)?;
                let number = parse_number(&text).and_then(|number| number.try_into().ok());
                number.ok_or_else(|| {
                    let (least, most) = (Self::MIN, Self::MAX);
                    mistake(format!("expected a number from {least} to {most:#x}, found `{text}`"))
                })
            }

            fn print(&self, out: &mut Vec<u8>) {
                print_number(i128::from(*self), out);
            }
        }
    )*};
}

number!(u8, u16, u32, u64, i64);

fn parse_number(text: &str) -> Option<i128> {
    let (sign, digits) = text
        .strip_prefix('-')
        .map_or((1, text), |digits| (-1, digits));
    let magnitude = digits
        .strip_prefix("0x")
        .map_or_else(|| digits.parse(), |digits| u64::from_str_radix(digits, 16))
        .ok()?;
    Some(sign * i128::from(magnitude))
}

fn print_number(number: i128, out: &mut Vec<u8>) {
    let sign = if number < 0 { "-" } else { "" };
    // Writing to a vector cannot fail.
    let _ = if number.abs() < 10 {
        write!(out, "{number}")
    } else {
        write!(out, "{sign}{:#x}", number.abs())
    };
}

/// Declares a number that is written as its name where it has one.
macro_rules! named_number {
    ($(#[$doc:meta])* $name:ident($type:ty) { $($number:expr => $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub(crate) struct $name(pub $type);

        impl Value for $name {
            fn parse(text: Option<Vec<u8>>) -> Result<Self> {
                let known = [$(($number, $text)),*].into_iter().find(|(_, name)| Some(name.as_bytes()) == text.as_deref());
                known.map_or_else(|| <$type>::parse(text), |(number, _)| Ok(number)).map(Self)
            }

            fn print(&self, out: &mut Vec<u8>) {
                match [$(($number, $text)),*].into_iter().find(|(number, _)| *number == self.0) {
                    Some((_, name)) => out.extend(name.bytes()),
                    None => self.0.print(out),
                }
            }
        }
    };
}

/// The options of one kind of note.
pub(super) trait Options: Default + PartialEq {
    fn set(&mut self, word: Word) -> Result<()>;
    fn print(&self, out: &mut Vec<u8>);
}

/// Declares a struct of optional values together with the key of each.
macro_rules! options {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $key:literal => $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub(crate) struct $name {
            $($(#[$field_doc])* pub $field: Option<$type>,)*
        }

        impl Options for $name {
            fn set(&mut self, word: Word) -> Result<()> {
                match &*String::from_utf8_lossy(&word.text) {
                    $($key => self.$field = Some(Value::parse(word.value)?),)*
                    other => {
                        let keys = [$($key),*].join(", ");
                        return Err(mistake(format!("unknown key `{other}`; this note takes {keys}")));
                    }
                }
                Ok(())
            }

            fn print(&self, out: &mut Vec<u8>) {
                $(if let Some(value) = &self.$field {
                    out.extend(concat!(" ", $key, "=").bytes());
                    value.print(out);
                })*
            }
        }
    };
}

pub(super) use {named_number, options};
