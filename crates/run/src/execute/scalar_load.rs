//! Scalar loads, from an address or from a buffer.

use super::span::Space;
use super::{Machine, Region};
use crate::Rule;
use crate::step::{Scalar, ScalarLoad};
use crate::view::View;

impl Machine<'_> {
    #[inline(never)]
    pub(super) fn scalar_load(&mut self, load: &ScalarLoad) {
        // The low bits of each part of the address are ignored.
        let unit = u64::from(load.bytes.min(4));
        let aligned = |part: u64| part & !(unit - 1);
        let (register, immediate) = (self.read(load.scalar), load.offset as u64);
        let offset = aligned(register).wrapping_add(aligned(immediate));
        let (base, mut size) = match load.is_buffer {
            true => {
                let buffer = self.descriptor(load.base);
                let room = buffer
                    .records
                    .saturating_mul(buffer.stride.max(1).into())
                    .saturating_sub(offset);
                (
                    buffer.base,
                    room.min(load.bytes.into()).next_multiple_of(unit),
                )
            }
            false => (self.read(Scalar::at(load.base, 2)), load.bytes.into()),
        };
        let address = aligned(base).wrapping_add(offset);
        if self.wave.checks.is_some() && !load.is_buffer {
            let sum = base.wrapping_add(register).wrapping_add(immediate);
            if let short @ 1.. = aligned(sum).wrapping_sub(address) {
                self.misses_sum(load.site, short);
            }
        }
        let (region, origin, allowed) = self.region(Space::Global, address, true, &load.hint);
        let at = address.wrapping_sub(origin);
        let room = allowed.end.saturating_sub(at);
        // Compilers widen an aligned load to a whole word, and one of three words to four.
        let widening = if size == 16 && address.is_multiple_of(16) {
            4
        } else {
            3
        };
        if room < size && (room == 0 || size - room > widening) {
            self.out_of_bounds(load.site, None, Space::Global, address, size as u32, true);
        }
        size = size.min(room);

        let mut bytes = [[0; 4]; 16];
        if size != 0 {
            let view = match region {
                Region::Global(index) => self.memory.allocations[index].view(),
                _ => {
                    self.grow_scratch((at + size) as usize);
                    View::new(&mut self.wave.scratch)
                }
            };
            view.read(at as usize, &mut bytes.as_flattened_mut()[..size as usize]);
        }
        let to = self.wave.scalars[load.to.into()..]
            .iter_mut()
            .take(load.bytes.div_ceil(4).into());
        to.zip(bytes)
            .for_each(|(word, bytes)| *word = u32::from_le_bytes(bytes));
        self.group.polled |= load.coherent;
        if self.wave.checks.is_some() {
            self.check_scalar_load(load, region, at as usize, size as usize);
        }
    }

    /// clang 22 can split an aligned address into two parts that are not.
    #[cold]
    fn misses_sum(&mut self, site: u64, short: u64) {
        self.report((Rule::ScalarAddress, site, 0), site, None, |_| {
            let message = format!(
                "reads {short} bytes before the sum of its base and offsets: they are not aligned, \
                 and each loses its low bits before they are added"
            );
            (message, None)
        });
    }
}
