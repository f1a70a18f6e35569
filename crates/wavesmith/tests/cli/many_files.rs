//! Tests of `dis`, `info` and `extract` on several inputs, and of `dis` on a whole library.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::Scratch;

/// The code objects `a.co` and `b.co` for gfx942 and `c.co` for gfx90a, with kernels `a`, `b` and `c` of
/// 1, 3 and 2 more instructions; `large.co`, which gets the threads to itself; and `lib.so` with `a` and `c`.
fn inputs() -> Scratch {
    let s = Scratch::new();
    s.copy("examples/saxpy.s");
    for (name, gpu, extra) in [
        ("a", "gfx942", "s_nop 0"),
        ("b", "gfx942", "s_nop 0\ns_nop 0\ns_nop 0"),
        ("c", "gfx90a", "s_nop 0\ns_nop 0"),
    ] {
        let text = s.text("saxpy.s").replace("saxpy", name);
        let text = text.replace("s_endpgm", &format!("{extra}\ns_endpgm"));
        s.write(&format!("{name}.s"), text.replace("gfx942", gpu));
    }
    let data = "\n.section .rodata\n.zero 0x100000\n";
    s.write("large.s", s.text("saxpy.s") + data);
    s.run("wavesmith as a.s b.s c.s large.s -o .").ok();
    let mut library = vec![0; 64];
    for name in ["a.co", "c.co"] {
        library.extend(s.read(name));
        library.resize(library.len().next_multiple_of(4096), 0);
    }
    s.write("lib.so", library);
    s
}

/// Every file below `folder`, by its path from there.
fn tree(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() {
            let inner = tree(&entry.path()).into_iter();
            files.extend(inner.map(|(path, bytes)| (name.join(path), bytes)));
        } else {
            files.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    files
}

fn names(s: &Scratch, folder: &str) -> String {
    let paths = tree(&s.path(folder)).into_keys();
    let names: Vec<_> = paths.map(|path| path.display().to_string()).collect();
    names.join(" ")
}

#[test]
fn dis_writes_a_file_for_each_code_object() {
    let s = inputs();
    s.run("wavesmith dis a.co lib.so b.co -o text --verify")
        .ok();
    assert_eq!(
        names(&s, "text"),
        "a.s b.s lib-0.0-gfx942.s lib-1.0-gfx90a.s"
    );
    for (file, alone) in [("b", "b.co"), ("lib-1.0-gfx90a", "lib.so --cpu gfx90a")] {
        let alone = s.run(&format!("wavesmith dis {alone}")).ok();
        assert_eq!(s.text(&format!("text/{file}.s")), alone.stdout);
    }
    for (index, choice) in ["--cpu gfx90a", "--kernel c", "--object 1.0"]
        .iter()
        .enumerate()
    {
        s.run(&format!("wavesmith dis lib.so {choice} -o {index}/"))
            .ok();
        assert_eq!(names(&s, &index.to_string()), "lib-1.0-gfx90a.s");
    }
    s.write("end.bin", [0, 0, 0x81, 0xbf]);
    s.run("wavesmith dis --raw --cpu gfx942 end.bin -o raw/")
        .ok();
    assert!(s.text("raw/end.s").contains("s_endpgm"));
}

#[test]
fn the_results_and_messages_are_the_same_on_any_number_of_threads() {
    let s = inputs();
    s.write("cut.co", &s.read("a.co")[..200]);
    let files = "missing.co a.co lib.so large.co cut.co b.co c.co";
    for (command, count) in [("dis --source", 6), ("extract", 16)] {
        let [one, four] = [1, 4].map(|jobs| {
            let run = s.run(&format!("wavesmith {command} {files} -o out -j{jobs}"));
            let written = tree(&s.path("out"));
            fs::remove_dir_all(s.path("out")).unwrap();
            (run.exits(1).stderr, written)
        });
        assert!(one == four, "{command}");
        let (messages, written) = one;
        assert_eq!(written.len(), count, "{command}");
        assert!(messages.find("missing.co").unwrap() < messages.find("cut.co").unwrap());
    }
    for flags in ["", "--json", "--sort size --top 4"] {
        let [one, four] = [1, 4].map(|jobs| {
            let files = "a.co lib.so large.co b.s b.co c.co";
            let run = s.run(&format!("wavesmith info {files} {flags} -j{jobs}"));
            run.ok().prints("b.s").stdout
        });
        assert_eq!(one, four);
    }
}

#[test]
fn clashing_names_are_refused_before_anything_is_written() {
    let s = inputs();
    for name in ["other/a.co", "lib-0.0-gfx942.co", "a-0.0-gfx942.co"] {
        s.write(name, s.read("b.co"));
    }
    for command in [
        "dis b.co a.co other/a.co",
        "extract b.co a.co other/a.co",
        "dis lib.so lib-0.0-gfx942.co",
    ] {
        s.run(&format!("wavesmith {command} -o out"))
            .exits(2)
            .says("the same output");
        assert!(!s.path("out").exists());
    }
    s.run("wavesmith dis a.co a-0.0-gfx942.co -o out").ok();
    for command in [
        "dis a.co b.co",
        "dis a.co b.co -o c.co",
        "extract a.co b.co -o -",
    ] {
        s.run(&format!("wavesmith {command}"))
            .exits(2)
            .says("-o names a folder");
    }
}

#[test]
fn info_sorts_and_chooses_across_its_inputs() {
    let s = inputs();
    let places = |flags: &str| {
        let run = s.run(&format!("wavesmith info a.co lib.so b.co --json {flags}"));
        let json: serde_json::Value = serde_json::from_str(&run.ok().stdout).unwrap();
        assert!(json["objects"][0]["file"].is_string());
        let kernels = json["kernels"].as_array().unwrap().iter();
        let place = |kernel: &serde_json::Value| format!("{}{}", kernel["file"], kernel["object"]);
        kernels.map(place).collect::<String>().replace('"', " ")
    };
    assert_eq!(places("--sort size --top 2"), " b.co null lib.so  1.0 ");
    assert_eq!(places("--kernel b"), " b.co null");
    assert_eq!(places("--cpu gfx90a"), " lib.so  1.0 ");
    s.run("wavesmith info a.co lib.so b.co --sort size")
        .ok()
        .prints("b.co: b\n")
        .prints("lib.so[1.0 gfx90a]: c\n");
    s.run("wavesmith info a.co c.co")
        .ok()
        .prints("a.co: gfx942")
        .prints("c.co: gfx90a")
        .prints("code objects");
    s.run("wavesmith info a.co lib.so --kernel b")
        .exits(1)
        .says("no input has a code object with a kernel `b`");
}

#[test]
fn extract_makes_an_ordinary_folder_for_each_input() {
    let s = inputs();
    s.run("wavesmith extract lib.so b.co -o parts").ok();
    s.run("wavesmith extract lib.so -o alone/").ok();
    assert!(tree(&s.path("parts/lib")) == tree(&s.path("alone")));
    s.run("wavesmith repack parts/b -o again.co").ok();
    assert!(s.read("again.co") == s.read("b.co"));

    s.run("wavesmith extract a.co lib.so -o parts")
        .exits(1)
        .says("earlier extraction");
    assert!(!s.path("parts/a").exists());
    s.run("wavesmith extract lib.so parts/lib/0.0-gfx942.co -o parts --force")
        .exits(1)
        .says("holds the input");
    s.run("wavesmith extract a.co lib.so -o parts --force").ok();
}
