from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal, final

from typing_extensions import Self, TypeAlias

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
    "open",
    "run_command",
]

__version__: str

_Binary: TypeAlias = bytes | bytearray | memoryview | CodeObject
_Path: TypeAlias = str | PathLike[str]

def assemble(
    source: str | bytes,
    *,
    cpu: str | None = None,
    features: str = "",
    defines: dict[str, int] | None = None,
    include_dirs: Sequence[_Path] | None = None,
    file_name: str = "<source>",
    output: Literal["auto", "relocatable", "raw"] = "auto",
    line_table: bool = False,
    allow_files: bool = True,
    max_statements: int | None = None,
    max_section_size: int | None = None,
) -> bytes: ...
def link(objects: Sequence[_Binary]) -> bytes: ...
def disassemble(
    code: _Binary,
    *,
    cpu: str | None = None,
    features: str = "",
    kernel: str | None = None,
    raw: bool = False,
    portable: bool = False,
    addresses: bool = False,
) -> str: ...
def check(
    code: str | _Binary,
    *,
    cpu: str | None = None,
    features: str = "",
    defines: dict[str, int] | None = None,
    include_dirs: Sequence[_Path] | None = None,
    file_name: str = "<source>",
    allow_files: bool = True,
) -> list[Diagnostic]: ...
def instrument(
    code: _Binary,
    *,
    kernel: str | None = None,
    insert_nops: int = 0,
    reserve_vgprs: int = 0,
    reserve_sgprs: int = 0,
    insert: str | Sequence[tuple[str, str]] | None = None,
    at: str = "entry",
) -> Instrumented: ...
def open(path: _Path) -> Library: ...
def run_command(arguments: Sequence[str]) -> int: ...

class Error(Exception):
    diagnostics: tuple[Diagnostic, ...]

class AssemblyWarning(UserWarning): ...

@final
class Diagnostic:
    @property
    def severity(self) -> Literal["error", "warning"]: ...
    @property
    def message(self) -> str: ...
    @property
    def rule(self) -> str | None: ...
    @property
    def file(self) -> str | None: ...
    @property
    def line(self) -> int | None: ...
    @property
    def column(self) -> int | None: ...
    @property
    def address(self) -> int | None: ...
    @property
    def notes(self) -> list[str]: ...
    @property
    def help(self) -> str | None: ...

@final
class Instrumented:
    @property
    def data(self) -> bytes: ...
    @property
    def map(self) -> dict[str, Any]: ...

@final
class Library:
    def __new__(cls, data: _Binary) -> Self: ...
    def code_objects(self, *, cpu: str | None = None) -> list[CodeObject]: ...
    def kernels(self, name: str | None = None, *, cpu: str | None = None) -> list[Kernel]: ...
    def replace(self, objects: dict[str, _Binary]) -> bytes: ...

@final
class CodeObject:
    @property
    def id(self) -> str: ...
    @property
    def target(self) -> str | None: ...
    @property
    def data(self) -> bytes: ...
    def metadata(self) -> dict[str, Any] | None: ...
    def kernels(self, name: str | None = None) -> list[Kernel]: ...

@final
class Kernel:
    @property
    def name(self) -> str: ...
    @property
    def demangled_name(self) -> str: ...
    @property
    def code_object(self) -> CodeObject: ...
    @property
    def vgprs(self) -> int: ...
    @property
    def sgprs(self) -> int: ...
    @property
    def lds_size(self) -> int: ...
    @property
    def scratch_size(self) -> int: ...
    @property
    def wave_size(self) -> int: ...
    @property
    def occupancy(self) -> int: ...
    @property
    def descriptor(self) -> dict[str, int]: ...
    @property
    def arguments(self) -> list[Argument]: ...
    def instructions(self) -> list[Instruction]: ...

@final
class Argument:
    @property
    def name(self) -> str | None: ...
    @property
    def kind(self) -> str: ...
    @property
    def offset(self) -> int: ...
    @property
    def size(self) -> int: ...

@final
class Instruction:
    @property
    def address(self) -> int: ...
    @property
    def mnemonic(self) -> str | None: ...
    @property
    def text(self) -> str: ...
    @property
    def data(self) -> bytes: ...
