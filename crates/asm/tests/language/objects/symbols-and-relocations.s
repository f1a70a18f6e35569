; Every kind of reference, symbol and section.
.file "x.c"
l: s_mov_b32 s0, l
s_mov_b32 s0, l@rel32@lo+4
s_mov_b32 s0, l@abs32@lo
s_mov_b32 s0, l@gotpcrel32@lo
s_mov_b32 s0, g
s_mov_b32 s0, d
s_mov_b32 s0, d-4
s_mov_b32 s0, d-l
s_mov_b32 s0, (m-l)>>32
s_mov_b32 s0, .Lq@rel32@lo
s_mov_b32 s0, .Lq@gotpcrel
.globl g
g: s_branch g
.weak w
w: s_branch w
m:
s_branch d
1: s_branch 1b
s_branch 1f
1:
s_nop 0
.data
.long 1
d: .long l, g, l-., g-., w-g, m-l
.Lq: .quad l-d, al, al2, und+4
.set al, g+4
.set al2, und2
.long y
.set y, 1
.set y, 2
.type tt,@object
.globl gg
.hidden hh
.size ss, 4
.comm c1, 8, 4
.lcomm c2, 8
.local c3
.comm c3, 8
.ident "hi"
.addrsig
.addrsig_sym g
.amdgpu_lds lds, 16, 8
.section .rodata.str,"aMS",@progbits,1
.Ls: .asciz "a"
.Lt: .asciz "b"
.section .text.f,"axG",@progbits,f,comdat
.quad .Lt, .Lt+1, .data
.pushsection .foo,"ao",@progbits,d
.byte 1
.popsection
.byte 2
.section .bar,#alloc,#write
.byte 2
.section .bss.x
.zero 10
