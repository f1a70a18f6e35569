//! Bytes to an instruction: finds the form and the length.

use crate::inst::Spelling;
use crate::operand::constant::{LITERAL, LITERAL64};
use crate::{Inst, Isa, tables};
use wavesmith_isa_tables::{Bucket, Feature, MAX_WORDS, Shape, Trait, Words};

/// Bytes that are no instruction of this GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Undecodable {
    /// Bytes to show as data: the whole instruction when its encoding is known, else 4, and never more than were given.
    pub length: usize,
}

/// For each length, the words that belong to the instruction.
const KEPT: [Words; MAX_WORDS + 1] = {
    let mut masks = [Words([0; MAX_WORDS]); MAX_WORDS + 1];
    let mut length = 1;
    while length <= MAX_WORDS {
        masks[length] = masks[length - 1];
        masks[length].0[length - 1] = u32::MAX;
        length += 1;
    }
    masks
};

impl Isa {
    /// Decodes the instruction at the start of `code`.
    ///
    /// Operands are not examined: one that has no syntax makes the instruction print as `.long`.
    #[inline]
    pub fn decode(self, code: &[u8]) -> Result<Inst, Undecodable> {
        let words: Words = match code.first_chunk::<{ 4 * MAX_WORDS }>() {
            Some(bytes) => bytemuck::pod_read_unaligned(bytes),
            None => padded(code),
        };
        let gpu = self.gpu();
        let form = self.find_form(&gpu.buckets[(words.0[0] >> 23) as usize], &words);
        let shape_index = self.form(form).shape;
        let shape = &tables::shapes()[usize::from(shape_index)];
        let mut known = !shape.has(Trait::Unknown);
        let mut literal_words = self.literal_words(shape, &words);
        let mut second = 0;
        if shape.has(Trait::DualX) {
            second = self.find_form(
                &gpu.dual_buckets[usize::from(shape.has(Trait::Dual3))],
                &words,
            );
            let other = &tables::shapes()[usize::from(self.form(second).shape)];
            literal_words = literal_words.max(self.literal_words(other, &words));
            known &= second != 0;
        }
        let length = shape.words + shape.extra_words.get(&words) as u8 + literal_words;
        let size = 4 * usize::from(length);
        match KEPT.get(usize::from(length)) {
            Some(&kept) if known && size <= code.len() => Ok(Inst {
                words: words.zip(kept, |word, mask| word & mask),
                form,
                second,
                shape: shape_index,
                length,
                literal_words,
                isa: self,
                spelling: Spelling::default(),
            }),
            _ => Err(Undecodable {
                length: size.min(code.len()),
            }),
        }
    }

    #[inline(always)]
    fn find_form(self, bucket: &Bucket, words: &Words) -> u16 {
        let slot = bucket.slots + bucket.key.get(words);
        let chain = &tables::links()[tables::slots()[slot as usize] as usize..];
        let matches_deeply = |index: u16| {
            let form = self.form(index);
            words.agrees(form.base, tables::shapes()[usize::from(form.shape)].fixed)
        };
        let found = chain.iter().find(|link| {
            words.0[0] & link.mask == link.value && (link.deep == 0 || matches_deeply(link.form))
        });
        found.map_or(0, |link| link.form)
    }

    #[inline(always)]
    fn literal_words(self, shape: &Shape, words: &Words) -> u8 {
        let sources = shape.literal_fields.map(|piece| piece.get(words));
        let any = |wanted: u32| {
            sources
                .iter()
                .fold(false, |any, &source| any | (source == wanted))
        };
        let long = any(LITERAL64) && self.has(Feature::Literal64);
        shape
            .constant_words
            .max(u8::from(any(LITERAL)))
            .max(2 * u8::from(long))
    }
}

#[cold]
fn padded(code: &[u8]) -> Words {
    let mut words = Words::default();
    bytemuck::bytes_of_mut(&mut words)[..code.len()].copy_from_slice(code);
    words
}
