"""Opens the user's text files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import chardet

from tsrep.errors import UsageError
from tsrep.utils.limits import MAX_FILE_BYTES

SAMPLE_BYTES = 2**18
# Given every encoding to choose from, a file of digits with one "°" is read as Thai.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


@contextmanager
def reading(file: Path) -> Iterator[None]:
    """Checks that the file exists and is not too large, and names it in any error in the block."""
    try:
        if not file.is_file():
            raise UsageError("There is no such file.")
        if (size := file.stat().st_size) > MAX_FILE_BYTES:
            raise UsageError(f"It has {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}.")
        yield
    except (UsageError, OSError) as error:
        raise UsageError(f"Cannot read {file}. {error}") from error


def encoding_of(file: Path) -> str | None:
    """Detects a file's text encoding, and returns None if it is not text."""
    with file.open("rb") as raw:
        return chardet.detect(raw.read(SAMPLE_BYTES), include_encodings=_ENCODINGS)["encoding"]
