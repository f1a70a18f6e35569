// At each basic block: one more. The addition overwrites SCC, so the second reserved register keeps that.
s_cselect_b32 s[tool.sgpr + 1], 1, 0
s_add_u32 s[tool.sgpr], s[tool.sgpr], 1
s_cmp_lg_u32 s[tool.sgpr + 1], 0
