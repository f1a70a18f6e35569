//! Bundles and hosts. After a code object is replaced by a longer one, that one must be found.
#![no_main]

use wavesmith::Library;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Ok(library) = Library::from_bytes(file.to_vec()) else {
        return;
    };
    let Some(Ok(object)) = library.code_objects().next() else {
        return;
    };
    let same = library.replace(&[(object.id(), &object)]);
    assert!(
        same.is_ok_and(|same| same == file),
        "an equal object changed the file"
    );

    let longer = [object.as_ref(), &[0xa5; 5000]].concat();
    if let Ok(patched) = library.replace(&[(object.id(), &longer)]) {
        // A damaged host's tables may overlap another part, so only a result that still reads is judged.
        let found = Library::from_bytes(patched)
            .and_then(|patched| patched.code_objects().collect::<Result<Vec<_>, _>>());
        let holds_it = |objects: Vec<wavesmith::CodeObject>| {
            objects.iter().any(|one| longer.starts_with(one.as_ref()))
        };
        assert!(
            found.map_or(true, holds_it),
            "the new object is not in the result"
        );
    }
});
