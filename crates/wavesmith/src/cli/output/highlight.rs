//! Colours an assembly listing on its way to a terminal. Only escape codes are added, never text.

use std::io::{self, Write};

const RESET: &[u8] = b"\x1b[0m";

#[derive(Clone, Copy)]
enum Role {
    Comment,
    Label,
    Directive,
    Mnemonic,
    Register,
    Constant,
}

impl Role {
    fn colour(self) -> &'static [u8] {
        match self {
            Self::Comment => b"\x1b[2m",
            Self::Label => b"\x1b[33m",
            Self::Directive => b"\x1b[34m",
            Self::Mnemonic => b"\x1b[1m",
            Self::Register => b"\x1b[36m",
            Self::Constant => b"\x1b[35m",
        }
    }
}

/// Holds back the end of a line until the rest has been written.
#[derive(Default)]
pub(super) struct Highlighter {
    unfinished: Vec<u8>,
}

impl Highlighter {
    pub fn write(&mut self, bytes: &[u8], to: &mut impl Write) -> io::Result<()> {
        self.unfinished.extend_from_slice(bytes);
        let Some(last) = memchr::memrchr(b'\n', bytes) else {
            return Ok(());
        };
        let rest = self
            .unfinished
            .split_off(self.unfinished.len() - bytes.len() + last + 1);
        self.finish(to)?;
        self.unfinished = rest;
        Ok(())
    }

    pub fn finish(&mut self, to: &mut impl Write) -> io::Result<()> {
        let mut coloured = Vec::with_capacity(2 * self.unfinished.len());
        for line in self.unfinished.split_inclusive(|&byte| byte == b'\n') {
            colour_line(line, &mut coloured);
        }
        self.unfinished.clear();
        to.write_all(&coloured)
    }
}

fn colour_line(mut rest: &[u8], out: &mut Vec<u8>) {
    let mut first_word = true;
    while let Some(&start) = rest.first() {
        let (size, role) = if start == b';' || rest.starts_with(b"//") {
            (rest.trim_ascii_end().len(), Some(Role::Comment))
        } else if start == b'"' {
            (string_size(rest), Some(Role::Constant))
        } else if is_in_word(start) {
            let size = rest.iter().take_while(|&&byte| is_in_word(byte)).count();
            let role = word_role(&rest[..size], rest.get(size).copied(), first_word);
            first_word = matches!(role, Some(Role::Label));
            (size, role)
        } else {
            (1, None)
        };
        let token;
        (token, rest) = rest.split_at(size);
        match role {
            Some(role) => out.extend([role.colour(), token, RESET].into_iter().flatten()),
            None => out.extend_from_slice(token),
        }
    }
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_.$".contains(&byte)
}

fn string_size(text: &[u8]) -> usize {
    let text = text.trim_ascii_end();
    let mut at = 1;
    while at < text.len() && text[at] != b'"' {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    text.len().min(at + 1)
}

fn word_role(word: &[u8], next: Option<u8>, first_word: bool) -> Option<Role> {
    let numbered = |prefix: &[u8]| {
        let rest = word.strip_prefix(prefix);
        rest.is_some_and(|rest| rest.first().map_or(next == Some(b'['), u8::is_ascii_digit))
    };
    let special: [&[u8]; 6] = [b"vcc", b"exec", b"m0", b"scc", b"null", b"flat_scratch"];
    let base = word
        .strip_suffix(b"_lo")
        .or(word.strip_suffix(b"_hi"))
        .unwrap_or(word);
    match word {
        _ if first_word && next == Some(b':') => Some(Role::Label),
        [b'.', b'L', ..] => Some(Role::Label),
        [b'.', ..] if first_word => Some(Role::Directive),
        [b'0'..=b'9', ..] => Some(Role::Constant),
        _ if first_word => Some(Role::Mnemonic),
        _ if [&b"v"[..], b"s", b"a", b"ttmp"].into_iter().any(numbered)
            || special.contains(&base) =>
        {
            Some(Role::Register)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::Highlighter;

    #[test]
    fn colours_do_not_depend_on_how_the_text_is_cut() {
        let text = "k: v_add_f32 v[1:2], vcc_lo, 1.0 clamp ; x\n.ascii \"a;\\\"\"";
        let wanted = "<33mk<0m: <1mv_add_f32<0m <36mv<0m[<35m1<0m:<35m2<0m], <36mvcc_lo<0m, <35m1.0<0m clamp <2m; x<0m\n\
                      <34m.ascii<0m <35m\"a;\\\"\"<0m";
        for size in 1..=text.len() {
            let (mut highlighter, mut out) = (Highlighter::default(), Vec::new());
            for piece in text.as_bytes().chunks(size) {
                highlighter.write(piece, &mut out).unwrap();
            }
            highlighter.finish(&mut out).unwrap();
            assert_eq!(
                String::from_utf8(out).unwrap().replace("\x1b[", "<"),
                wanted
            );
        }
    }
}
