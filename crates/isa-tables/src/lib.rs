//! The records of the compiled instruction set description.
//!
//! `wavesmith-isa-gen` writes them at build time and `wavesmith-isa` reads them in place. They hold no pointers,
//! so the tables cost nothing to compile, to relocate or to start.

#[cfg(target_endian = "big")]
compile_error!("the instruction tables and words are kept in little-endian order");

/// Declares an enum whose variants the description names by the given words.
macro_rules! named {
    ($(#[$about:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $name { $($(#[$doc])* $variant,)* }

        impl $name {
            pub const ALL: [$name; [$($word),*].len()] = [$($name::$variant),*];

            /// Its word in the description.
            pub fn word(self) -> &'static str {
                [$($word),*][self as usize]
            }

            pub fn named(word: &str) -> Option<$name> {
                Self::ALL.into_iter().find(|variant| variant.word() == word)
            }

            /// The variant that was stored with `as u8`.
            #[inline(always)]
            pub fn stored(number: u8) -> $name {
                match number {
                    $(n if n == $name::$variant as u8 => $name::$variant,)*
                    _ => Self::ALL[0],
                }
            }
        }
    };
}

mod facts;
mod field;
mod records;
mod vocabulary;

pub use facts::*;
pub use field::*;
pub use records::*;
pub use vocabulary::*;
