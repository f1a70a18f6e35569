.macro show a, b=7, rest:vararg
  .ascii "\a|\b|\rest|"
.endm
show 1 2 3, 4;= "1|2|3, 4|"
show 1 + 2, , x y ;= "1+2|7|x y |"
show b=3, a=(1, 2 )       ;= "(1, 2 )|3||"
show "q r"                ;= "q r|7||"
show v[1:2] -3            ;= "v[1:2]-3|7||"

.macro counters name
  .ascii "\name\()_\@_\+ "
.endm
counters a                ;= "a_5_0 "
counters b                ;= "b_6_1 "

.macro down n
  .if \n == 0
    .exitm
  .endif
  .byte \n
  down \n-1
.endm
down 3                    ;= 03 02 01

.macro maker name
  .macro \name value
    .byte \value
  .endm
.endm
maker made
made 9                    ;= 09
.purgem made

.irp x, 1,,2 3
  .ascii "<\x>"
.endr                     ;= "<1><><2><3>"
.irpc c, abc
  .ascii "\c\+"
.endr                     ;= "a0b1c2"
i = 0
.rept 2
  .rept 2
    .byte i
    i = i + 1
  .endr
.endr                     ;= 00 01 02 03

.altmacro
.macro joined a b
  .ascii "a&b \a"
.endm
joined %1+2, <x, !> y>    ;= "3x, > y 3"
