; A name in capitals that becomes a symbol is that symbol from the start.
s_branch S1                             ;= 000082bf
S1:
s_branch A0                             ;= 000082bf
A0:
