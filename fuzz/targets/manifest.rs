//! The manifest of an extracted folder. What is accepted names no path, and survives being written.
#![no_main]

use std::path::{Component, Path};

use wavesmith_container::Manifest;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    if let Ok(manifest) = Manifest::parse(text) {
        for entry in &manifest.objects {
            let components: Vec<_> = Path::new(&entry.file).components().collect();
            assert!(matches!(components[..], [Component::Normal(_)]));
        }
        assert_eq!(Manifest::parse(manifest.to_json().as_bytes()), Ok(manifest));
    }
});
