; Precedence is the GNU assembler's, a true comparison is -1, and >> brings in zeros.
.byte 1 + 2 | 4, 2 * 3 << 1, 1 + 1 << 2          ;= 07 0c 05
.byte 1 < 2, 1 > 2, 1 <> 2, 1 && 2, 0 || 0, !0   ;= ff 00 ff 01 00 01
.byte 7 % 4, -7 / 2, 5 ! 3, ~1, 6 ^ 3 & 1        ;= 03 fd fd fe 01
.quad -1 >> 1                                    ;= ffffffffffffff7f
.byte 0x1F, 0b101, 017, 10u, 'a', '\n'           ;= 1f 05 0f 0a 61 0a
.quad 1.5                                        ;= 000000000000f83f
.byte max(1, 9, -3), or(1, 4), alignto(5, 4)     ;= 09 05 08
.byte totalnumvgprs(3, 5), extrasgprs(0, 0, 0)   ;= 0b 06
.byte occupancy(10, 4, 256, 8, 10, 90, 40)       ;= 06

; A use sees the value at its own place, or the first one if it comes before any.
.byte late, max(late, 3), chained                ;= 07 07 08
chained = late + 1
late = 7
late = 9
.byte late, chained                              ;= 09 08

start: .byte end - start, (end - .) * 2          ;= 02 02
end:
1: .byte 1f - 1b                                 ;= 01
1: .byte 1b - start                              ;= 03
