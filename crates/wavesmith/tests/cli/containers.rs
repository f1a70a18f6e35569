//! Tests of `extract` and `repack`, on hosts that clang builds and that run against a stand-in for the runtime.

use std::fs;

use crate::support::{Run, Scratch, have};

const TOOLS: &[&str] = &[
    "clang-22",
    "ld.lld-22",
    "clang-offload-bundler-22",
    "llvm-objdump-22",
    "strip",
    "ar",
];
const HIP: &str = "clang-22 -x hip -nogpuinc -nogpulib -O2 --offload-arch=gfx942";

/// A folder with the host objects `scale.o` and `other.o`, each with a bundle for gfx1100 and gfx942, and
/// `grown.co`: the first's gfx942 code with 32 KiB more that do not compress.
fn modules(flags: &str) -> Scratch {
    let s = Scratch::new();
    s.copy("examples/hip/scale.hip");
    s.copy("examples/hip/runtime.c");
    s.write("main.c", "int main(void) { return 0; }\n");
    for name in ["scale", "other"] {
        s.run(&format!(
            "{HIP} --offload-arch=gfx1100 {flags} -DKERNEL={name} -c scale.hip -o {name}.o"
        ))
        .ok();
    }
    let mut random = fastrand::Rng::with_seed(5);
    let noise: Vec<String> = (0..8192).map(|_| random.u32(..).to_string()).collect();
    let table = format!(
        "__attribute__((device)) unsigned noise[] = {{{}}};\n",
        noise.join(",")
    );
    s.write("grown.hip", s.text("scale.hip") + &table);
    s.run(&format!(
        "{HIP} --cuda-device-only --no-gpu-bundle-output grown.hip -o grown.co"
    ))
    .ok();
    s
}

/// Puts `grown.co` in the place of the gfx942 object that has `kernel`.
fn patch(s: &Scratch, host: &str, kernel: &str) -> Run {
    s.run(&format!(
        "wavesmith extract {host} --cpu gfx942 --kernel {kernel} -o parts --force"
    ))
    .ok();
    let files = code_objects(s, "parts");
    assert_eq!(files.len(), 1);
    s.write(&format!("parts/{}", files[0]), s.read("grown.co"));
    s.run(&format!("wavesmith repack parts -o {host}"))
}

fn code_objects(s: &Scratch, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(s.path(folder)).unwrap();
    let mut names: Vec<_> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.retain(|name| name.ends_with(".co"));
    names.sort();
    names
}

/// Runs `./program`, and returns what clang's bundler finds for gfx942 and gfx1100 in each registered bundle.
fn registered(s: &Scratch) -> Vec<Vec<u8>> {
    let bundles = s.run("./program").ok().stdout.lines().count();
    let mut objects = Vec::new();
    for (bundle, gpu) in (0..bundles).flat_map(|bundle| [(bundle, "gfx942"), (bundle, "gfx1100")]) {
        let flags =
            format!("--targets=hipv4-amdgcn-amd-amdhsa--{gpu} --input=registered-{bundle}.bin");
        s.run(&format!(
            "clang-offload-bundler-22 --unbundle --type=o {flags} --output=got.co"
        ))
        .ok();
        objects.push(s.read("got.co"));
    }
    objects
}

/// Grows each module's object in `host` in turn, and checks what the runtime is handed.
fn grows_and_runs(s: &Scratch, host: &str, kernels: &[&str]) {
    let mut expected = registered(s);
    assert_eq!(expected.len(), 2 * kernels.len());
    for (module, kernel) in kernels.iter().enumerate() {
        patch(s, host, kernel).ok();
        expected[2 * module] = s.read("grown.co");
        assert!(registered(s) == expected, "{kernel} in {host}");
    }
    s.run(&format!("strip {host}")).ok();
    assert!(registered(s) == expected, "{host} after strip");
}

#[test]
fn a_grown_bundle_reaches_the_runtime_from_programs_and_libraries() {
    if !have(TOOLS) {
        return;
    }
    for flags in ["-fPIC", "-fPIC --offload-compress"] {
        let s = modules(flags);
        s.run("clang-22 -fPIC -c main.c runtime.c").ok();
        for linker in [
            "-fuse-ld=bfd",
            "-fuse-ld=lld",
            "-fuse-ld=lld -Wl,-z,pack-relative-relocs",
        ] {
            for kind in ["-pie", "-no-pie"] {
                s.run(&format!(
                    "clang-22 {linker} {kind} main.o runtime.o scale.o other.o -o program"
                ))
                .ok();
                grows_and_runs(&s, "program", &["scale", "other"]);
            }
            s.run(&format!(
                "clang-22 {linker} -shared runtime.o scale.o -o libscale.so"
            ))
            .ok();
            s.run("clang-22 main.o -Wl,--no-as-needed ./libscale.so -o program")
                .ok();
            grows_and_runs(&s, "libscale.so", &["scale"]);
        }
    }
}

#[test]
fn a_bundle_grows_in_an_object_file_before_it_is_linked() {
    if !have(TOOLS) {
        return;
    }
    let s = modules("-fPIC");
    s.run("ld.lld-22 -r scale.o other.o -o both.o").ok();
    let link = "clang-22 main.c runtime.c both.o -o program";
    s.run(link).ok();
    let mut expected = registered(&s);
    patch(&s, "both.o", "scale").ok();
    s.run(link).ok();
    expected[0] = s.read("grown.co");
    assert!(registered(&s) == expected);
}

#[test]
fn llvm_still_finds_the_moved_bundle_and_the_others() {
    if !have(TOOLS) {
        return;
    }
    let s = modules("-fPIC");
    s.run("clang-22 -shared scale.o other.o -o both.so").ok();
    patch(&s, "both.so", "scale").ok();
    let listing = s.run("llvm-objdump-22 --offloading both.so").ok().stdout;
    assert_eq!(listing.matches("gfx942").count(), 2, "{listing}");
    s.run("wavesmith extract both.so -o all").ok();
    assert_eq!(code_objects(&s, "all").len(), 4);
}

#[test]
fn an_archive_comes_back_unchanged_and_says_why_it_cannot_grow() {
    if !have(TOOLS) {
        return;
    }
    let s = modules("");
    s.run("ar rcs lib.a scale.o other.o").ok();
    let original = s.read("lib.a");
    s.run("wavesmith extract lib.a -o all").ok();
    assert_eq!(
        code_objects(&s, "all"),
        [
            "0.1-gfx1100.co",
            "0.2-gfx942.co",
            "1.1-gfx1100.co",
            "1.2-gfx942.co"
        ]
    );
    s.run("wavesmith repack all -o again.a").ok();
    assert!(s.read("again.a") == original);
    patch(&s, "lib.a", "scale")
        .exits(1)
        .says("static archive cannot grow");
    assert!(s.read("lib.a") == original);
}

#[test]
fn an_offload_binary_grows_and_llvm_reads_it() {
    if !have(TOOLS) || !have(&["llvm-offload-binary-22"]) {
        return;
    }
    let s = modules("");
    s.run(&format!(
        "{HIP} --cuda-device-only --no-gpu-bundle-output scale.hip -o small.co"
    ))
    .ok();
    let image = |file, kind| {
        format!("--image=file={file},triple=amdgcn-amd-amdhsa,arch=gfx942,kind={kind}")
    };
    s.run(&format!(
        "llvm-offload-binary-22 -o both.bin {} {}",
        image("small.co", "hip"),
        image("small.co", "openmp")
    ))
    .ok();
    s.run("wavesmith extract both.bin -o parts").ok();
    s.write("parts/0.0-gfx942.co", s.read("grown.co"));
    s.run("wavesmith repack parts -o both.bin").ok();
    s.run(&format!(
        "llvm-offload-binary-22 both.bin {} {}",
        image("first.co", "hip"),
        image("second.co", "openmp")
    ))
    .ok();
    assert!(s.read("first.co") == s.read("grown.co"));
    assert!(s.read("second.co") == s.read("small.co"));
}

#[test]
fn a_choice_that_fits_nothing_lists_what_there_is() {
    if !have(TOOLS) {
        return;
    }
    let s = modules("");
    s.run("wavesmith extract scale.o --cpu gfx90a -o parts")
        .exits(1)
        .says("Its targets are gfx1100, gfx942.");
    s.run("wavesmith extract scale.o --kernel other -o parts")
        .exits(1)
        .says("with a kernel `other`");
    assert!(!s.path("parts").exists());
    s.run("wavesmith dis scale.o")
        .exits(1)
        .says("--object 0.1     gfx1100")
        .says("--object 0.2     gfx942");
}

/// A folder with `data.bin`, which has the example kernel amid other bytes, extracted to `parts`.
fn extracted() -> Scratch {
    let s = Scratch::new();
    s.copy("examples/saxpy.s");
    s.run("wavesmith as saxpy.s -o saxpy.co").ok();
    s.write(
        "data.bin",
        [&b"before"[..], &s.read("saxpy.co"), b"after"].concat(),
    );
    s.run("wavesmith extract data.bin -o parts").ok();
    s
}

#[test]
fn extract_never_overwrites_edits_unasked() {
    let s = extracted();
    s.write("parts/0.0-gfx942.co", "edited");
    s.run("wavesmith extract data.bin -o parts")
        .exits(1)
        .says("--force");
    s.run("wavesmith extract parts/original.bin -o parts --force")
        .exits(1)
        .says("holds the input");
    s.run("wavesmith extract saxpy.s -o parts --force")
        .exits(1)
        .says("not an AMD GPU code object");
    assert_eq!(s.text("parts/0.0-gfx942.co"), "edited");
    s.write("mine/notes.txt", "mine");
    s.run("wavesmith extract data.bin -o mine --force")
        .exits(1)
        .says("is not empty");
    s.run("wavesmith extract data.bin -o parts/ --force").ok();
    assert!(s.read("parts/0.0-gfx942.co") == s.read("saxpy.co"));
    assert_eq!(fs::read_dir(s.path(".")).unwrap().count(), 5);
}

#[test]
fn repack_refuses_what_would_not_load() {
    let s = extracted();
    let repack = || s.run("wavesmith repack parts -o out.bin");
    s.write("parts/edited.co", s.read("saxpy.co"));
    repack().ok().says("edited.co is not in the manifest");

    s.write("other.s", s.text("saxpy.s").replace("gfx942", "gfx950"));
    s.run("wavesmith as other.s -o parts/0.0-gfx942.co").ok();
    repack()
        .exits(1)
        .says("0.0-gfx942.co: it is for gfx950, but the one that it replaces is for gfx942");
    s.run("wavesmith as -c saxpy.s -o parts/0.0-gfx942.co").ok();
    repack().exits(1).says("it is a relocatable object");
    s.write(
        "longer.s",
        s.text("saxpy.s")
            .replace("s_endpgm", ".fill 2000, 4, 0xbf800000\ns_endpgm"),
    );
    s.run("wavesmith as longer.s -o parts/0.0-gfx942.co").ok();
    repack().exits(1).says("embedded in the host's data");
    fs::remove_file(s.path("parts/0.0-gfx942.co")).unwrap();
    repack().exits(1).says("cannot read parts/0.0-gfx942.co");
    s.write("parts/original.bin", s.read("saxpy.co"));
    repack().exits(1).says("no longer a copy of data.bin");
    assert!(s.read("out.bin") == s.read("data.bin"));
}

#[test]
fn repack_warns_when_it_undoes_the_patch_of_another_folder() {
    let s = extracted();
    s.run_with_input(
        "wavesmith as - -o other.co",
        s.text("saxpy.s").replace("saxpy", "sixpy"),
    )
    .ok();
    s.write("two.bin", [s.read("saxpy.co"), s.read("other.co")].concat());
    for (folder, count) in [("0.0", "lgkmcnt"), ("1.0", "vmcnt")] {
        s.run(&format!(
            "wavesmith extract two.bin --object {folder} -o {folder}"
        ))
        .ok();
        let edited = s.text("saxpy.s").replace(&format!("{count}(0)"), "0");
        s.run_with_input(
            &format!("wavesmith as - -o {folder}/{folder}-gfx942.co"),
            edited,
        )
        .ok();
    }
    for _ in 0..2 {
        assert_eq!(s.run("wavesmith repack 0.0 -o two.bin").ok().stderr, "");
    }
    s.run("wavesmith repack 1.0 -o two.bin")
        .ok()
        .says("a change in code object 0.0");
}
