//! Reads a kernel's register counts from its descriptor, and stores new ones there and in the metadata.

use wavesmith_abi::{Count, KernelCode, KernelDescriptor, NewCounts};
use wavesmith_object::Image;
use wavesmith_program::{Function, Location, Program};

use crate::reserve::Reservation;
use crate::{Error, Result};

/// The word that holds both register counts, at the same place in a descriptor and in an `amd_kernel_code_t`.
const RSRC1: std::ops::Range<usize> = 48..52;

/// A kernel's descriptor, or the like fields of the header that code object v2 has in its place.
pub(crate) struct Settings {
    pub descriptor: KernelDescriptor,
    pub header: Option<KernelCode>,
    at: Location,
}

impl Settings {
    pub fn of(program: &Program, function: &Function) -> Option<Self> {
        let kernel = function.kernel?;
        let at = kernel.descriptor;
        let header = match kernel.descriptor_symbol {
            Some(_) => None,
            None => Some(KernelCode::from_bytes(
                program.bytes_at(at)?,
                program.target(),
            )),
        };
        Some(Self {
            descriptor: program.descriptor(function)?,
            header,
            at,
        })
    }
}

fn header_bytes(
    reservation: &Reservation,
    mut header: KernelCode,
) -> wavesmith_abi::Result<[u8; 256]> {
    for (file, total, reserved) in [
        ("vgpr", "workitem_vgpr_count", reservation.vgprs),
        ("sgpr", "wavefront_sgpr_count", reservation.sgprs),
    ] {
        if reserved.count != 0 {
            header.set(&format!("reserved_{file}_first"), reserved.first.into())?;
            header.set(&format!("reserved_{file}_count"), reserved.count.into())?;
            header.set(total, reserved.total.into())?;
        }
    }
    let mut bytes = header.to_bytes();
    bytes[RSRC1].copy_from_slice(&reservation.settings.descriptor.to_bytes()[RSRC1]);
    Ok(bytes)
}

/// `image` is a copy of the program's.
pub(crate) fn store(
    program: &Program,
    reservations: &[Reservation],
    image: &mut Image,
) -> Result<()> {
    let mut changes = NewCounts::default();
    for reservation in reservations {
        let Reservation {
            settings,
            vgprs,
            sgprs,
            ..
        } = reservation;
        let name = program.kernel_name(&program.functions()[reservation.kernel]);
        let bytes = match settings.header {
            Some(header) => header_bytes(reservation, header)
                .map_err(|error| Error::new(error.message))?
                .to_vec(),
            None => settings.descriptor.to_bytes().to_vec(),
        };
        image.section_mut(settings.at.section).data.to_mut()[settings.at.offset as usize..]
            [..bytes.len()]
            .copy_from_slice(&bytes);
        if vgprs.count != 0 {
            changes.add(name, Count::Vgprs, vgprs.total);
            changes.add(name, Count::ReservedVgprs, vgprs.count);
            changes.add(name, Count::ReservedFirstVgpr, vgprs.first);
        }
        if sgprs.total != 0 {
            changes.add(name, Count::Sgprs, sgprs.total);
        }
    }
    if changes.is_empty() {
        return Ok(());
    }
    wavesmith_abi::edit_notes(image, &mut |note| note.with_counts(&changes))
        .map_err(|error| Error::new(format!("the metadata cannot be updated: {}", error.message)))
}
