//! The words of an instruction, and fields as views of them.

use bytemuck::{Pod, Zeroable};

/// The longest instruction: an image instruction with three words of addresses.
pub const MAX_WORDS: usize = 5;

/// The words of an instruction, or a mask over them. Bit 32 is the lowest bit of the second word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct Words(pub [u32; MAX_WORDS]);

/// Adjacent bits within one word. A width of zero is no bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct Piece {
    pub position: u8,
    pub width: u8,
}

/// A number spread over up to three pieces, lowest bits first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct Field(pub [Piece; 3]);

/// One bit of the first four words that modifies an operand. Zero is no bit: bit 0 never has that job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct Bit(pub u8);

impl Piece {
    pub const fn new(position: u8, width: u8) -> Piece {
        Piece { position, width }
    }

    #[inline(always)]
    fn word(self) -> usize {
        usize::from(self.position / 32).min(MAX_WORDS - 1)
    }

    #[inline(always)]
    fn ones(self) -> u32 {
        ((1u64 << (self.width & 63)) - 1) as u32
    }

    #[inline(always)]
    pub fn get(self, words: &Words) -> u32 {
        words.0[self.word()] >> (self.position % 32) & self.ones()
    }

    #[inline(always)]
    pub fn set(self, words: &mut Words, value: u32) {
        let (word, shift) = (&mut words.0[self.word()], self.position % 32);
        *word = *word & !(self.ones() << shift) | (value & self.ones()) << shift;
    }
}

impl Field {
    #[inline(always)]
    pub fn exists(self) -> bool {
        self.0[0].width != 0
    }

    #[inline(always)]
    pub fn width(self) -> u32 {
        u32::from(self.0[0].width + self.0[1].width + self.0[2].width)
    }

    /// The largest value that it holds.
    #[inline(always)]
    pub fn limit(self) -> u32 {
        ((1u64 << self.width()) - 1) as u32
    }

    #[inline(always)]
    pub fn get(self, words: &Words) -> u32 {
        let [low, middle, high] = self.0;
        if middle.width == 0 {
            return low.get(words);
        }
        low.get(words) | (middle.get(words) | high.get(words) << middle.width) << low.width
    }

    /// Stores the low bits of `value`. The caller has checked that it fits.
    #[inline(always)]
    pub fn set(self, words: &mut Words, value: u32) {
        let [low, middle, high] = self.0;
        low.set(words, value);
        if middle.width != 0 {
            middle.set(words, value >> low.width);
            high.set(words, value >> low.width >> middle.width);
        }
    }
}

impl From<Piece> for Field {
    fn from(piece: Piece) -> Field {
        Field([piece, Piece::default(), Piece::default()])
    }
}

impl Bit {
    #[inline(always)]
    pub fn exists(self) -> bool {
        self.0 != 0
    }

    #[inline(always)]
    pub fn piece(self) -> Piece {
        Piece::new(self.0, u8::from(self.exists()))
    }

    #[inline(always)]
    pub fn get(self, words: &Words) -> bool {
        self.exists() && words.0[usize::from(self.0 / 32 % 4)] >> (self.0 % 32) & 1 != 0
    }

    /// Sets a bit that exists.
    #[inline(always)]
    pub fn raise(self, words: &mut Words, value: bool) {
        words.0[usize::from(self.0 / 32 % 4)] |= u32::from(value) << (self.0 % 32);
    }
}

impl Words {
    /// Combines two sets of words, word by word.
    #[inline(always)]
    pub fn zip(self, other: Words, combine: impl Fn(u32, u32) -> u32) -> Words {
        Words(std::array::from_fn(|i| combine(self.0[i], other.0[i])))
    }

    /// The first two words, which hold most of any instruction.
    #[inline(always)]
    pub fn first_pair(&self) -> u64 {
        u64::from(self.0[0]) | u64::from(self.0[1]) << 32
    }

    #[inline(always)]
    pub fn is_zero(self) -> bool {
        self.0.iter().fold(0, |all, word| all | word) == 0
    }

    /// Whether the two agree in every bit of `mask`.
    #[inline(always)]
    pub fn agrees(self, other: Words, mask: Words) -> bool {
        self.zip(other, |a, b| a ^ b)
            .zip(mask, |a, b| a & b)
            .is_zero()
    }
}
