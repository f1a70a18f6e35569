//! Patterns for mnemonics: `*` stands for any letters, `?` for one, and a comma parts alternatives.

pub(super) fn matches(patterns: &str, mnemonic: &str) -> bool {
    patterns
        .split(',')
        .any(|pattern| matches_one(pattern.trim().as_bytes(), mnemonic.as_bytes()))
}

fn matches_one(pattern: &[u8], text: &[u8]) -> bool {
    let (mut in_pattern, mut in_text) = (0, 0);
    // Only the last star needs to be tried again, with one more letter.
    let mut retry = None;
    while in_text < text.len() {
        match (pattern.get(in_pattern), retry) {
            (Some(b'*'), _) => {
                in_pattern += 1;
                retry = Some((in_pattern, in_text + 1));
            }
            (Some(letter), _) if *letter == b'?' || letter.eq_ignore_ascii_case(&text[in_text]) => {
                (in_pattern, in_text) = (in_pattern + 1, in_text + 1)
            }
            (_, Some(again)) => {
                (in_pattern, in_text) = again;
                retry = Some((in_pattern, in_text + 1));
            }
            (_, None) => return false,
        }
    }
    pattern[in_pattern..].iter().all(|&letter| letter == b'*')
}

#[test]
fn stars_marks_and_commas() {
    assert!(matches("global_load_*", "global_load_dword"));
    assert!(matches("s_barrier, *_store_b?2", "global_store_b32"));
    assert!(matches("*load*word*", "s_load_dword"));
    assert!(!matches("global_load", "global_load_dword"));
    assert!(!matches("*_b?2,", "ds_store_b128"));
}
