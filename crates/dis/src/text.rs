//! Appends numbers, names and strings to a buffer, without the formatting machinery.

use wavesmith_text::{ByteClass, QUOTABLE, decimal, hex};

/// What a name without quotes is made of.
const PLAIN: ByteClass<6> = ByteClass([
    (b'a', b'z'),
    (b'A', b'Z'),
    (b'0', b'9'),
    (b'_', b'_'),
    (b'.', b'.'),
    (b'$', b'$'),
]);

/// Each method returns the buffer, so that a line reads in order.
pub(crate) trait Text {
    fn put(&mut self, text: impl AsRef<[u8]>) -> &mut Self;
    fn decimal(&mut self, value: u64) -> &mut Self;
    /// At least `width` digits, which is at most 16, without `0x`.
    fn hex(&mut self, value: u64, width: u32) -> &mut Self;
    /// `+N` or `-N`, and nothing for zero.
    fn addend(&mut self, value: i64) -> &mut Self;
    /// A symbol's or section's name, in quotes if it would otherwise be read as something else.
    fn name(&mut self, name: &str) -> &mut Self;
    fn quoted(&mut self, bytes: &[u8]) -> &mut Self;
    /// Text from the input inside a comment, which it must not end.
    fn remark(&mut self, text: &str) -> &mut Self;
}

impl Text for Vec<u8> {
    #[inline]
    fn put(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.extend_from_slice(text.as_ref());
        self
    }

    #[inline]
    fn decimal(&mut self, value: u64) -> &mut Self {
        decimal::push(self, value);
        self
    }

    #[inline]
    fn hex(&mut self, value: u64, width: u32) -> &mut Self {
        hex::push_lower(self, value, width as usize);
        self
    }

    fn addend(&mut self, value: i64) -> &mut Self {
        match value {
            0 => self,
            1.. => self.put("+").decimal(value.unsigned_abs()),
            _ => self.put("-").decimal(value.unsigned_abs()),
        }
    }

    fn name(&mut self, name: &str) -> &mut Self {
        if is_plain(name) {
            return self.put(name);
        }
        self.push(b'"');
        for byte in name.bytes() {
            self.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
            self.push(byte);
        }
        self.put("\"")
    }

    fn quoted(&mut self, bytes: &[u8]) -> &mut Self {
        if QUOTABLE.has_all(bytes) {
            return self.put("\"").put(bytes).put("\"");
        }
        self.push(b'"');
        for &byte in bytes {
            match byte {
                b'"' | b'\\' => self.extend([b'\\', byte]),
                b'\n' => self.extend(b"\\n"),
                b'\t' => self.extend(b"\\t"),
                b' '..=b'~' => self.push(byte),
                _ => self.extend([
                    b'\\',
                    b'0' + (byte >> 6),
                    b'0' + (byte >> 3 & 7),
                    b'0' + (byte & 7),
                ]),
            }
        }
        self.put("\"")
    }

    fn remark(&mut self, text: &str) -> &mut Self {
        self.extend(text.bytes().map(|byte| {
            if byte < b' ' && byte != b'\t' {
                b' '
            } else {
                byte
            }
        }));
        self
    }
}

/// Whether a name can stand in an operand as it is.
pub(crate) fn is_plain(name: &str) -> bool {
    let allowed = PLAIN.has_all(name.as_bytes());
    let starts_well = matches!(name.as_bytes(), [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] | [b'.', b'a'..=b'z' | b'A'..=b'Z' | b'_', ..]);
    allowed && starts_well && !is_operand_word(name)
}

/// Registers and modifiers, which an operand would take for themselves.
fn is_operand_word(name: &str) -> bool {
    const NUMBERED: [&str; 6] = ["v", "s", "a", "acc", "ttmp", "m"];
    const WORDS: [&str; 21] = [
        "vcc",
        "vccz",
        "exec",
        "execz",
        "scc",
        "null",
        "off",
        "tba",
        "tma",
        "pc",
        "flat_scratch",
        "xnack_mask",
        "lds_direct",
        "shared_base",
        "shared_limit",
        "private_base",
        "private_limit",
        "pops_exiting_wave_id",
        "abs",
        "neg",
        "sext",
    ];
    if name.len() > 24 || name.starts_with(['.', '_']) {
        return false;
    }
    let stem = [".l", ".h", "_lo", "_hi"]
        .iter()
        .find_map(|suffix| name.strip_suffix(suffix))
        .unwrap_or(name);
    let unnumbered = stem.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let among =
        |words: &[&str], word: &str| words.iter().any(|known| known.eq_ignore_ascii_case(word));
    among(&NUMBERED, unnumbered)
        || among(&WORDS, stem)
        || unnumbered == "lit"
        || name.starts_with("src_")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(write: impl Fn(&mut Vec<u8>) -> &mut Vec<u8>) -> String {
        String::from_utf8(write(&mut Vec::new()).clone()).unwrap()
    }

    #[test]
    fn numbers_reach_their_limits() {
        assert_eq!(
            text(|out| out.decimal(0).put(" ").decimal(u64::MAX)),
            "0 18446744073709551615"
        );
        assert_eq!(
            text(|out| out
                .hex(0, 0)
                .put(" ")
                .hex(0xab, 4)
                .put(" ")
                .hex(u64::MAX, 8)),
            "0 00ab ffffffffffffffff"
        );
        assert_eq!(
            text(|out| out.addend(0).addend(4).addend(i64::MIN)),
            "+4-9223372036854775808"
        );
    }

    #[test]
    fn names_that_would_be_misread_are_quoted() {
        for name in ["v12", "exec_lo", "1st", "a b", ".", "a@b"] {
            assert_eq!(text(|out| out.name(name)), format!("\"{name}\""));
        }
        assert_eq!(
            text(|out| out.name("_Z3addPf.kd").put(" ").name("q\"")),
            r#"_Z3addPf.kd "q\"""#
        );
        assert_eq!(text(|out| out.quoted(b"a\"\n\xff1")), r#""a\"\n\3771""#);
    }
}
