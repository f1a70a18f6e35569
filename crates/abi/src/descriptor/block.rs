//! From the directives of an `.amdhsa_kernel` block to a descriptor.

use super::fields::*;
use super::{ACCUM_GRANULE, KernelDescriptor, blocks};
use crate::bits::Bits;
use crate::hardware::{may_replay, special_sgprs_on_top};
use crate::text::{setting_number, settings};
use crate::{Error, Field, Hardware, Result, special_sgprs};
use wavesmith_target::{Target, WaveSize, gpus_where};

const PREFIX: &str = ".amdhsa_";
const INPUT_COUNT: usize = Input::UserSgprCount as usize + 1;

/// An `.amdhsa_kernel` block while it is being read.
///
/// Call [`field`](Self::field) for each directive where it stands, [`set`](Self::set) once its value is known,
/// and [`finish`](Self::finish) after the last value. After an error, `finish` adds none that could follow from it.
#[derive(Clone, Debug)]
pub struct DescriptorBlock {
    descriptor: KernelDescriptor,
    /// One bit for each row of the table whose directive was seen.
    seen: u128,
    inputs: [Option<u32>; INPUT_COUNT],
    notes: Vec<(Bits, u64)>,
    failed: bool,
}

/// For each length of a name, one bit for each row whose directive has it.
static BY_LENGTH: [u128; 64] = {
    let (mut table, mut row) = ([0; 64], 0);
    while row < ROW_COUNT {
        table[ROWS[row].name.len()] |= (ROWS[row].is_directive() as u128) << row;
        row += 1;
    }
    table
};

fn handle(row: usize) -> Field {
    let name = ROWS[row].name;
    let immediate = name.starts_with("user_sgpr_")
        || matches!(
            name,
            "wavefront_size32" | "shared_vgpr_count" | "reserve_xnack_mask"
        );
    Field {
        row: row as u8,
        immediate,
    }
}

impl DescriptorBlock {
    pub fn new(target: Target, version: u8) -> DescriptorBlock {
        let mut words = [0; 8];
        for (_, row) in rows(target.processor) {
            if let Role::Directive(bits, preset) = row.role {
                bits.put(&mut words, preset.value(&target, version));
            }
        }
        let descriptor = KernelDescriptor { words, target };
        DescriptorBlock {
            descriptor,
            seen: 0,
            inputs: [None; INPUT_COUNT],
            notes: Vec::new(),
            failed: false,
        }
    }

    /// Looks up a directive such as `.amdhsa_kernarg_size`, and records that the block has it.
    pub fn field(&mut self, directive: &str) -> Result<Field> {
        let processor = self.descriptor.target.processor;
        let name = directive.strip_prefix(PREFIX).unwrap_or("");
        let mut candidates = BY_LENGTH.get(name.len()).copied().unwrap_or(0);
        let found = std::iter::from_fn(|| {
            let row = (candidates != 0).then_some(candidates.trailing_zeros() as usize)?;
            candidates &= candidates - 1;
            Some(row)
        })
        .find(|&row| ROWS[row].name == name && (ROWS[row].gpus)(processor.facts));
        let result = match found {
            None => Err(self.unknown(directive)),
            Some(row) if self.seen >> row & 1 != 0 => Err(Error::new(format!(
                "`{directive}` is given twice in this kernel descriptor"
            ))),
            Some(row) => {
                self.seen |= 1 << row;
                Ok(handle(row))
            }
        };
        self.failed |= result.is_err();
        result
    }

    #[cold]
    fn unknown(&self, directive: &str) -> Error {
        let processor = self.descriptor.target.processor;
        let name = directive.strip_prefix(PREFIX).unwrap_or("");
        let elsewhere: Vec<&Row> = ROWS
            .iter()
            .filter(|row| row.name == name && row.is_directive())
            .collect();
        let here = || {
            rows(processor)
                .map(|(_, row)| row)
                .filter(|row| row.is_directive())
        };
        let Some(first) = elsewhere.first() else {
            let names: Vec<String> = here().map(|row| format!("{PREFIX}{}", row.name)).collect();
            let error = Error::new(format!(
                "`{directive}` is not a directive of a kernel descriptor"
            ));
            return error.suggest(directive, names.iter().map(String::as_str));
        };
        let gpus = gpus_where(|gpu| elsewhere.iter().any(|row| (row.gpus)(gpu.facts)));
        let error = Error::new(format!(
            "{} has no `{directive}`: it is for {}",
            processor.name,
            gpus.unwrap_or_default()
        ));
        match here().find(|row| row.noted_bits() == Some(PRIVATE_SEGMENT)) {
            Some(row) if first.noted_bits() == Some(PRIVATE_SEGMENT) => {
                error.help(format!("write `{PREFIX}{}`", row.name))
            }
            _ => error.help("remove the line"),
        }
    }

    /// Gives a directive its value.
    pub fn set(&mut self, field: Field, value: i64) -> Result<()> {
        let result = self.store(&ROWS[usize::from(field.row)], value);
        self.failed |= result.is_err();
        result.map_err(|error| error.blame(field))
    }

    pub(super) fn store(&mut self, row: &Row, value: i64) -> Result<()> {
        let target = self.descriptor.target;
        let max = match row.role {
            Role::Directive(PRELOAD_LENGTH, _) => target.processor.facts.max_user_sgprs.into(),
            Role::Directive(bits, _) => bits.max(),
            Role::Derived(
                Input::ReserveVcc | Input::ReserveFlatScratch | Input::ReserveXnackMask,
            ) => 1,
            _ => u32::MAX.into(),
        };
        let Some(value) = u64::try_from(value).ok().filter(|&value| value <= max) else {
            return Err(Error::new(format!(
                "{value} is out of range for `{PREFIX}{}`, which takes 0 to {max}",
                row.name
            )));
        };
        match row.role {
            Role::Derived(Input::ReserveXnackMask) if (value != 0) != may_replay(&target) => {
                let wanted = match (value, target.processor.has_xnack()) {
                    (_, false) => "remove the line".to_string(),
                    (0, _) => format!(
                        "remove the line, or assemble for {}:xnack-",
                        target.processor.name
                    ),
                    _ => format!(
                        "remove the line, or assemble for {}:xnack+",
                        target.processor.name
                    ),
                };
                return Err(Error::new(format!(
                    "`{PREFIX}{} {value}` contradicts the target {target}",
                    row.name
                ))
                .help(wanted));
            }
            Role::Derived(input) => self.inputs[input as usize] = Some(value as u32),
            Role::Directive(bits, _) => bits.put(&mut self.descriptor.words, value),
            _ => {}
        }
        Ok(())
    }

    /// Takes the text after `;@`: `NAME=VALUE` words that set fields outright, over any directive.
    pub fn note(&mut self, text: &str) -> Result<()> {
        let processor = self.descriptor.target.processor;
        let fields = || rows(processor).filter_map(|(_, row)| Some((row.name, row.noted_bits()?)));
        for (name, value) in settings(text) {
            let Some((_, bits)) = fields().find(|field| field.0 == name) else {
                let error = Error::new(format!(
                    "`{name}` is not a field of a {} kernel descriptor",
                    processor.name
                ));
                return Err(error.suggest(name, fields().map(|field| field.0)));
            };
            self.notes
                .push((bits, setting_number(name, value, bits.max())?));
        }
        Ok(())
    }

    /// Records that the caller found a mistake of its own in the block.
    pub fn abandon(&mut self) {
        self.failed = true;
    }

    /// The wave size that the block states so far, or else the target's.
    pub fn wave_size(&self) -> WaveSize {
        self.descriptor.wave_size()
    }

    /// Checks the directives against each other and gives the descriptor, with an entry offset of 0.
    pub fn finish(&self) -> Result<KernelDescriptor> {
        let mut descriptor = self.descriptor;
        if self.failed {
            return Ok(descriptor);
        }
        let vgprs = self.required(
            Input::NextFreeVgpr,
            "the highest VGPR that the kernel uses, plus one",
        )?;
        let sgprs = self.required(
            Input::NextFreeSgpr,
            "the highest SGPR that the kernel uses, plus one",
        )?;
        self.count_vgprs(&mut descriptor, vgprs)?;
        self.count_user_sgprs(&mut descriptor)?;
        let sgprs = self.count_sgprs(&mut descriptor, sgprs)?;
        self.check_preload(&descriptor)?;
        self.place_agprs(&mut descriptor, vgprs)?;
        self.check_shared_vgprs(&descriptor)?;
        for &(bits, value) in &self.notes {
            bits.put(&mut descriptor.words, value);
        }
        // A note from an earlier state of the text must not take away registers that an edit asked for.
        let short_of_sgprs =
            descriptor.target.processor.facts.sgpr_file.is_some() && descriptor.sgprs() < sgprs;
        let implied = descriptor.implied_user_sgprs();
        let asked = self
            .input(Input::UserSgprCount)
            .filter(|&count| count > implied);
        for (short, input) in [
            (descriptor.vgprs() < vgprs, Input::NextFreeVgpr),
            (short_of_sgprs, Input::NextFreeSgpr),
            (
                descriptor.accum_offset() < self.input(Input::AccumOffset),
                Input::AccumOffset,
            ),
            (
                Some(descriptor.user_sgpr_count()) < asked,
                Input::UserSgprCount,
            ),
        ] {
            if short {
                let error = self.about(
                    input,
                    "asks for more registers than a `;@` note of this block allocates",
                );
                return Err(error.help("remove the note"));
            }
        }
        Ok(descriptor)
    }

    fn input(&self, input: Input) -> Option<u32> {
        self.inputs[input as usize]
    }

    /// An error that blames one directive.
    #[cold]
    fn about(&self, input: Input, problem: &str) -> Error {
        let row = row_of(input);
        let value = self.input(input).unwrap_or(0);
        Error::new(format!("`{PREFIX}{} {value}` {problem}", ROWS[row].name)).blame(handle(row))
    }

    fn required(&self, input: Input, meaning: &str) -> Result<u32> {
        self.input(input).ok_or_else(|| {
            let name = ROWS[row_of(input)].name;
            Error::new(format!("the kernel descriptor lacks `{PREFIX}{name}`"))
                .help(format!("add it, with {meaning}"))
        })
    }

    fn count_vgprs(&self, descriptor: &mut KernelDescriptor, vgprs: u32) -> Result<()> {
        let granule = descriptor.vgpr_block_size();
        if blocks(vgprs, granule) > VGPR_BLOCKS.max() {
            let most = Hardware::of(&descriptor.target()).max_vgprs;
            return Err(self.about(
                Input::NextFreeVgpr,
                &format!("is out of range: a wave has at most {most} vector registers"),
            ));
        }
        VGPR_BLOCKS.put(&mut descriptor.words, blocks(vgprs, granule));
        Ok(())
    }

    /// Returns the count with the special registers.
    fn count_sgprs(&self, descriptor: &mut KernelDescriptor, sgprs: u32) -> Result<u32> {
        let target = descriptor.target;
        if target.processor.facts.sgpr_file.is_none() {
            return Ok(0);
        }
        let reserved = |input| self.input(input) != Some(0);
        let special = special_sgprs(
            &target,
            reserved(Input::ReserveVcc),
            reserved(Input::ReserveFlatScratch),
        );
        let most = max_next_free_sgpr(&target, special);
        if sgprs > most {
            let problem = format!(
                "is out of range: {} has {most} beside the {special} special ones",
                target.processor.name
            );
            return Err(self.about(Input::NextFreeSgpr, &problem));
        }
        // Preloaded arguments need their registers whether or not the code names them.
        let preloaded = if descriptor.is_set(PRELOAD_LENGTH) {
            descriptor.user_sgpr_count()
        } else {
            0
        };
        descriptor.set_sgprs(sgprs.max(preloaded) + special)?;
        Ok(sgprs + special)
    }

    fn count_user_sgprs(&self, descriptor: &mut KernelDescriptor) -> Result<()> {
        let bits = user_sgpr_bits(descriptor.target.processor);
        let implied = descriptor.implied_user_sgprs();
        let count = self.input(Input::UserSgprCount).unwrap_or(implied);
        if count < implied {
            let message = format!(
                "`{PREFIX}user_sgpr_count` is {count}, but the enabled user SGPRs take {implied}"
            );
            return Err(Error::new(message).help(format!("raise it to {implied}, or remove it")));
        }
        if u64::from(count) > bits.max() {
            return Err(Error::new(format!(
                "the kernel has {count} user SGPRs, and the descriptor can say at most {}",
                bits.max()
            )));
        }
        bits.put(&mut descriptor.words, count.into());
        Ok(())
    }

    fn check_preload(&self, descriptor: &KernelDescriptor) -> Result<()> {
        if preload_fits(descriptor) {
            return Ok(());
        }
        let (offset, length) = descriptor.kernarg_preload();
        let (end, size) = (4 * (offset + length), descriptor.kernarg_size());
        Err(Error::new(format!(
            "the preloaded arguments end at byte {end}, but `{PREFIX}kernarg_size` is {size}"
        )))
    }

    fn place_agprs(&self, descriptor: &mut KernelDescriptor, vgprs: u32) -> Result<()> {
        if descriptor.accum_offset().is_none() {
            return Ok(());
        }
        let offset = self.required(
            Input::AccumOffset,
            "the number of VGPRs without AGPRs, rounded up to a multiple of 4",
        )?;
        descriptor.set_accum_offset(offset)?;
        if offset > vgprs.max(1).next_multiple_of(ACCUM_GRANULE) {
            let message = format!(
                "`{PREFIX}accum_offset` is {offset}, beyond the {vgprs} registers of `{PREFIX}next_free_vgpr`"
            );
            return Err(Error::new(message)
                .help("on this GPU `.amdhsa_next_free_vgpr` counts VGPRs and AGPRs together"));
        }
        Ok(())
    }

    fn check_shared_vgprs(&self, descriptor: &KernelDescriptor) -> Result<()> {
        if !descriptor.target.processor.facts.shared_vgprs || !descriptor.is_set(SHARED_VGPRS) {
            return Ok(());
        }
        let stated = ROWS
            .iter()
            .enumerate()
            .any(|(row, field)| field.noted_bits() == Some(WAVE32) && self.seen >> row & 1 != 0);
        if stated && descriptor.wave_size() == WaveSize::Wave32 {
            return Err(Error::new(format!(
                "`{PREFIX}shared_vgpr_count` must be 0 in a wave32 kernel"
            )));
        }
        if !shared_vgprs_fit(descriptor) {
            return Err(Error::new(format!(
                "`{PREFIX}next_free_vgpr` and 8 times `{PREFIX}shared_vgpr_count` exceed the register file"
            )));
        }
        Ok(())
    }
}

fn row_of(input: Input) -> usize {
    let row = ROWS
        .iter()
        .position(|row| matches!(row.role, Role::Derived(other) if other == input));
    row.expect("every input has a row")
}

pub(super) fn max_next_free_sgpr(target: &Target, special: u32) -> u32 {
    let addressable = Hardware::of(target).addressable_sgprs;
    match special_sgprs_on_top(target.processor.facts) {
        true => addressable,
        false => addressable - special,
    }
}

pub(super) fn preload_fits(descriptor: &KernelDescriptor) -> bool {
    let (offset, length) = descriptor.kernarg_preload();
    length == 0
        || descriptor.kernarg_size() == 0
        || 4 * (offset + length) <= descriptor.kernarg_size()
}

pub(super) fn shared_vgprs_fit(descriptor: &KernelDescriptor) -> bool {
    u64::from(2 * descriptor.get(SHARED_VGPRS) + descriptor.get(VGPR_BLOCKS)) <= VGPR_BLOCKS.max()
}
