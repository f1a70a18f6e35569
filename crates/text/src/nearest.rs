//! Finds the name that a mistyped one was meant for.

/// The name that the fewest edits, and at most `limit`, make of `written`. Case does not count. Of several, one with
/// the same letters is the likeliest.
pub fn nearest<T: AsRef<str> + Ord>(
    written: &str,
    names: impl IntoIterator<Item = T>,
    limit: usize,
) -> Option<T> {
    let written = written.to_ascii_lowercase();
    let letters = |text: &str| {
        let mut letters = text.as_bytes().to_vec();
        letters.sort_unstable();
        letters
    };
    let scored = names.into_iter().filter_map(|name| {
        (name.as_ref().len().abs_diff(written.len()) <= limit).then_some(())?;
        let lower = name.as_ref().to_ascii_lowercase();
        let distance = strsim::osa_distance(&written, &lower);
        (distance <= limit).then(|| (distance, letters(&lower) != letters(&written), name))
    });
    scored.min().map(|(.., name)| name)
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn swapped_letters_win_a_tie_and_the_limit_holds() {
        let names = ["gfx904", "gfx942", "gfx1100"];
        assert_eq!(nearest("gfx924", names, 2), Some("gfx942"));
        assert_eq!(nearest("GFX110", names, 1), Some("gfx1100"));
        assert_eq!(nearest("gfx800", names, 1), None);
    }
}
