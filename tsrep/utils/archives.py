"""Writes an .npz file whose arrays come in pieces, without holding them in memory."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from tsrep.utils.writing import replacing


@contextmanager
def streamed_npz(file: Path) -> Iterator[Callable[[str, NDArray[Any]], None]]:
    """Gives a function that adds rows to the array of a name. All of them must have one dtype."""
    headers: dict[str, dict[str, Any]] = {}
    with TemporaryDirectory(dir=file.parent) as scratch:

        def spool_of(name: str) -> Path:
            return Path(scratch, str(list(headers).index(name)))

        def add(name: str, rows: NDArray[Any]) -> None:
            rows = np.ascontiguousarray(rows)
            header = headers.setdefault(name, npy.header_data_from_array_1_0(rows[:0]))
            header["shape"] = (header["shape"][0] + len(rows), *rows.shape[1:])
            with spool_of(name).open("ab") as spool:
                spool.write(rows.tobytes())

        yield add
        with replacing(file) as draft, ZipFile(draft, "w") as archive:
            for name, header in headers.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                    npy.write_array_header_1_0(entry, header)
                    with spool_of(name).open("rb") as spool:
                        shutil.copyfileobj(spool, entry)
                spool_of(name).unlink()
