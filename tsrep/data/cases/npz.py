"""Reads series and labels that were saved with `np.savez`."""

import math
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy

from tsrep.data.cases.cases import Cases
from tsrep.errors import UsageError
from tsrep.utils.limits import MAX_VALUES


def read_npz(file: Path) -> Cases:
    """Reads the series in the array `x`, and their labels in `y` if there is one."""
    try:
        with np.load(file) as arrays:
            if not {"x"} <= set(arrays) <= {"x", "y"}:
                raise UsageError("Save it with np.savez(file, x=series, y=labels).")
            if any(_is_too_large(arrays.zip, name) for name in arrays.zip.namelist()):
                raise UsageError(f"Its arrays exceed the limit of {MAX_VALUES:,} values.")
            return Cases.from_arrays(arrays["x"], arrays.get("y"))
    except UsageError:
        raise
    except (ValueError, TypeError, EOFError, BadZipFile) as error:
        raise UsageError(
            "It must hold plain arrays: numbers padded with NaN, and labels as numbers or "
            "as y.astype(str)."
        ) from error


def _is_too_large(archive: ZipFile, name: str) -> bool:
    """Judges an array's size by its header, since a small file can unpack to gigabytes."""
    with archive.open(name) as stream:
        is_first_version = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, _, dtype = read_header(stream)
    return math.prod(shape) * max(1, dtype.itemsize / 8) > MAX_VALUES
