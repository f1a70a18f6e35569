; A line table with each kind of step.
.file 0 "/src" "main.c" md5 0x00112233445566778899aabbccddeeff
.file 1 "include/one.h" md5 0xffeeddccbbaa99887766554433221100
.file 2 "/usr" "two.h" md5 0x1
.loc 0 10 3 prologue_end
s_nop 0
.loc 1 400 0 is_stmt 0 discriminator 200
.loc 1 2 7
s_nop 0
.fill 20, 4, 0
.loc 2 3 is_stmt 1 epilogue_begin basic_block isa 1
s_nop 0
.fill 300, 4, 0
.loc 2 4
.long 0
.section .text.other, "ax"
.loc 0 1
s_endpgm
.fill 16, 4, 0
