;@ wavesmith 1 loadable
	.amdgcn_target "amdgcn-amd-amdhsa--gfx1250"
	.amdhsa_code_object_version 6

	.text
	.p2align 8

.Lat_1600:
	.globl _Z5scalePff
	.protected _Z5scalePff
	.type _Z5scalePff,@function
_Z5scalePff:
	s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1
.Lat_1608:
	s_load_b96 s[0:2], s[0:1], 0x0
.Lat_1610:
	s_wait_kmcnt 0x0
	global_load_b32 v1, v0, s[0:1] scale_offset
	s_wait_loadcnt 0x0
	v_mul_f32_e32 v1, s2, v1
	global_store_b32 v0, v1, s[0:1] scale_offset
.Lat_1634:
	s_endpgm
.Lend_1638:
	.size _Z5scalePff, .-_Z5scalePff
.Lat_1638:
	.p2alignl 7, 0xbf9f0000
	.fill 96, 4, 0xbf9f0000

	.section .rodata,"a",@progbits
	.p2align 6

	.amdhsa_kernel _Z5scalePff
	.amdhsa_group_segment_fixed_size 0
	.amdhsa_private_segment_fixed_size 0
	.amdhsa_kernarg_size 12
	.amdhsa_inst_pref_size min(255, (.Lend_1638-_Z5scalePff+127)/128)
	.amdhsa_named_barrier_count 0
	.amdhsa_next_free_vgpr 16
	.amdhsa_reserve_vcc 1
	.amdhsa_next_free_sgpr 106
	.amdhsa_float_round_mode_32 0
	.amdhsa_float_round_mode_16_64 0
	.amdhsa_float_denorm_mode_32 3
	.amdhsa_float_denorm_mode_16_64 3
	.amdhsa_fp16_overflow 0
	.amdhsa_memory_ordered 1
	.amdhsa_forward_progress 1
	.amdhsa_round_robin_scheduling 0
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
	.amdhsa_wavefront_size32 1
	.amdhsa_uses_dynamic_stack 0
	.end_amdhsa_kernel

	.section .bss,"aw",@nobits
	.globl __hip_cuid_
	.type __hip_cuid_,@object
__hip_cuid_:
	.zero 1
	.size __hip_cuid_, .-__hip_cuid_

	.section .note,"a",@note
	.p2align 2
.amdgpu_metadata
---
amdhsa.kernels:
  - .args:
      - .address_space: global
        .offset: 0
        .size: 8
        .value_kind: global_buffer
      - .offset: 8
        .size: 4
        .value_kind: by_value
    .group_segment_fixed_size: 0
    .kernarg_segment_align: 8
    .kernarg_segment_size: 12
    .max_flat_workgroup_size: 1024
    .name: _Z5scalePff
    .private_segment_fixed_size: 0
    .sgpr_count: 3
    .sgpr_spill_count: 0
    .symbol: _Z5scalePff.kd
    .uniform_work_group_size: 1
    .uses_dynamic_stack: false
    .vgpr_count: 2
    .vgpr_spill_count: 0
    .wavefront_size: 32
amdhsa.target: amdgcn-amd-amdhsa--gfx1250
amdhsa.version: [1, 2]
...
.end_amdgpu_metadata

	.section .AMDGPU.gpr_maximums,"",@progbits

	.section .debug_abbrev,"",@progbits
	.long 0x25001101, 0x03051325, 0x10177225, 0x11251b17, 0x7306121b, 0x00000017

	.section .debug_info,"",@progbits
	.long 0x0000001f, 0x08010005, 0x00000000, 0x00210001, 0x00000801, 0x00000000, 0x38000200, 0x08000000
	.zero 3

	.section .debug_str_offsets,"",@progbits
	.long 0x00000010, 0x00000005, 0x00000002, 0x0000002a, 0x00000000

	.section .debug_str,"MS",@progbits,1
	.asciz "."
	.asciz "Debian clang version 22.1.8 (1~deb12u1)"
	.asciz "examples/hip/scale.hip"

	.section .debug_addr,"",@progbits
	.long 0x0000000c, 0x00080005, 0x00001600, 0x00000000

	.section .comment,"MS",@progbits,1
	.asciz ""
	.asciz "Linker: Debian LLD 22.1.8"
	.asciz "Debian clang version 22.1.8 (1~deb12u1)"

	.section .debug_frame,"",@progbits
	.p2align 3
	.long 0x0000000c, 0xffffffff, 0x00080004, 0x00100404, 0x00000014, 0x00000000, 0x00001600, 0x00000000
	.long 0x00000038, 0x00000000

	.section .debug_line,"",@progbits
	.long 0x00000060, 0x00080005, 0x00000037, 0xfb010104, 0x01000d0e, 0x00010101, 0x00010000, 0x01010100
	.long 0x0000011f, 0x01030000, 0x050f021f, 0x0002011e, 0xb2000000, 0xad1b932d, 0xb16e229a, 0x1ea7252d
	.long 0x0411dfe5, 0x02090000, 0x00001600, 0x00000000, 0x05010f03, 0x052f0a0a, 0x052e062c, 0x02910601
	.long 0x01010001

	.section .debug_line_str,"MS",@progbits,1
	.asciz "."
	.asciz "examples/hip/scale.hip"

	.set _Z5scalePff.private_seg_size, 0
	.set _Z5scalePff.num_named_barrier, 0
	.set _Z5scalePff.num_agpr, 0
	.set _Z5scalePff.num_vgpr, 2
	.set _Z5scalePff.has_dyn_sized_stack, 0
	.set _Z5scalePff.has_recursion, 0

;@ sections .note .dynsym .gnu.hash .hash .dynstr .rodata .text .dynamic .relro_padding .bss .AMDGPU.gpr_maximums .debug_abbrev .debug_info
;@ sections .debug_str_offsets .debug_str .debug_addr .comment .debug_frame .debug_line .debug_line_str .symtab .shstrtab .strtab
;@ symbol-suffixes private_seg_size num_named_barrier num_agpr num_vgpr has_dyn_sized_stack has_recursion kd
;@ debug .text address=0x1600 size=0x200
