.byte 256                       ;! does not fit 8 bits
.fill 1, 1, 0x100               ;! does not fit 8 bits
.long 1 / 0                     ;! division by zero
.long 09                        ;! octal
.long (1                        ;! expected `)`
.ascii "\q"                     ;! unknown escape
.p2algin 4                      ;! did you mean `.p2align`?
.balign 3                       ;! not a power of two
.long x@rel32@low               ;! did you mean `rel32@lo`?
.long 3b                        ;! no label `3:`
twice:
twice:                          ;! the first definition is at
.error "my own words"           ;! my own words
.endif                          ;! has no `.if`
.section .text, "aw"            ;! cannot become
.loc 1 2                        ;! there is no file 1
.cfi_endproc                    ;! has no `.cfi_startproc`
.Ldone                          ;! a label needs a colon
s_waitcnt vmcnt 0               ;! write `vmcnt(0)`
v_fmac_f32 v2, 0.5f, v1         ;! takes no suffix; write `0.5`
.if 1                           ;! has no `.endif`
