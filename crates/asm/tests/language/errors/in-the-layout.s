.section .c
.space later2 - later1
.p2alignl 3, 0x11223344         ;! 7 bytes of padding
later1: .byte 1
later2:
