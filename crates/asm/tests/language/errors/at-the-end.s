again:
s_branch agian                  ;! did you mean `again`?
s_branch 7f                     ;! `7f` is not defined
s_branch far                    ;! --long-branches
.fill 32768, 4, 0
far:
.byte big                       ;! does not fit 8 bits
big = 1000
.short again                    ;! 4 or 8 bytes
loop = loop + 1                 ;! in terms of itself
.amdgpu_tools_insert_nops again ;! not a kernel
.section .a, "ao", @progbits, later
.section .b, "ao", @progbits, never ;! `never`, which is not a label
.data
later:
