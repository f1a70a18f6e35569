.if 0
  not read at all
  .if 1
  .else
  .endif
.elseif 2 > 1
  .byte 1                 ;= 01
.else
  .byte 2
.endif

known = 0
.ifdef known
.ifndef unknown
.ifb
.ifnb x
.ifc a b, a b
.ifnes "a", "b"
.ifeq known
.iflt -1
  .byte 3                 ;= 03
.endif
.endif
.endif
.endif
.endif
.endif
.endif
.endif

.end
this is never read
