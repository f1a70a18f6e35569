; A LEB128 number takes its width once the gaps after it have their sizes.
.uleb128 2f - 1f - 8                    ;= 08
1: .space late, 1                       ;= 01010101 01010101 01010101 01010101
2:
late = 16

; An alias of what is not yet defined is not defined either.
.ifndef waiting
waiting = later
.endif
.ifndef waiting
waiting = 2
.endif
.byte waiting                           ;= 02
later = 1

.altmacro
.macro rest values:vararg
.byte \values
.endm
rest %1+2                               ;= 03
.noaltmacro

.section .heap, "aw", @nobits
.section .heap, "aw"
.section .init.later, "a"
