//! Kernel descriptors and metadata against the llvm-mc that knows them.

use wavesmith_abi::{DescriptorBlock, KernelDescriptor};
use wavesmith_object::ElfFile;
use wavesmith_target::Target;

use crate::support::{Scratch, have};

const CPUS: [&str; 14] = [
    "gfx600", "gfx700", "gfx801", "gfx802", "gfx803", "gfx900", "gfx908", "gfx90a", "gfx942",
    "gfx1010", "gfx1030", "gfx1100", "gfx1200", "gfx1250",
];

fn section(scratch: &Scratch, file: &str, name: &str) -> Vec<u8> {
    ElfFile::parse(&scratch.read(file))
        .unwrap()
        .section_named(name)
        .unwrap()
        .data
        .to_vec()
}

/// A block of random directives that is accepted here, and its bytes.
fn random_block(random: &mut fastrand::Rng, target: Target, names: &[&str]) -> (String, [u8; 64]) {
    loop {
        let mut block = DescriptorBlock::new(target, 6);
        let mut text = String::new();
        for name in names {
            let value = match *name {
                "next_free_vgpr" => random.i64(0..520),
                "next_free_sgpr" => random.i64(0..110) >> random.u32(..4),
                "accum_offset" => 4 * random.i64(1..40),
                _ if random.u8(..3) > 0 => continue,
                _ => random.i64(0..64) >> random.u32(..7),
            };
            let (directive, before) = (format!(".amdhsa_{name}"), block.clone());
            match block
                .field(&directive)
                .and_then(|field| block.set(field, value))
            {
                Ok(()) => text += &format!("{directive} {value}\n"),
                Err(_) => block = before,
            }
        }
        if let Ok(descriptor) = block.finish() {
            return (text, descriptor.to_bytes());
        }
    }
}

#[test]
fn random_descriptors_have_llvms_bytes_and_print_as_text_that_it_takes() {
    if !have(&["llvm-mc-22"]) {
        return;
    }
    let mut random = fastrand::Rng::with_seed(5);
    let scratch = Scratch::new();
    for (cpu, features) in CPUS
        .iter()
        .flat_map(|cpu| [(cpu, "+tgsplit"), (cpu, "-xnack,+cumode,+wavefrontsize64")])
    {
        let target = Target::parse(cpu).unwrap().with_features(features).unwrap();
        let mut names: Vec<&str> = KernelDescriptor::from_bytes(&[0xff; 64], target)
            .fields()
            .iter()
            .map(|field| field.0)
            .collect();
        names.push("reserve_xnack_mask");
        let (mut source, mut wanted) = (String::new(), Vec::new());
        for index in 0..100 {
            let (text, bytes) = random_block(&mut random, target, &names);
            let mut printed = Vec::new();
            KernelDescriptor::from_bytes(&bytes, target)
                .print(6, &mut printed)
                .unwrap();
            let printed = String::from_utf8(printed).unwrap();
            for (name, text) in [("written", text), ("printed", printed)] {
                source += &format!(".amdhsa_kernel {name}{index}\n{text}.end_amdhsa_kernel\n");
                wanted.push((text, bytes));
            }
        }
        scratch.write("k.s", source);
        let target = format!("-triple=amdgcn-amd-amdhsa -mcpu={cpu} -mattr={features}");
        scratch
            .run(&format!("llvm-mc-22 {target} -filetype=obj k.s -o k.o"))
            .ok();
        let theirs = section(&scratch, "k.o", ".text");
        assert_eq!(theirs.len(), 64 * wanted.len());
        for ((text, ours), theirs) in wanted
            .iter()
            .zip(theirs.chunks(64))
            .filter(|((text, _), _)| !text.contains(";@"))
        {
            assert_eq!(ours, theirs, "{cpu} {features}\n{text}");
        }
    }
}

const V2: &str = r#"
.hsa_code_object_version 2, 1
.hsa_code_object_isa
.amd_amdgpu_hsa_metadata
Version: [0x1, 0]
Printf: [a, "b c", "", "1", "true", " a", "a:b", "a\nb", "-a", "null", "1e3", "no"]
Kernels:
  - Name: k ; a comment
    SymbolName: k@kd
    LanguageVersion: []
    Attrs: {RuntimeHandle: h, VecTypeHint: v, WorkGroupSizeHint: [1, 2, 3]}
    Args:
      - {IsPipe: true, IsConst: false, AccQual: Default, ValueType: F16, ValueKind: Pipe, Align: 8, Size: 8, TypeName: "int*"}
    DebugProps: {DebuggerABIVersion: [1, 0], ReservedNumVGPRs: 0, ReservedFirstVGPR: 0}
.end_amd_amdgpu_hsa_metadata
.amdgpu_hsa_kernel k
k:
.amd_kernel_code_t
  compute_pgm_rsrc1_vgprs = 3
  kernarg_segment_byte_size = 8
.end_amd_kernel_code_t
s_endpgm
"#;

const UNKNOWN_KEYS: &str = r#"
.amdgpu_metadata
z: {b: true, a: -300, c: "7", d: [1.5, 0.0, 1e300, yes, "", !str 8, !nil "", 010], 3: x, "é\t": {}}
text: |
  one
  two
amdhsa.version: [ 1,
2 ]
amdhsa.kernels:
.end_amdgpu_metadata
s_endpgm
"#;

const PAL: &str = "
.amdgpu_pal_metadata
amdpal.pipelines:
  - .registers:
      0x2e13 (COMPUTE_PGM_RSRC2): 2
      0x2e12: 0xffffffff
.end_amdgpu_pal_metadata
s_endpgm
";

#[test]
fn notes_have_llvms_bytes_and_come_back_as_directives() {
    if !have(&["llvm-mc-14", "llvm-mc-22"]) {
        return;
    }
    let scratch = Scratch::new();
    for (llvm, flags, source, directive) in [
        (
            14,
            "amdhsa --amdhsa-code-object-version=2",
            V2,
            ".amd_amdgpu_hsa_metadata",
        ),
        (22, "amdhsa", UNKNOWN_KEYS, ".amdgpu_metadata"),
        (22, "amdpal", PAL, ".amdgpu_pal_metadata"),
        (
            22,
            "amdpal",
            ".amd_amdgpu_pal_metadata 3, 2, 2, 0xffffffff, 3, 4\ns_endpgm\n",
            ".amd_amdgpu_pal_metadata",
        ),
    ] {
        scratch.write("k.s", source);
        let flags = format!("-mcpu=gfx900 -filetype=obj -triple=amdgcn-amd-{flags} k.s");
        scratch
            .run(&format!("llvm-mc-{llvm} {flags} -o theirs.o"))
            .ok();
        scratch
            .run(&format!("wavesmith llvm-mc {flags} -o ours.o"))
            .ok();
        for name in [".note", ".text"] {
            assert_eq!(
                section(&scratch, "ours.o", name),
                section(&scratch, "theirs.o", name),
                "{name} of {source}"
            );
        }
        scratch
            .run("wavesmith dis --verify theirs.o")
            .ok()
            .prints(directive);
    }
}
