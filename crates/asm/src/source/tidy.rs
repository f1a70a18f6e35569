//! Makes a file as people save it into plain text: encodings, line ends, pasted characters and block comments.

use std::borrow::Cow;

use wavesmith_abi::NoteDirective;
use wavesmith_text::decode;

use crate::scan::Cursor;

pub struct Tidied<'a> {
    /// The text that messages quote.
    pub shown: Cow<'a, [u8]>,
    /// The same text with blanks for its block comments, if it has any.
    pub blanked: Option<Vec<u8>>,
    /// Where a block comment starts that never ends.
    pub open_comment: Option<usize>,
}

pub fn tidy(bytes: Cow<'_, [u8]>) -> Tidied<'_> {
    let shown = match bytes {
        Cow::Borrowed(bytes) => decode(bytes),
        Cow::Owned(bytes) => decode(&bytes).into_owned().into(),
    };
    let mut tidied = Tidied {
        shown,
        blanked: None,
        open_comment: None,
    };
    let (mut unusual, mut comments) = survey(&tidied.shown);
    if unusual && memchr::memchr(b'\r', &tidied.shown).is_some() {
        tidied.shown = with_line_feeds(&tidied.shown).into();
        (unusual, comments) = survey(&tidied.shown);
    }
    if unusual {
        tidied.shown = with_plain_characters(&tidied.shown).into();
    }
    if comments {
        let mut text = tidied.shown.to_vec();
        tidied.open_comment = blank_comments(&tidied.shown, &mut text);
        tidied.blanked = Some(text);
    }
    tidied
}

/// Whether there are bytes other than printable ASCII, tabs and line feeds, and whether there is a `/*`.
fn survey(text: &[u8]) -> (bool, bool) {
    let comment_start = memchr::memmem::Finder::new(b"/*");
    let (mut unusual, mut comments) = (false, false);
    // In pieces that stay in the cache for both searches; a fold without an exit becomes vector code.
    const PIECE: usize = 16 << 10;
    for start in (0..text.len()).step_by(PIECE) {
        let piece = &text[start..text.len().min(start + PIECE + 1)];
        let odd = |byte: u8| ((byte as i8) < 0x20) & (byte.wrapping_sub(b'\t') > 1);
        let mask = |&byte: &u8| u8::from(odd(byte)).wrapping_neg();
        unusual |= piece.iter().map(mask).max() > Some(0);
        comments = comments || comment_start.find(piece).is_some();
    }
    (unusual, comments)
}

fn with_line_feeds(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    let mut copied = 0;
    for at in memchr::memchr_iter(b'\r', text) {
        out.extend_from_slice(&text[copied..at]);
        if text.get(at + 1) != Some(&b'\n') {
            out.push(b'\n');
        }
        copied = at + 1;
    }
    out.extend_from_slice(&text[copied..]);
    out
}

/// What a word processor or a PDF viewer made of an ASCII character.
fn plain(character: char) -> Option<&'static [u8]> {
    match character {
        '\u{feff}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{ad}' | '\u{1a}' => Some(b""),
        '\u{2010}'..='\u{2015}' | '\u{2212}' => Some(b"-"),
        '\u{201c}'..='\u{201f}' => Some(b"\""),
        '\u{2018}'..='\u{201b}' => Some(b"'"),
        '\u{2217}' => Some(b"*"),
        '\u{fb00}' => Some(b"ff"),
        '\u{fb01}' => Some(b"fi"),
        '\u{fb02}' => Some(b"fl"),
        '\u{fb03}' => Some(b"ffi"),
        '\u{fb04}' => Some(b"ffl"),
        '\t' | '\n' => None,
        _ => character.is_whitespace().then_some(b" "),
    }
}

const ESCAPE: char = '\u{1b}';

/// The text behind a terminal's colour code, such as `[1;32m`, that `text` starts with.
fn after_colour_code(text: &str) -> Option<&str> {
    let in_code = |character: char| character.is_ascii_digit() || character == ';';
    let rest = text.strip_prefix('[')?.trim_start_matches(in_code);
    rest.strip_prefix('m')
}

/// Replaces pasted characters, except in strings and in the values of metadata, where they are data. Drops colour
/// codes, except in quotes.
fn with_plain_characters(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    let mut block = Blocks::default();
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        let start = out.len();
        if line
            .iter()
            .any(|byte| !matches!(byte, b' '..=b'~' | b'\t' | b'\n'))
        {
            push_plain_line(line, block.is_open(), &mut out);
        } else {
            out.extend_from_slice(line);
        }
        block.pass(Cursor::new(&out, start));
    }
    out
}

fn push_plain_line(line: &[u8], is_yaml: bool, out: &mut Vec<u8>) {
    // The quote that is open, and whether it was a typographic one.
    let mut open: Option<(u8, bool)> = None;
    // In YAML, whether a key or a value may start here.
    let mut between_values = true;
    let mut escaped = false;
    for chunk in line.utf8_chunks() {
        let mut characters = chunk.valid().chars();
        while let Some(character) = characters.next() {
            if character == ESCAPE
                && open.is_none()
                && let Some(rest) = after_colour_code(characters.as_str())
            {
                characters = rest.chars();
                continue;
            }
            let mut buffer = [0; 4];
            let original = character.encode_utf8(&mut buffer).as_bytes();
            let replacement = plain(character).filter(|replacement| match open {
                Some((quote, typographic)) => typographic && **replacement == [quote],
                None => !is_yaml || between_values,
            });
            let bytes = replacement.unwrap_or(original);
            match (open, bytes) {
                _ if escaped => {}
                (Some((quote, _)), &[byte]) if byte == quote => open = None,
                (None, b"\"") if !is_yaml || between_values => {
                    open = Some((b'"', replacement.is_some()));
                }
                (None, b"'") if is_yaml && between_values => {
                    open = Some((b'\'', replacement.is_some()));
                }
                _ => {}
            }
            escaped = !escaped && bytes == b"\\" && matches!(open, Some((b'"', _)));
            between_values = match bytes {
                b":" | b"," | b"[" | b"{" => true,
                b"" | b" " | b"\t" | b"-" => between_values,
                _ => false,
            };
            out.extend_from_slice(bytes);
        }
        out.extend_from_slice(chunk.invalid());
    }
}

/// Follows the metadata blocks of a file, whose lines are YAML and not assembly.
#[derive(Default)]
struct Blocks {
    end: Option<&'static str>,
}

impl Blocks {
    fn is_open(&self) -> bool {
        self.end.is_some()
    }

    fn pass(&mut self, mut line: Cursor) {
        if line.next_byte() != b'.' {
            return;
        }
        let word = line.word();
        self.end = match self.end {
            Some(end) => (!word.is(end)).then_some(end),
            None if word.text.ends_with(b"metadata") => {
                let name = String::from_utf8_lossy(word.text);
                NoteDirective::named(&name).and_then(|directive| directive.end())
            }
            None => None,
        };
    }
}

/// Overwrites the block comments in `out`, a copy of `text`. Line feeds go too: the statement goes on after the comment.
fn blank_comments(text: &[u8], out: &mut [u8]) -> Option<usize> {
    let mut cursor = Cursor::new(text, 0);
    let mut block = Blocks::default();
    let comment_start = memchr::memmem::Finder::new(b"/*");
    let comment_end = memchr::memmem::Finder::new(b"*/");
    let mut next = comment_start.find(text);
    while let Some(candidate) = next {
        block.pass(cursor);
        let first = cursor.start();
        if cursor.peek() != b'#' && candidate < cursor.line_end() {
            while !cursor.at_end() && (!block.is_open() || cursor.at == first) {
                if !text[cursor.at..].starts_with(b"/*") {
                    cursor.skip_token();
                    continue;
                }
                let Some(length) = comment_end.find(&text[cursor.at + 2..]) else {
                    out[cursor.at..].fill(b' ');
                    return Some(cursor.at);
                };
                out[cursor.at..][..length + 4].fill(b' ');
                cursor.at += length + 4;
            }
        }
        cursor.next_line();
        if cursor.at > candidate {
            let rest = text.get(cursor.at..)?;
            next = comment_start.find(rest).map(|at| cursor.at + at);
        }
    }
    None
}
