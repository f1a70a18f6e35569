//! A cursor over source bytes: blanks, names, strings, numbers and the end of a statement.

use std::borrow::Cow;
use std::ops::Range;

use wavesmith_text::{ByteClass, FloatFormat, SPACE, decimal};

use crate::diagnostic::{Error, Help, Result, error, shown};

/// What a name is made of. It does not start with a digit or `?`.
const NAME: ByteClass<7> = ByteClass([
    (b'a', b'z'),
    (b'A', b'Z'),
    (b'0', b'9'),
    (b'_', b'_'),
    (b'.', b'.'),
    (b'$', b'$'),
    (b'?', b'?'),
]);
const LINE_FEED: ByteClass<1> = ByteClass([(b'\n', b'\n')]);
/// What ends a run of bytes in a string that stand for themselves.
const SPECIAL_IN_STRING: ByteClass<3> = ByteClass([(b'"', b'"'), (b'\\', b'\\'), (b'\n', b'\n')]);

const STARTS_NAME: u8 = 1;
const IN_NAME: u8 = 2;

static CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut index = 0;
    while index < 256 {
        classes[index] = match index as u8 {
            byte if !NAME.contains(byte) => 0,
            b'0'..=b'9' | b'?' => IN_NAME,
            _ => STARTS_NAME | IN_NAME,
        };
        index += 1;
    }
    classes
};

/// The value of each hexadecimal digit; more than 15 for any other byte.
static DIGITS: [u8; 256] = {
    let mut digits = [u8::MAX; 256];
    let mut index = 0;
    while index < 256 {
        if let Some(digit) = (index as u8 as char).to_digit(16) {
            digits[index] = digit as u8;
        }
        index += 1;
    }
    digits
};

#[inline(always)]
pub fn starts_name(byte: u8) -> bool {
    CLASSES[byte as usize] & STARTS_NAME != 0
}

#[inline(always)]
pub fn in_name(byte: u8) -> bool {
    CLASSES[byte as usize] & IN_NAME != 0
}

#[inline(always)]
pub fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

#[inline]
pub fn has_capitals(text: &[u8]) -> bool {
    !ByteClass([(0, b'A' - 1), (b'Z' + 1, u8::MAX)]).has_all(text)
}

/// Reading past the end gives line feeds, so a text needs no final one.
#[derive(Clone, Copy)]
pub struct Cursor<'t> {
    pub text: &'t [u8],
    pub at: usize,
}

/// A name and where it stands.
#[derive(Clone, Copy)]
pub struct Word<'t> {
    pub text: &'t [u8],
    pub start: usize,
}

impl Word<'_> {
    pub fn span(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    pub fn is(&self, name: &str) -> bool {
        self.text.eq_ignore_ascii_case(name.as_bytes())
    }

    #[cold]
    pub fn error(&self, message: impl Into<String>) -> Error {
        error(self.span(), message)
    }
}

impl std::fmt::Display for Word<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&shown(self.text))
    }
}

impl<'t> Cursor<'t> {
    pub fn new(text: &'t [u8], at: usize) -> Self {
        Cursor { text, at }
    }

    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.ahead(0)
    }

    #[inline(always)]
    pub fn ahead(&self, distance: usize) -> u8 {
        self.text.get(self.at + distance).copied().unwrap_or(b'\n')
    }

    #[inline(always)]
    pub fn is_done(&self) -> bool {
        self.at >= self.text.len()
    }

    /// Skips blanks and gives the byte after them.
    #[inline(always)]
    pub fn next_byte(&mut self) -> u8 {
        loop {
            let byte = self.peek();
            if !is_blank(byte) {
                return byte;
            }
            self.at += 1;
            // Compilers line up their comments with long runs of spaces.
            if self.peek() == b' ' {
                self.at += SPACE.span(self.unread());
            }
        }
    }

    #[inline(always)]
    fn unread(&self) -> &'t [u8] {
        self.text.get(self.at..).unwrap_or_default()
    }

    /// Skips blanks and gives the offset after them.
    #[inline(always)]
    pub fn start(&mut self) -> usize {
        self.next_byte();
        self.at
    }

    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.next_byte() == byte;
        // Not `+= usize::from(found)`, which Rust 1.95 miscompiles in a caller that branches (rust-lang/rust#158206).
        if found {
            self.at += 1;
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, byte: u8) -> Result {
        match self.eat(byte) {
            true => Ok(()),
            false => Err(self.expected(&format!("`{}`", byte as char))),
        }
    }

    /// Whether only blanks and a comment are left on the line.
    #[inline(always)]
    pub fn at_end(&mut self) -> bool {
        match self.next_byte() {
            b'\n' | b';' => true,
            b'/' => self.ahead(1) == b'/',
            _ => false,
        }
    }

    #[inline(always)]
    pub fn expect_end(&mut self) -> Result {
        match self.at_end() {
            true => Ok(()),
            false => Err(self.expected("the end of the statement")),
        }
    }

    /// The offset of the line feed that ends this line, or of the end of the text.
    #[inline(always)]
    pub fn line_end(&self) -> usize {
        self.at.min(self.text.len()) + LINE_FEED.find(self.unread())
    }

    #[inline(always)]
    pub fn next_line(&mut self) {
        if self.peek() != b'\n' {
            self.at = self.line_end();
        }
        self.at += 1;
    }

    /// The run of name characters here, which may be empty.
    #[inline(always)]
    pub fn word(&mut self) -> Word<'t> {
        let start = self.at.min(self.text.len());
        let rest = &self.text[start..];
        let length = NAME.span(rest);
        self.at += length;
        Word {
            text: &rest[..length],
            start,
        }
    }

    /// A plain or quoted name; `what` describes it for the error.
    #[inline]
    pub fn name(&mut self, what: &str) -> Result<Word<'t>> {
        match self.next_byte() {
            byte if starts_name(byte) => Ok(self.word()),
            b'"' if self.ahead(1) != b'"' => self.quoted(),
            _ => Err(self.expected(what)),
        }
    }

    /// The text between double quotes, escapes left as they are.
    pub fn quoted(&mut self) -> Result<Word<'t>> {
        if self.next_byte() != b'"' {
            return Err(self.expected("a string in double quotes"));
        }
        let open = self.at;
        self.at += 1;
        loop {
            self.at += SPECIAL_IN_STRING.find(self.unread());
            match self.peek() {
                b'"' => break,
                b'\n' => return Err(error(open..self.at, "this string has no closing quote")),
                b'\\' if self.ahead(1) != b'\n' => self.at += 2,
                _ => self.at += 1,
            }
        }
        self.at += 1;
        Ok(Word {
            text: &self.text[open + 1..self.at - 1],
            start: open + 1,
        })
    }

    /// A string, with its escapes turned into bytes.
    pub fn string(&mut self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.append_string(&mut bytes).map(|()| bytes)
    }

    /// The same, at the end of `bytes`.
    pub fn append_string(&mut self, bytes: &mut Vec<u8>) -> Result {
        let raw = self.quoted()?;
        let mut inner = Cursor::new(&self.text[..raw.span().end], raw.start);
        let plain = SPECIAL_IN_STRING.find(&self.text[raw.start..]);
        bytes.extend_from_slice(&raw.text[..plain]);
        inner.at += plain;
        while !inner.is_done() {
            bytes.push(inner.character()?);
        }
        Ok(())
    }

    /// One byte of a string, or one escape.
    fn character(&mut self) -> Result<u8> {
        let start = self.at;
        self.at += 1;
        if self.text[start] != b'\\' {
            return Ok(self.text[start]);
        }
        let letter = self.peek();
        let (radix, most) = match letter {
            b'0'..=b'7' => (8, 3),
            b'x' | b'X' if self.ahead(1).is_ascii_hexdigit() => {
                self.at += 1;
                (16, usize::MAX)
            }
            _ => {
                self.at += 1;
                return escaped(letter).ok_or_else(|| {
                    let escape = shown(&self.text[start..self.at.min(self.text.len())]);
                    error(start..self.at, format!("unknown escape `{escape}`"))
                        .help(r#"the escapes are \b \f \n \r \t \" \\, octal \101 and hex \x41"#)
                });
            }
        };
        let mut value = 0u32;
        for _ in 0..most {
            let Some(digit) = (self.peek() as char).to_digit(radix) else {
                break;
            };
            value = value.saturating_mul(radix).saturating_add(digit);
            self.at += 1;
        }
        u8::try_from(value).map_err(|_| error(start..self.at, "this escape does not fit a byte"))
    }

    /// A character in single quotes.
    pub fn quoted_character(&mut self) -> Result<i64> {
        let (value, length) = match self.ahead(1) {
            b'\\' => (escaped(self.ahead(2)).unwrap_or(self.ahead(2)), 3),
            byte => (byte, 2),
        };
        if self.ahead(length) != b'\'' || self.ahead(length - 1) == b'\n' {
            let span = self.at..self.at + length;
            return Err(error(span, "single quotes hold one character"));
        }
        self.at += length + 1;
        Ok(value.into())
    }

    /// Reads the start of a decimal or hexadecimal number, as far as it fits 60 bits. The caller looks at what follows.
    #[inline(always)]
    pub fn short_integer(&mut self) -> i64 {
        match self.text[self.at..] {
            [b'0', b'x', digit, ..] if digit.is_ascii_hexdigit() => {
                self.at += 2;
                self.digits::<16>(15)
            }
            _ if let Some(bytes) = self.text[self.at..].first_chunk()
                && let (value, length @ ..8) = decimal::read(bytes)
                && (bytes[0] != b'0') | (length == 1) =>
            {
                self.at += length;
                value as i64
            }
            [b'0', ..] => self.digits::<10>(1),
            _ => self.digits::<10>(18),
        }
    }

    #[inline(always)]
    fn digits<const RADIX: u8>(&mut self, most: usize) -> i64 {
        let (mut value, mut length) = (0, 0);
        // A word of a table has eight hexadecimal digits, which need no test each.
        if RADIX == 16
            && let Some(&word) = self.text[self.at..].first_chunk::<8>()
            && let digits = word.map(|byte| DIGITS[usize::from(byte)])
            && u64::from_ne_bytes(digits) & u64::from_ne_bytes([0xf0; 8]) == 0
        {
            value = (digits.iter()).fold(0, |value, &digit| value << 4 | i64::from(digit));
            length = digits.len();
        }
        for &byte in self.text[self.at + length..].iter().take(most - length) {
            match DIGITS[usize::from(byte)] {
                digit if digit < RADIX => value = value * i64::from(RADIX) + i64::from(digit),
                _ => break,
            }
            length += 1;
        }
        self.at += length;
        value
    }

    /// An unsigned integer in any base, of up to 128 bits.
    pub fn integer(&mut self) -> Result<u128> {
        let start = self.at;
        let (radix, prefix) = match (self.peek(), self.ahead(1) | 0x20) {
            (b'0', b'x') => (16, 2),
            (b'0', b'b') => (2, 2),
            (b'0', _) => (8, 0),
            _ => (10, 0),
        };
        self.at += prefix;
        let mut value = Some(0u128);
        while let Some(digit) = (self.peek() as char).to_digit(radix) {
            value = value.and_then(|v| v.checked_mul(radix.into())?.checked_add(digit.into()));
            self.at += 1;
        }
        let has_digits = self.at > start + prefix;
        // C's suffixes mean nothing here.
        for suffix in *b"ull" {
            self.at += usize::from(self.peek() | 0x20 == suffix);
        }
        if !has_digits || self.peek().is_ascii_alphanumeric() {
            self.at = start;
            let word = self.word();
            let octal = radix == 8 && word.text.iter().all(u8::is_ascii_digit);
            let help = octal.then(|| "a leading zero makes a number octal".to_owned());
            return Err(word
                .error(format!("`{word}` is not a number"))
                .maybe_help(help));
        }
        value.ok_or_else(|| error(start..self.at, "this number is too large"))
    }

    /// Reads a number if it has a point or an exponent.
    pub fn real(&mut self) -> Option<Real<'t>> {
        let mut scan = *self;
        let hex = scan.peek() == b'0' && scan.ahead(1) | 0x20 == b'x';
        let (radix, exponent) = if hex { (16, b'p') } else { (10, b'e') };
        scan.at += 2 * usize::from(hex);
        let mut digits = scan.skip_digits(radix);
        let has_point = scan.peek() == b'.';
        if has_point {
            scan.at += 1;
            digits += scan.skip_digits(radix);
        }
        let has_exponent = scan.peek() | 0x20 == exponent;
        if has_exponent {
            scan.at += 1 + usize::from(matches!(scan.ahead(1), b'+' | b'-'));
            if scan.skip_digits(10) == 0 {
                return None;
            }
        }
        if digits == 0 || !(has_exponent || has_point && !hex) || in_name(scan.peek()) {
            return None;
        }
        let text = std::str::from_utf8(&self.text[self.at..scan.at]).ok()?;
        self.at = scan.at;
        Some(Real(text))
    }

    fn skip_digits(&mut self, radix: u32) -> usize {
        let start = self.at;
        while (self.peek() as char).is_digit(radix) {
            self.at += 1;
        }
        self.at - start
    }

    /// The rest of the statement, without its comment and outer blanks.
    pub fn rest(&mut self) -> Word<'t> {
        let start = self.start().min(self.text.len());
        let mut end = start;
        while !self.at_end() {
            self.skip_token();
            end = self.at;
        }
        Word {
            text: &self.text[start..end],
            start,
        }
    }

    /// Steps over a string, a quoted character, or else one byte.
    pub fn skip_token(&mut self) {
        match self.peek() {
            b'"' => drop(self.quoted()),
            b'\'' if self.quoted_character().is_ok() => {}
            _ => self.at += 1,
        }
    }

    /// Whether the rest of the line is a `;@` note.
    #[inline(always)]
    pub fn at_note(&mut self) -> bool {
        self.next_byte() == b';' && self.ahead(1) == b'@' && is_blank(self.ahead(2))
    }

    /// Reads a `;@` note that ends this line, and gives its text; the empty text if there is none.
    pub fn trailing_note(&mut self) -> Cow<'t, str> {
        if !self.at_note() {
            return "".into();
        }
        let (start, end) = (self.at + 2, self.line_end());
        self.at = end;
        String::from_utf8_lossy(&self.text[start..end])
    }

    /// The error for finding something else here than `what`.
    #[cold]
    pub fn expected(&self, what: &str) -> Error {
        let mut scan = *self;
        if scan.at_end() {
            let message = format!("expected {what}, but the statement ends");
            return error(scan.at..scan.at + 1, message);
        }
        let start = scan.at;
        let first = scan.peek();
        scan.at += usize::from(first == b'\\');
        if scan.word().text.is_empty() && first != b'\\' {
            scan.skip_token();
            while scan.peek() & 0xc0 == 0x80 {
                scan.at += 1;
            }
        }
        let found = shown(&self.text[start..scan.at]);
        let help = match first {
            b'\\' => Some(format!(
                "no enclosing macro has a parameter `{}`",
                &found[1..]
            )),
            b'#' => Some("a comment after a statement starts with `;` or `//`".into()),
            _ => None,
        };
        error(start..scan.at, format!("expected {what}, found `{found}`")).maybe_help(help)
    }
}

fn escaped(letter: u8) -> Option<u8> {
    match letter {
        b'b' => Some(8),
        b'f' => Some(12),
        b'n' => Some(b'\n'),
        b'r' => Some(b'\r'),
        b't' => Some(b'\t'),
        b'"' | b'\\' => Some(letter),
        _ => None,
    }
}

/// The text of a floating-point number, decimal or hexadecimal.
pub struct Real<'t>(&'t str);

impl Real<'_> {
    pub fn double(&self) -> f64 {
        let hexadecimal = FloatFormat::DOUBLE.hexadecimal(self.0).map(f64::from_bits);
        hexadecimal.or(self.0.parse().ok()).unwrap_or_default()
    }

    /// The text is rounded once, straight to single precision.
    pub fn single(&self) -> f32 {
        let bits = FloatFormat::SINGLE.hexadecimal(self.0);
        let hexadecimal = bits.map(|bits| f32::from_bits(bits as u32));
        hexadecimal.or(self.0.parse().ok()).unwrap_or_default()
    }
}
