// data[thread] = VALUE, where the build defines VALUE and chooses the GPU.

.include "store.inc"

.text
.globl fill
.p2align 8
.type fill,@function
fill:
    s_load_dwordx2 s[0:1], s[0:1], 0
    v_mov_b32 v1, VALUE
    s_waitcnt lgkmcnt(0)
    store_element v1, v0, s[0:1]
    s_endpgm
.size fill, . - fill

.rodata
.p2align 6
.amdhsa_kernel fill
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_kernarg_size 8
    .amdhsa_next_free_vgpr .amdgcn.next_free_vgpr
    .amdhsa_next_free_sgpr 3
    .amdhsa_accum_offset 4
.end_amdhsa_kernel

.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: fill
    .symbol: fill.kd
    .args:
      - { .name: data, .offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global }
    .kernarg_segment_size: 8
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 0
    .max_flat_workgroup_size: 256
    .wavefront_size: 64
    .sgpr_count: 9
    .vgpr_count: 2
...
.end_amdgpu_metadata
