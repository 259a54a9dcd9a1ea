"""Reads series and labels that were saved with `np.savez`."""

from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from tsrep.data.cases.cases import Cases
from tsrep.errors import UsageError
from tsrep.limits import MAX_VALUES


def read_npz(file: Path) -> Cases:
    try:
        with np.load(file) as arrays:
            if sum(entry.file_size for entry in arrays.zip.infolist()) > 8 * MAX_VALUES:
                raise UsageError(f"Its arrays exceed the limit of {MAX_VALUES:,} values.")
            if not {"x"} <= set(arrays) <= {"x", "y"}:
                raise UsageError("Save it with np.savez(file, x=series, y=labels).")
            return Cases.from_arrays(arrays["x"], arrays.get("y"))
    except UsageError:
        raise
    except (ValueError, TypeError, EOFError, BadZipFile) as error:
        raise UsageError(
            "It must hold plain arrays: numbers padded with NaN, and labels as numbers or "
            "as y.astype(str)."
        ) from error
