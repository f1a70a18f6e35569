//! The benchmark's inputs, all for gfx942 and the same in every run.

use std::fmt::Write;

pub const SMALL_KERNEL: &str = include_str!("../../../../examples/saxpy.s");

const HEADER: &str =
    ".amdgcn_target \"amdgcn-amd-amdhsa--gfx942\"\n.amdhsa_code_object_version 5\n.text\n";

/// Lines of the kinds that matrix and vector kernels consist of. `V` and `S` stand for a random register,
/// `W`, `X` and `T` for an aligned group, `#` for an offset and `L` for a literal.
const MIX: &[&str] = &[
    "v_mfma_f32_16x16x16_f16 A, W, W, A",
    "v_mfma_f32_16x16x16_bf16 A, W, W, A",
    "v_fma_f32 V, V, S, -V",
    "v_fmac_f32_e32 V, V, V",
    "v_mul_f32_e32 V, L, V",
    "v_pk_mul_f32 W, W, W op_sel_hi:[1,0]",
    "v_add_u32_e32 V, S, V",
    "v_mov_b32_e32 V, V",
    "v_mov_b32_dpp V, V row_shr:1 row_mask:0xf bank_mask:0xf",
    "v_cvt_f32_f16_sdwa V, V dst_sel:DWORD dst_unused:UNUSED_PAD src0_sel:WORD_1",
    "v_lshl_add_u64 W, W, 2, T",
    "v_cmp_lt_i32_e64 T, V, V",
    "v_cndmask_b32_e64 V, V, V, T",
    "v_perm_b32 V, V, V, S",
    "ds_read_b128 X, V offset:#",
    "ds_write_b64 V, W offset:#",
    "buffer_load_dwordx4 X, V, s[4:7], 0 offen offset:#",
    "global_store_dword W, V, off offset:#",
    "s_add_u32 S, S, L",
    "s_mul_i32 S, S, S",
    "s_waitcnt vmcnt(0) lgkmcnt(0)",
    "s_nop 1",
];

struct Generator {
    random: fastrand::Rng,
    text: String,
}

impl Generator {
    fn new() -> Self {
        Self {
            random: fastrand::Rng::with_seed(942),
            text: HEADER.to_owned(),
        }
    }

    fn instructions(&mut self, count: usize) {
        for _ in 0..count {
            let line = MIX[self.random.usize(..MIX.len())];
            let accumulator = 4 * self.random.u32(..32);
            self.text.push('\t');
            // Capitals in the modifiers of SDWA are not placeholders.
            let (operands, modifiers) = line.split_at(line.find(" dst_sel").unwrap_or(line.len()));
            for letter in operands.chars() {
                let n = self.random.u32(..);
                let _ = match letter {
                    'V' => write!(self.text, "v{}", n % 128),
                    'S' => write!(self.text, "s{}", 8 + n % 80),
                    'W' => write!(self.text, "v[{}:{}]", n % 64 * 2, n % 64 * 2 + 1),
                    'X' => write!(self.text, "v[{}:{}]", n % 32 * 4, n % 32 * 4 + 3),
                    'T' => write!(self.text, "s[{}:{}]", 8 + n % 40 * 2, 9 + n % 40 * 2),
                    'A' => write!(self.text, "a[{accumulator}:{}]", accumulator + 3),
                    '#' => write!(self.text, "{}", 16 + n % 250 * 16),
                    'L' => write!(self.text, "{:#x}", n | 0x100),
                    _ => self.text.write_char(letter),
                };
            }
            self.text += modifiers;
            self.text.push('\n');
        }
    }
}

/// Instructions and nothing else.
pub fn plain(lines: usize) -> String {
    let mut generator = Generator::new();
    generator.instructions(lines);
    generator.text
}

/// A kernel generator's macros, which expand to about this many instructions.
pub fn macros(instructions: usize) -> String {
    let definitions = r"
.set tile_a, 16
.set tile_b, 48
.macro step row, column, stride=256
  .set index, \row * 4 + \column
  v_fma_f32 v[80 + index], v[tile_a + \row], v[tile_b + \column], v[80 + index]
  .if \column == 3
    ds_read_b32 v[tile_a + \row], v0 offset:\stride * \row
  .endif
.endm
.macro tile stride
  .set row, 0
  .rept 8
    .irp column, 0, 1, 2, 3
      step row, \column, \stride
    .endr
    .set row, row + 1
  .endr
  s_waitcnt lgkmcnt(0)
.endm
";
    let tiles = (0..instructions / 42).map(|n| {
        format!(
            "round{n}:\n  tile {}\n  s_cbranch_scc0 round{n}\n",
            64 << (n % 4)
        )
    });
    [HEADER, definitions].concat() + &tiles.collect::<String>()
}

/// A macro of four instructions whose argument is never the same twice, so that no line of it can be remembered.
pub fn unrepeated_macros(instructions: usize) -> String {
    let definition = r"
.macro element n
  s_add_u32 s2, s0, \n * 16
  buffer_load_dword v[\n % 100], v0, s[4:7], s2 offen
  v_mul_f32 v[100 + \n % 20], 0x40000000 + \n, v[\n % 100]
  ds_write_b32 v1, v[100 + \n % 20] offset:\n % 4096 * 4
.endm
";
    let uses = (0..instructions / 4).map(|n| format!("element {n}\n"));
    [HEADER, definition].concat() + &uses.collect::<String>()
}

/// Kernels with descriptors and metadata, whose code `body` writes.
fn kernels_of(count: usize, mut body: impl FnMut(&mut Generator, usize)) -> String {
    let mut generator = Generator::new();
    let mut metadata =
        String::from(".amdgpu_metadata\n---\namdhsa.version: [1, 2]\namdhsa.kernels:\n");
    for k in 0..count {
        let _ = writeln!(
            generator.text,
            ".text\n.globl k{k}\n.p2align 8\n.type k{k},@function\nk{k}:"
        );
        body(&mut generator, k);
        let _ = writeln!(
            generator.text,
            "\ts_endpgm\n.size k{k}, . - k{k}\n.rodata\n.p2align 6\n.amdhsa_kernel k{k}
  .amdhsa_user_sgpr_kernarg_segment_ptr 1\n  .amdhsa_kernarg_size 8\n  .amdhsa_group_segment_fixed_size 8192
  .amdhsa_next_free_vgpr 256\n  .amdhsa_next_free_sgpr 88\n  .amdhsa_accum_offset 128\n.end_amdhsa_kernel"
        );
        let _ = writeln!(
            metadata,
            "  - .name: k{k}\n    .symbol: k{k}.kd\n    .kernarg_segment_size: 8\n    .kernarg_segment_align: 8
    .group_segment_fixed_size: 8192\n    .private_segment_fixed_size: 0\n    .max_flat_workgroup_size: 256
    .wavefront_size: 64\n    .sgpr_count: 94\n    .vgpr_count: 256\n    .agpr_count: 128
    .args:\n      - {{ .offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global }}"
        );
    }
    generator.text + &metadata + "...\n.end_amdgpu_metadata\n"
}

/// Kernels of `blocks` loops, each of 50 instructions of the mix.
pub fn kernels(count: usize, blocks: usize) -> String {
    kernels_of(count, |generator, k| {
        for block in 0..blocks {
            let _ = writeln!(generator.text, ".L{k}_{block}:");
            generator.instructions(49);
            let _ = writeln!(generator.text, "\ts_cbranch_scc1 .L{k}_{block}");
        }
    })
}

/// Twelve instructions that keep every rule, which random ones do not: `check` is timed on correct code.
fn correct_block(text: &mut String, n: usize) {
    let (v, a) = (8 + n % 24 * 4, n % 32 * 4);
    let _ = writeln!(
        text,
        "\tglobal_load_dwordx2 v[{v}:{0}], v0, s[0:1]\n\tds_read_b64 v[{1}:{2}], v0\n\ts_add_u32 s2, s2, 1
\tv_add_u32_e32 v1, s2, v0\n\ts_waitcnt vmcnt(0) lgkmcnt(0)\n\tv_mfma_f32_16x16x16_f16 a[{a}:{3}], v[{v}:{0}], v[{1}:{2}], 0
\tv_mul_f32_e32 v2, v1, v{v}\n\tv_fma_f32 v3, v2, v{0}, v{1}\n\tv_lshlrev_b32_e32 v4, 2, v1\n\tv_max_f32_e32 v3, v3, v2
\tglobal_store_dword v4, v3, s[0:1]\n\ts_cmp_lt_u32 s2, 64",
        v + 1,
        v + 2,
        v + 3,
        a + 3
    );
}

/// The instructions in a block of [`correct_kernels`].
pub const BLOCK_SIZE: usize = 13;

/// Kernels of `blocks` blocks, each of which may skip the next.
pub fn correct_kernels(count: usize, blocks: usize) -> String {
    kernels_of(count, |generator, k| {
        for block in 0..blocks {
            let _ = writeln!(generator.text, ".L{k}_{block}:");
            correct_block(&mut generator.text, block);
            let _ = writeln!(
                generator.text,
                "\ts_cbranch_scc1 .L{k}_{}",
                blocks.min(block + 2)
            );
        }
        let _ = writeln!(generator.text, ".L{k}_{blocks}:");
    })
}

/// Kernels of loops nested `depth` deep. The range of a branch keeps the depth to a few thousand.
pub fn nested_loops(count: usize, depth: usize) -> String {
    kernels_of(count, |generator, k| {
        for level in 0..depth {
            let _ = writeln!(
                generator.text,
                ".L{k}_{level}:\n\tglobal_load_dword v{}, v0, s[0:1]",
                1 + level % 100
            );
        }
        for level in (0..depth).rev() {
            let _ = writeln!(
                generator.text,
                "\ts_waitcnt vmcnt(0)\n\ts_cmp_lt_u32 s2, 64\n\ts_cbranch_scc1 .L{k}_{level}"
            );
        }
    })
}

fn repeated(count: usize, piece: impl Fn(usize) -> String) -> String {
    HEADER.to_owned() + &(0..count).map(piece).collect::<String>()
}

/// Named labels, each with a branch back to an earlier one.
pub fn labels(count: usize) -> String {
    repeated(count, |n| {
        format!(
            "label{n}:\n\ts_add_u32 s0, s0, 1\n\ts_cbranch_scc1 label{}\n",
            n - n % 100
        )
    })
}

pub fn symbols(count: usize) -> String {
    repeated(count, |n| {
        format!(".data\n.globl datum{n}\ndatum{n}: .long value{n}\n.set value{n}, {n}\n")
    })
}

pub fn sections(count: usize) -> String {
    repeated(count, |n| {
        format!(".section .text.f{n},\"ax\",@progbits\nf{n}: s_endpgm\n")
    })
}

/// A library of `count` offload bundles, each holding `object`.
pub fn library(object: &[u8], count: usize) -> Vec<u8> {
    const ID: &[u8] = b"hipv4-amdgcn-amd-amdhsa--gfx942";
    let mut bundle = b"__CLANG_OFFLOAD_BUNDLE__".to_vec();
    bundle.extend(
        [1, 4096, object.len(), ID.len()]
            .iter()
            .flat_map(|&field| (field as u64).to_le_bytes()),
    );
    bundle.extend(ID);
    bundle.resize(4096, 0);
    bundle.extend(object);
    bundle.resize(bundle.len().next_multiple_of(4096), 0);
    bundle.repeat(count)
}
