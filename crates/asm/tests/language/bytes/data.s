.p2align 3
.short -1, 0x1234                       ;= ffff 3412
.p2align 4                              ;= 000080bf 000080bf 000080bf
.byte 1                                 ;= 01
.balign 4, 0xee                         ;= eeeeee
.p2align 6,,8
.p2alignl 3, 0x11223344                 ;= 44332211
.fill 2, 3, 0x010203                    ;= 030201 030201
.space 2, 7                             ;= 0707
.ascii "a\n\101\x42" "b"                ;= 610a4142 62
.asciz "c;d", ""                        ;= 633b6400 00
.base64 "aGk="                          ;= 6869
.float 1.5, -2, 0x1.8p3                 ;= 0000c03f 000000c0 00004041
.double .5                              ;= 000000000000e03f
.octa 0x112233445566778899              ;= 99887766554433221100000000000000
.uleb128 127, 300                       ;= 7f ac02
.sleb128 -1, 64, -129                   ;= 7f c000 ff7e
.byte /* a comment over
         two lines */ 4 // and another  ;= 04

; Sizes that are known only when the text ends.
before:
.uleb128 after - before                 ;= 05
.space later, 9                         ;= 0909
.org before + 5, 8                      ;= 0808
after:
later = 2

.float 0x1.000001000000001p0            ;= 0100803f

.subsection 2
.byte 0xcc
.text 1
.byte 0xbb
.text
.byte 0xaa                              ;= aa bb cc
