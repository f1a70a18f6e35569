//! From one image to a file: the layout, with the debug information moved along and the guards checked.

use crate::layout::{Job, Plan};
use crate::link::{LinkInput, LinkOptions, allocate_commons, link, link_image};
use crate::{
    Error, ErrorKind, FileKind, Image, LayoutNotes, Place, Result, debug, guards, verbatim,
};

/// Writes an image as a relocatable object, or links it alone. If it has the notes of such a file, they are followed.
pub fn write(image: &Image, kind: FileKind, options: &LinkOptions) -> Result<Vec<u8>> {
    let notes = &image.notes;
    guards::check_frozen(image)?;
    match (notes.kind, kind) {
        (None, FileKind::Loadable) => link_image(image, options),
        (Some(FileKind::Relocatable), FileKind::Loadable) => {
            let object = write(image, FileKind::Relocatable, options)?;
            link(
                &[LinkInput {
                    name: "",
                    image: &Image::read(&object)?,
                }],
                options,
            )
        }
        (Some(FileKind::Loadable), FileKind::Relocatable) => {
            if notes.frozen.is_some() || !notes.pins.is_empty() || !notes.debug.is_empty() {
                let message = "this text came from a linked file whose debug information or pinned references hold final addresses, \
                               so it cannot become a relocatable object; assemble it without `-c`";
                return Err(Error::new(ErrorKind::Note, message));
            }
            lay_out(Job::new(image, kind, &LayoutNotes::default()))
        }
        _ if notes.style.verbatim == Some(true) => verbatim::write(image),
        (Some(FileKind::Loadable), _)
            if image.symbols.iter().any(|symbol| {
                symbol.place == Place::Common && !notes.symbols.contains_key(&*symbol.name)
            }) =>
        {
            let mut image = image.borrowed();
            allocate_commons(&mut image);
            lay_out(Job {
                allow_undefined: options.allow_undefined,
                ..Job::new(&image, kind, notes)
            })
        }
        _ => lay_out(Job {
            allow_undefined: options.allow_undefined,
            ..Job::new(image, kind, notes)
        }),
    }
}

pub(crate) fn lay_out(job: Job) -> Result<Vec<u8>> {
    let plan = Plan::new(job)?;
    let placement = plan.place()?;
    let mut addresses = plan.addresses(&placement);
    // `.eh_frame` is loaded and may grow, which moves the code once more but changes no distance within it.
    for _ in 0..3 {
        let Some(followed) = debug::follow(&job, &addresses)? else {
            guards::check_pins(&job, &addresses)?;
            return plan.emit(&placement);
        };
        let plan = Plan::new(Job {
            image: &followed,
            ..job
        })?;
        let placement = plan.place()?;
        if std::mem::replace(&mut addresses, plan.addresses(&placement)) == addresses {
            guards::check_pins(&job, &addresses)?;
            return plan.emit(&placement);
        }
    }
    Err(Error::new(
        ErrorKind::Debug,
        "the size of .eh_frame does not settle after this edit",
    ))
}
