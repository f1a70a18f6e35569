; Call frames, and with -g the lines and labels of two code sections.
.macro mm
s_nop 1
s_nop 2
.endm
a:
s_nop 0
.L3: _b: s_nop 1
.cfi_sections .debug_frame, .eh_frame
.cfi_startproc
s_nop 0
.cfi_def_cfa_offset 4
mm
.cfi_offset s33, 8
.cfi_offset v3, -8
.cfi_rel_offset 70, 8
.cfi_register s70, a2
.cfi_undefined exec
.fill 100,4,0
.cfi_escape 1,2
.cfi_restore 3
.cfi_llvm_def_aspace_cfa 64, 0, 6
.cfi_endproc
.rept 2
s_nop 0
.endr
.cfi_startproc
.cfi_signal_frame
.cfi_endproc
.section .text.b,"ax"
c: s_nop 0
.data
q: .long 1
