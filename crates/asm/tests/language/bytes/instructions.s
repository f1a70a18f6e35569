top:
  s_branch top                          ;= ffff82bf
  s_cbranch_scc0 1f                     ;= 020084bf
  s_mov_b32 s0, 1f - top                ;= ff0080be 10000000
1:
base = 4
  v_mov_b32 v[base + 1], s[base * 2]    ;= 08020a7e
.long .amdgcn.next_free_vgpr, .amdgcn.next_free_sgpr    ;= 06000000 09000000
.set .amdgcn.next_free_vgpr, 0
.long .amdgcn.next_free_vgpr, .amdgcn.gfx_generation_minor  ;= 00000000 04000000
