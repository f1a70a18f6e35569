//! Dependency files, and the CMake example with make and with ninja.

use std::fs::File;
use std::time::Duration;

use crate::support::{Run, Scratch, WAVESMITH, have, repository};

#[test]
fn the_flags_for_a_dependency_file_take_one_dash() {
    let s = Scratch::new();
    s.copy("examples/saxpy.s");
    s.run("wavesmith as saxpy.s -o k.co -MD -MF k.d -MT name")
        .ok();
    assert_eq!(s.text("k.d"), "name: saxpy.s\n");
    s.run("wavesmith as saxpy.s -o - -MD").exits(2).says("-MF");
}

#[test]
fn the_cmake_example_is_rebuilt_when_an_included_file_changes() {
    if !have(&["cmake", "make", "ninja"]) {
        return;
    }
    for generator in ["Unix Makefiles", "Ninja"] {
        let s = Scratch::new();
        // A blank in the path has to survive the dependency file.
        Run::of(
            s.command("cp -R")
                .arg(repository("examples/cmake"))
                .arg("my source"),
            b"",
        )
        .ok();
        let mut configure = s.command("cmake -B build");
        configure.args([
            "-S",
            "my source",
            "-G",
            generator,
            &format!("-DWAVESMITH={WAVESMITH}"),
        ]);
        Run::of(&mut configure, b"").ok();
        s.run("cmake --build build")
            .ok()
            .prints("Assembling fill-gfx90a.co");
        s.run("wavesmith dis build/fill-gfx942.co")
            .ok()
            .prints("v_mov_b32_e32 v1, 42");
        assert!(
            !s.run("cmake --build build")
                .ok()
                .stdout
                .contains("Assembling"),
            "{generator}"
        );

        let include = "my source/store.inc";
        s.write(
            include,
            s.text(include).replace("\\index, 2,", "\\index, 3,"),
        );
        let file = File::open(s.path(include)).unwrap();
        file.set_modified(file.metadata().unwrap().modified().unwrap() + Duration::from_secs(2))
            .unwrap();
        s.run("cmake --build build").ok();
        s.run("wavesmith dis build/fill-gfx942.co")
            .ok()
            .prints("v_lshlrev_b32_e32 v0, 3, v0");
    }
}
