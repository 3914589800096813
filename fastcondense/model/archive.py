"""`.npz` files that are safe to read whoever made them."""

import io
import re
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.lib import format as npy

# The most that unpacking may add to a file's size. Larger contents are written uncompressed.
MOST_GROWTH = 2**24

# The entries of an .npy header. NumPy's own parser takes longer than unpacking most arrays.
_HEADER = re.compile(
    r"""(?=.*descr['"]\s*:\s*['"]([<>|=]?[a-zA-Z]\d*(?:\[\w+\])?)['"])"""
    r"""(?=.*fortran_order['"]\s*:\s*(True|False))"""
    r"""(?=.*shape['"]\s*:\s*\(([\d,\s]*)\))""",
    re.DOTALL,
)
_LENGTH_BYTES, _LONGEST_HEADER = {(1, 0): 2, (2, 0): 4}, 10_000
# What zipfile and NumPy raise on bytes that are not what they claim to be.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, TypeError)


def pack(arrays: Mapping[str, Any]) -> bytes:
    small = sum(array.nbytes for array in arrays.values()) <= MOST_GROWTH
    method, buffer = zipfile.ZIP_DEFLATED if small else zipfile.ZIP_STORED, io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in arrays.items():
            undated = zipfile.ZipInfo(f"{name}.npy")
            archive.writestr(undated, _header(array) + array.tobytes(), method)
    return buffer.getvalue()


def _header(array: np.ndarray) -> bytes:
    text = str({"descr": array.dtype.str, "fortran_order": False, "shape": array.shape})
    text += " " * (-(npy.MAGIC_LEN + 2 + len(text) + 1) % npy.ARRAY_ALIGN) + "\n"
    return npy.magic(1, 0) + len(text).to_bytes(2, "little") + text.encode()


class Archive:
    """Reads arrays like `np.load`, which would allocate whatever size a header claims."""

    def __init__(self, contents: bytes) -> None:
        try:
            self._zip = zipfile.ZipFile(io.BytesIO(contents))
        except _DAMAGE as error:
            raise ValueError("it is truncated, or not an .npz file") from error
        self._names = set(self._zip.namelist())
        self._allowance = len(contents) + MOST_GROWTH

    def __contains__(self, name: str) -> bool:
        return f"{name}.npy" in self._names

    def read(self, name: str) -> np.ndarray:
        if name not in self:
            raise ValueError(f"it has no array {name!r}")
        member = self._zip.getinfo(f"{name}.npy")
        self._allowance -= member.file_size
        if self._allowance < 0 or member.compress_type > zipfile.ZIP_DEFLATED:
            raise ValueError(f"{name!r} could unpack to far more than the file's size")
        try:
            with self._zip.open(member) as file:
                return _parse(io.BytesIO(file.read(member.file_size)))
        except (*_DAMAGE, ValueError) as error:
            raise ValueError(f"{name!r} is damaged ({error})") from error


def _parse(file: io.BytesIO) -> np.ndarray:
    if (version := npy.read_magic(file)) not in _LENGTH_BYTES:
        raise ValueError(f"its .npy version is {version}")
    length = int.from_bytes(file.read(_LENGTH_BYTES[version]), "little")
    if length > _LONGEST_HEADER or not (header := _HEADER.match(file.read(length).decode())):
        raise ValueError("its header does not describe a plain array")
    dtype, shape = np.dtype(header[1]), list(map(int, header[3].replace(",", " ").split()))
    if dtype.hasobject:
        raise ValueError("it holds pickled objects")
    values = np.frombuffer(file.getvalue(), dtype, offset=file.tell())
    values = values.reshape(shape, order="F" if header[2] == "True" else "C")
    return values.astype(dtype.newbyteorder("="), order="C")
