// At a kernel's entry: the count starts at zero.
s_mov_b32 s[tool.sgpr], 0
