//! Sorting and filtering kernels by their numbers.

use std::cmp::Ordering;
use std::str::FromStr;

use super::{Kernel, Registers};

/// Something that kernels can be sorted by and, unless it is the name, compared with a number.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    name: &'static str,
    number: fn(&Kernel) -> Option<u64>,
}

/// What is allocated, or for a function what is used.
fn count(registers: Registers) -> Option<u64> {
    registers
        .declared
        .map(u64::from)
        .or(registers.metadata)
        .or(registers.used.map(u64::from))
}

const fn key(name: &'static str, number: fn(&Kernel) -> Option<u64>) -> Key {
    Key { name, number }
}

const NAME: &str = "name";
const OCCUPANCY: &str = "occupancy";

const KEYS: [Key; 12] = [
    key(NAME, |_| None),
    key("vgprs", |kernel| count(kernel.vgprs)),
    key("agprs", |kernel| count(kernel.agprs?)),
    key("sgprs", |kernel| count(kernel.sgprs)),
    key("lds", |kernel| kernel.lds),
    key("scratch", |kernel| kernel.scratch),
    key("spills", Kernel::spills),
    key(OCCUPANCY, |kernel| Some(kernel.occupancy?.waves.into())),
    key("wave", |kernel| kernel.wave_size),
    key("size", |kernel| kernel.code_size),
    key("instructions", |kernel| kernel.instructions),
    key("kernarg", |kernel| kernel.kernarg_size),
];

impl Kernel {
    /// Whether there is code whose registers could not be counted.
    pub fn may_use_more(&self) -> bool {
        self.calls_unknown_code || self.undecodable > 0
    }

    /// Spills of both kinds of register.
    pub fn spills(&self) -> Option<u64> {
        [self.vgpr_spills, self.sgpr_spills]
            .into_iter()
            .flatten()
            .reduce(u64::saturating_add)
    }
}

impl Key {
    /// Names rise. Numbers put the costliest kernel first, which for occupancy is the lowest, and unknown ones last.
    pub fn compare(self, a: &Kernel, b: &Kernel) -> Ordering {
        let (first, second) = ((self.number)(a), (self.number)(b));
        match self.name {
            NAME => a.demangled.cmp(&b.demangled),
            OCCUPANCY => first.unwrap_or(u64::MAX).cmp(&second.unwrap_or(u64::MAX)),
            _ => second.cmp(&first),
        }
    }
}

impl FromStr for Key {
    type Err = String;

    fn from_str(name: &str) -> Result<Key, String> {
        let found = KEYS.into_iter().find(|key| key.name == name);
        found.ok_or_else(|| {
            format!(
                "`{name}` is not one of {}",
                KEYS.map(|key| key.name).join(", ")
            )
        })
    }
}

/// A comparison such as `vgprs>128`.
#[derive(Clone, Copy, Debug)]
pub struct Condition {
    key: Key,
    accepted: &'static [Ordering],
    number: u64,
}

/// An operator comes before any that starts it.
const OPERATORS: [(&str, &[Ordering]); 7] = [
    ("<=", &[Ordering::Less, Ordering::Equal]),
    (">=", &[Ordering::Greater, Ordering::Equal]),
    ("!=", &[Ordering::Less, Ordering::Greater]),
    ("==", &[Ordering::Equal]),
    ("=", &[Ordering::Equal]),
    ("<", &[Ordering::Less]),
    (">", &[Ordering::Greater]),
];

impl Condition {
    /// It holds for no kernel that lacks the number.
    pub fn holds(&self, kernel: &Kernel) -> bool {
        (self.key.number)(kernel)
            .is_some_and(|number| self.accepted.contains(&number.cmp(&self.number)))
    }
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Condition, String> {
        let split = OPERATORS
            .into_iter()
            .find_map(|(operator, accepted)| Some((text.split_once(operator)?, accepted)));
        let ((key, number), accepted) = split.ok_or(
            "expected a comparison such as 'vgprs>128', in quotes so that the shell leaves it alone",
        )?;
        let key: Key = key.trim().parse()?;
        if key.name == NAME {
            return Err("choose by name with --kernel".to_owned());
        }
        let number = number
            .trim()
            .parse()
            .map_err(|_| format!("`{}` is not a whole number", number.trim()))?;
        Ok(Condition {
            key,
            accepted,
            number,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_and_keys() {
        let kernel = |lds| Kernel {
            lds,
            ..Kernel::default()
        };
        let holds = |text: &str| {
            [Some(7), Some(8), None]
                .map(|lds| text.parse::<Condition>().unwrap().holds(&kernel(lds)))
        };
        assert_eq!(holds("lds>=8"), [false, true, false]);
        assert_eq!(holds("lds != 8"), [true, false, false]);
        assert!(
            "lsd>1"
                .parse::<Condition>()
                .unwrap_err()
                .contains("lds, scratch")
        );
        let key: Key = "lds".parse().unwrap();
        assert!(
            key.compare(&kernel(Some(9)), &kernel(Some(1))).is_lt()
                && key.compare(&kernel(Some(0)), &kernel(None)).is_lt()
        );
    }
}
