//! Builds the decoder's tables for one GPU, and refuses forms that overlap.

use crate::Result;
use crate::tables::Tables;
use wavesmith_isa_tables::{Bucket, Flow, Link, Piece, Shape, Tag, Trait, Words};

/// The bits that choose a form.
pub struct Pattern<'a> {
    pub form: u16,
    pub shape: Shape,
    pub shape_index: u16,
    pub name: &'a str,
    pub mask: Words,
    pub value: Words,
    /// The bits of its opcode in the first word.
    pub opcode_bits: u32,
    /// It stands for the opcodes that no row has.
    pub fallback: bool,
}

const TOP: u32 = 0xff80_0000;
/// The widest key within a bucket. Beyond it, chains get longer instead.
const KEY_BITS: u32 = 10;

impl Pattern<'_> {
    fn could_match(&self, word: u32, known: u32) -> bool {
        (self.value.0[0] ^ word) & self.mask.0[0] & known == 0
    }

    fn link(&self, usual_words: u8) -> Link {
        let shape = &self.shape;
        let sources = shape.literal_fields.iter().filter(|piece| piece.width != 0);
        let wide = sources.clone().any(|piece| piece.width == 9);
        let irregular = self.fallback
            || sources
                .clone()
                .any(|piece| piece.width != 8 + u8::from(wide))
            || shape.has(Trait::DualX)
            || shape.constant_words != 0
            || shape.extra_words.width != 0;
        let uses_counter = shape.flow != Flow::Next as u8
            || shape.tags >> Tag::GetPc as u32 & 1 != 0
            || self.name.ends_with("_pc_rel");
        Link {
            mask: self.mask.first_pair(),
            value: self.value.first_pair() & self.mask.first_pair(),
            literal_starts: sources.fold(0, |all, piece| all | 2 << piece.position),
            form: self.form,
            shape: self.shape_index,
            words: if irregular { 0 } else { shape.words },
            ninth_bits: -i8::from(wide),
            flags: Link::USUAL_LENGTH * u8::from(!irregular && shape.words == usual_words)
                + Link::SIMPLE * u8::from(!irregular && !uses_counter),
            deep: u8::from(self.mask.0[2..].iter().any(|&word| word != 0)),
        }
    }

    fn weight(&self) -> u32 {
        self.mask.0.iter().map(|word| word.count_ones()).sum()
    }

    /// Whether some bytes match both, without this one being a special case of the other.
    fn clashes_with(&self, wider: &Pattern) -> bool {
        let shared = self.mask.zip(wider.mask, |a, b| a & b);
        self.value.agrees(wider.value, shared) && (shared != wider.mask || shared == self.mask)
    }
}

/// The last form of a chain is the most general and the most used, as `v_mov_b32_e32` is beside its DPP and SDWA forms.
/// This gives a link to try first that takes it in most cases: those with a bit that rules out all the others.
fn shortcut(chain: &[Link]) -> Option<Link> {
    let (general, special @ [first, ..]) = chain.split_last()? else {
        return None;
    };
    let agreed = |link: &Link| link.mask & !(link.value ^ first.value);
    let bits = special
        .iter()
        .fold(!general.mask, |all, link| all & agreed(link));
    let bit = 1 << bits.checked_ilog2()?;
    Some(Link {
        mask: general.mask | bit,
        value: general.value | bit & !first.value,
        ..*general
    })
}

/// A form is not simple if its bytes can be the start of one that is tried earlier.
fn mark_shadowed(chain: &mut [Link]) {
    for index in 0..chain.len() {
        let link = chain[index];
        let own = if link.words == 1 {
            u32::MAX.into()
        } else {
            u64::MAX
        };
        let shadows = |earlier: &Link| {
            (earlier.value ^ link.value) & earlier.mask & link.mask & own == 0
                && (earlier.deep != 0 || earlier.mask & !own != 0)
        };
        if chain[..index].iter().any(shadows) {
            chain[index].flags &= !Link::SIMPLE;
        }
    }
}

/// One bucket for each value of the top nine bits.
pub fn buckets(patterns: &[Pattern], tables: &mut Tables) -> Result<[Bucket; 512]> {
    let mut buckets = [Bucket::default(); 512];
    for (top, slot) in (0..).zip(&mut buckets) {
        let here = patterns.iter().filter(|p| p.could_match(top << 23, TOP));
        *slot = bucket(here.collect(), !TOP, tables)?;
    }
    Ok(buckets)
}

/// A bucket that tells these patterns apart by their opcode bits within `free`.
pub fn bucket(mut patterns: Vec<&Pattern>, free: u32, tables: &mut Tables) -> Result<Bucket> {
    patterns.sort_by_key(|p| (p.fallback, std::cmp::Reverse(p.weight())));
    let bits = patterns.iter().fold(0, |all, p| all | p.opcode_bits) & free;
    let end = 32 - bits.leading_zeros();
    let start = bits
        .trailing_zeros()
        .max(end.saturating_sub(KEY_BITS))
        .min(end);
    let key = Piece::new(start as u8, (end - start) as u8);
    let key_mask = ((1 << key.width) - 1) << start;
    let words = patterns.iter().map(|p| p.shape.words).min().unwrap_or(0);
    let mut slots = Vec::new();
    for value in 0..1 << key.width {
        let chain: Vec<_> = patterns
            .iter()
            .filter(|p| p.could_match(value << start, key_mask))
            .collect();
        for (index, first) in chain.iter().enumerate() {
            if let Some(second) = chain[index + 1..]
                .iter()
                .find(|p| !p.fallback && first.clashes_with(p))
            {
                return Err(format!(
                    "forms of `{}` and `{}` overlap",
                    first.name, second.name
                ));
            }
        }
        // Form 0 of every GPU is a word of no known encoding.
        let mut links: Vec<_> = chain.iter().map(|p| p.link(words)).collect();
        let known = chain.iter().filter(|p| !p.fallback).count();
        links.splice(..0, shortcut(&links[..known]));
        mark_shadowed(&mut links);
        links.push(Link::default());
        slots.push(tables.links.add(&links).start);
    }
    Ok(Bucket {
        slots: tables.slots.add(&slots).start,
        shift: start as u8,
        words,
        mask: (1 << key.width) - 1,
    })
}
