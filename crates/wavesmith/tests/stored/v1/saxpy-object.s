;@ wavesmith 1 relocatable
	.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
	.amdhsa_code_object_version 5

	.text
	.p2align 8

	.globl saxpy
	.type saxpy,@function
saxpy:
	s_load_dwordx4 s[4:7], s[0:1], 0x0
	s_load_dwordx2 s[8:9], s[0:1], 0x10
	v_lshl_add_u32 v0, s2, 8, v0
	s_waitcnt lgkmcnt(0)
	v_cmp_gt_u32_e32 vcc, s9, v0
	s_and_saveexec_b64 s[2:3], vcc
	s_cbranch_execz .L_4c
	v_lshlrev_b32_e32 v0, 2, v0
	global_load_dword v1, v0, s[4:5]
	global_load_dword v2, v0, s[6:7]
	s_waitcnt vmcnt(0)
	v_fmac_f32_e32 v2, s8, v1
	global_store_dword v0, v2, s[6:7]
.L_4c:
	s_endpgm
	.size saxpy, .-saxpy

	.section .rodata,"a",@progbits
	.p2align 6

	.amdhsa_kernel saxpy
	.amdhsa_group_segment_fixed_size 0
	.amdhsa_private_segment_fixed_size 0
	.amdhsa_kernarg_size 24
	.amdhsa_accum_offset 4
	.amdhsa_tg_split 0
	.amdhsa_next_free_vgpr 8
	.amdhsa_reserve_vcc 1
	.amdhsa_next_free_sgpr 10
	.amdhsa_float_round_mode_32 0
	.amdhsa_float_round_mode_16_64 0
	.amdhsa_float_denorm_mode_32 0
	.amdhsa_float_denorm_mode_16_64 3
	.amdhsa_dx10_clamp 1
	.amdhsa_ieee_mode 1
	.amdhsa_fp16_overflow 0
	.amdhsa_enable_private_segment 0
	.amdhsa_user_sgpr_count 2
	.amdhsa_system_sgpr_workgroup_id_x 1
	.amdhsa_system_sgpr_workgroup_id_y 0
	.amdhsa_system_sgpr_workgroup_id_z 0
	.amdhsa_system_sgpr_workgroup_info 0
	.amdhsa_system_vgpr_workitem_id 0
	.amdhsa_exception_fp_ieee_invalid_op 0
	.amdhsa_exception_fp_denorm_src 0
	.amdhsa_exception_fp_ieee_div_zero 0
	.amdhsa_exception_fp_ieee_overflow 0
	.amdhsa_exception_fp_ieee_underflow 0
	.amdhsa_exception_fp_ieee_inexact 0
	.amdhsa_exception_int_div_zero 0
	.amdhsa_user_sgpr_dispatch_ptr 0
	.amdhsa_user_sgpr_queue_ptr 0
	.amdhsa_user_sgpr_kernarg_segment_ptr 1
	.amdhsa_user_sgpr_dispatch_id 0
	.amdhsa_user_sgpr_private_segment_size 0
	.amdhsa_uses_dynamic_stack 0
	.end_amdhsa_kernel

	.section .note,"a",@note
	.p2align 2
.amdgpu_metadata
---
amdhsa.kernels:
  - .args:
      - .address_space: global
        .name: input
        .offset: 0
        .size: 8
        .value_kind: global_buffer
      - .address_space: global
        .name: result
        .offset: 8
        .size: 8
        .value_kind: global_buffer
      - .name: factor
        .offset: 16
        .size: 4
        .value_kind: by_value
      - .name: count
        .offset: 20
        .size: 4
        .value_kind: by_value
    .group_segment_fixed_size: 0
    .kernarg_segment_align: 8
    .kernarg_segment_size: 24
    .max_flat_workgroup_size: 256
    .name: saxpy
    .private_segment_fixed_size: 0
    .sgpr_count: 16
    .symbol: saxpy.kd
    .vgpr_count: 3
    .wavefront_size: 64
amdhsa.version: [1, 2]
...
.end_amdgpu_metadata

	.set GROUP_SHIFT, 8

;@ sections .strtab .text .rodata .rela.rodata .note .symtab
