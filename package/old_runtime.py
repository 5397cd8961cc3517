"""Lets conda-forge's Abseil and Highway load where manylinux_2_28 must.

That tag promises to work with GCC 8's runtime, as PyTorch's own wheels do. These
libraries were built with a later GCC, and ask for three symbols that GCC 8 lacks.
Each has an older equal or is never called, so this module redirects the requests in
the wheel's private copies. It changes no code, and refuses any other new symbol.

No existing tool or option does this:
- conda-forge has the pinned versions only as shared objects, and the build compiles
  no dependency. So they can be neither linked statically nor built on an old sysroot.
- `patchelf --clear-symbol-version` leaves the library's own list of required versions
  as it is, and the loader refuses a library by that list alone.
- auditwheel never bundles libstdc++. It would only raise the tag to one that leaves
  out RHEL 8 and 9.
"""

import io
import struct
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.hash import ELFHashTable

_OLDER_NAMES = {
    # Where std::allocator now throws the one, it threw the other, its base class.
    "_ZSt28__throw_bad_array_new_lengthv": "_ZSt17__throw_bad_allocv",
}
_OLDER_VERSIONS = {
    "GLIBCXX_3.4.29": "GLIBCXX_3.4",
    # condition_variable::wait, which then could not be cancelled.
    "GLIBCXX_3.4.30": "GLIBCXX_3.4.11",
    "GCC_12.0.0": "GCC_3.0",
}
_KEPT_NAME = "_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE"
# Highway needs it to print a vector of halves, which gemops never does.
_UNUSED = "__extendhfdf2"
_WEAK_FUNCTION = 0x22


def suit_old_runtime(library: Path) -> None:
    """Rewrites a shared object in place, without moving anything in it."""
    image = bytearray(library.read_bytes())
    elf = ELFFile(io.BytesIO(bytes(image)))

    def replace(section_name: str, old: bytes, new: bytes) -> None:
        section = elf.get_section_by_name(section_name)
        span = slice(section["sh_offset"], section["sh_offset"] + section["sh_size"])
        image[span] = image[span].replace(old, new.ljust(len(old), b"\0"))

    needs = elf.get_section_by_name(".gnu.version_r")
    if needs is None:
        return
    symbols = elf.get_section_by_name(".dynsym")
    versions = elf.get_section_by_name(".gnu.version")
    for index, symbol in enumerate(symbols.iter_symbols()):
        need = needs.get_version(versions.get_symbol(index)["ndx"])
        if need is None or need[1].name not in _OLDER_VERSIONS:
            continue
        if symbol.name == _UNUSED:
            info = symbols["sh_offset"] + index * symbols["sh_entsize"] + 4
            image[info] = _WEAK_FUNCTION
        elif symbol.name not in (*_OLDER_NAMES, _KEPT_NAME):
            raise ValueError(f"{library.name} needs {symbol.name}@{need[1].name}")

    for old, new in (_OLDER_NAMES | _OLDER_VERSIONS).items():
        replace(".dynstr", f"\0{old}\0".encode(), f"\0{new}".encode())
    for pair in _OLDER_VERSIONS.items():
        hashes = (struct.pack("<I", ELFHashTable.elf_hash(each)) for each in pair)
        replace(".gnu.version_r", *hashes)
    library.write_bytes(image)
