// base[index] = value, for 32-bit elements. This overwrites index.
.macro store_element value, index, base
    v_lshlrev_b32 \index, 2, \index
    global_store_dword \index, \value, \base
.endm
