WIDTH = 4
.if WIDHT > 2                   ;! did you mean `WIDTH`?
  .error "not reached"
.else
  .error "nor this"
.endif
.rept WIDHT
.endr

broken = 1 +                    ;! expected a number or a symbol
v_mov_b32 v[broken], 0

.macro pair a:req, b
  .byte 999                     ;! does not fit
.endm
.rept 50
  pair 1
.endr
pair                            ;! needs a value for `a`
pair 1, 2, 3                    ;! too many arguments
pair c=1                        ;! no parameter `c`
pari 1                          ;! did you mean `pair`?

.amdhsa_kernel k
  .amdhsa_next_free_vgp 4       ;! .amdhsa_next_free_vgpr
  .amdhsa_next_free_sgpr 8
  .amdhsa_accum_offset 4
.end_amdhsa_kernel

.amdhsa_kernel other
  .amdhsa_next_free_vgpr = 4    ;! without `=`
.end_amdhsa_kernel

.amdgpu_meta                    ;! did you mean `.amdgpu_metadata`?
amdhsa.version: [1, 2]
.end_amdgpu_metadata
