// result[i] += factor * input[i] for i below count, on an MI300. Launch it with 256 threads in a group.

.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
.amdhsa_code_object_version 5

.set GROUP_SHIFT, 8

.text
.globl saxpy
.p2align 8
.type saxpy,@function
saxpy:
    // At entry s[0:1] points at the arguments, s2 is the group's number and v0 the thread's.
    s_load_dwordx4 s[4:7], s[0:1], 0                // input, result
    s_load_dwordx2 s[8:9], s[0:1], 16               // factor, count
    v_lshl_add_u32 v0, s2, GROUP_SHIFT, v0          // i
    s_waitcnt lgkmcnt(0)
    v_cmp_gt_u32 vcc, s9, v0
    s_and_saveexec_b64 s[2:3], vcc
    s_cbranch_execz .Ldone

    v_lshlrev_b32 v0, 2, v0
    global_load_dword v1, v0, s[4:5]
    global_load_dword v2, v0, s[6:7]
    s_waitcnt vmcnt(0)
    v_fmac_f32 v2, s8, v1
    global_store_dword v0, v2, s[6:7]
.Ldone:
    s_endpgm
.size saxpy, . - saxpy

.rodata
.p2align 6
.amdhsa_kernel saxpy
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_kernarg_size 24
    .amdhsa_next_free_vgpr 3
    .amdhsa_next_free_sgpr 10
    .amdhsa_accum_offset 4
.end_amdhsa_kernel

.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: saxpy
    .symbol: saxpy.kd
    .args:
      - { .name: input, .offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global }
      - { .name: result, .offset: 8, .size: 8, .value_kind: global_buffer, .address_space: global }
      - { .name: factor, .offset: 16, .size: 4, .value_kind: by_value }
      - { .name: count, .offset: 20, .size: 4, .value_kind: by_value }
    .kernarg_segment_size: 24
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 0
    .max_flat_workgroup_size: 256
    .wavefront_size: 64
    .sgpr_count: 16
    .vgpr_count: 3
...
.end_amdgpu_metadata
