"""Assemble, link, disassemble, check and instrument AMD GPU machine code.

>>> import wavesmith
>>> wavesmith.assemble("s_endpgm", cpu="gfx942", output="raw").hex()
'000081bf'

Every call releases the GIL while it works, so threads assemble in parallel.
"""

from ._native import (
    Argument,
    AssemblyWarning,
    CodeObject,
    Diagnostic,
    Error,
    Instruction,
    Instrumented,
    Kernel,
    Library,
    __version__,
    assemble,
    check,
    disassemble,
    instrument,
    link,
)

# Not in __all__, where a star import would hide the built-in function.
from ._native import open as open

__all__ = [
    "Argument",
    "AssemblyWarning",
    "CodeObject",
    "Diagnostic",
    "Error",
    "Instruction",
    "Instrumented",
    "Kernel",
    "Library",
    "__version__",
    "assemble",
    "check",
    "disassemble",
    "instrument",
    "link",
]
