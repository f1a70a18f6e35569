//! Which code objects and kernels of a library a user means.

use std::borrow::Cow;
use std::fmt;
use std::sync::OnceLock;

use wavesmith_container::ObjectId;
use wavesmith_target::{Setting, Target};
pub use wavesmith_text::matches_wildcard as matches;

/// Conditions on a code object. Those that are `None` hold for all.
#[derive(Clone, Copy, Debug, Default)]
pub struct Selection<'a> {
    pub target: Option<Target>,
    pub kernel: Option<&'a str>,
    pub id: Option<ObjectId>,
}

impl Selection<'_> {
    /// Whether a code object with this id and target meets the conditions on those.
    pub fn fits(&self, id: ObjectId, target: Option<Target>) -> bool {
        let is_served = |wanted| target.is_some_and(|found| serves(found, wanted));
        self.id.is_none_or(|wanted| wanted == id) && self.target.is_none_or(is_served)
    }
}

impl fmt::Display for Selection<'_> {
    /// The words that follow "code object".
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.iter().try_for_each(|id| write!(f, " {id}"))?;
        self.target
            .iter()
            .try_for_each(|target| write!(f, " for {target}"))?;
        self.kernel
            .iter()
            .try_for_each(|name| write!(f, " with a kernel `{name}`"))
    }
}

/// A function's symbol, which is demangled once however often it is searched.
#[derive(Clone, Debug)]
pub struct Name {
    pub symbol: String,
    demangled: OnceLock<String>,
}

impl Name {
    pub fn new(symbol: impl Into<String>) -> Self {
        Self {
            symbol: symbol.into(),
            demangled: OnceLock::new(),
        }
    }

    /// See [`names_kernel`].
    pub fn matches(&self, pattern: &str) -> bool {
        let demangle = || wavesmith_inspect::demangle(&self.symbol).into_owned();
        names(pattern, &self.symbol, || {
            self.demangled.get_or_init(demangle).into()
        })
    }
}

/// Whether code built for `found` is what a user who asks for `wanted` means. A setting that either leaves
/// open agrees with any.
fn serves(found: Target, wanted: Target) -> bool {
    let agree = |a, b| {
        !matches!(
            (a, b),
            (Setting::On, Setting::Off) | (Setting::Off, Setting::On)
        )
    };
    found.processor == wanted.processor
        && agree(found.xnack, wanted.xnack)
        && agree(found.sramecc, wanted.sramecc)
}

/// Whether `pattern` names the function `symbol`: by its symbol, by its demangled name, or by that without
/// the parameters and then without the template arguments. A `*` stands for any text.
pub fn names_kernel(pattern: &str, symbol: &str) -> bool {
    names(pattern, symbol, || wavesmith_inspect::demangle(symbol))
}

fn names<'a>(pattern: &str, symbol: &str, demangled: impl FnOnce() -> Cow<'a, str>) -> bool {
    // A mangled pattern can match only a symbol, and a symbol that is not mangled has no other spelling.
    let by_symbol = matches(pattern, symbol);
    if by_symbol || pattern.starts_with("_Z") || !symbol.starts_with("_Z") {
        return by_symbol;
    }
    let whole = demangled();
    let name = without_last_group(&whole, '(', ')');
    let template = without_last_group(name, '<', '>');
    // The name of a template's instance starts with its return type, which for a kernel is always this.
    [&whole, name, template].iter().any(|name| {
        matches(pattern, name)
            || name
                .strip_prefix("void ")
                .is_some_and(|name| matches(pattern, name))
    })
}

/// `text` without the brackets that it ends in, and what is between them.
fn without_last_group(text: &str, open: char, close: char) -> &str {
    let mut depth = 0;
    let closes_group = |letter| {
        depth += i32::from(letter == close) - i32::from(letter == open);
        depth == 0
    };
    let start = text
        .ends_with(close)
        .then(|| text.rfind(closes_group))
        .flatten();
    start.map_or(text, |start| &text[..start])
}

#[cfg(test)]
mod tests {
    use super::names_kernel;

    #[test]
    fn a_kernel_is_named_in_any_of_its_spellings() {
        let symbol = "_ZN2ns5scaleIfEEvPT_i";
        for pattern in [
            symbol,
            "void ns::scale<float>(float*, int)",
            "ns::scale<float>",
            "ns::scale",
            "*scale*",
            "ns*<f*t>",
        ] {
            assert!(names_kernel(pattern, symbol), "{pattern}");
        }
        for pattern in [
            "scale",
            "ns::scale<int>",
            "*scale*scale*",
            "ns::scale*ale<float>",
            "",
        ] {
            assert!(!names_kernel(pattern, symbol), "{pattern}");
        }
        assert!(!names_kernel("float", "f"));
    }
}
