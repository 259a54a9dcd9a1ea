"""Opens the user's text files, plain or compressed."""

import bz2
import codecs
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from io import TextIOWrapper
from pathlib import Path
from typing import IO, Any, TextIO
from zipfile import BadZipFile, ZipFile

import chardet

from tsrep.errors import UsageError
from tsrep.utils.limits import MAX_FILE_BYTES

SAMPLE_BYTES = 2**18
# Given every encoding to choose from, a file of digits with one "°" is read as Thai.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_DAMAGE = (OSError, EOFError, BadZipFile, zlib.error, lzma.LZMAError)


def _only_member(file: Path) -> IO[bytes]:
    with ZipFile(file) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
        if len(files := [name for name in names if not name.endswith("/")]) != 1:
            raise UsageError(f"It holds {len(files)} files. Unpack the one to read.")
        return archive.open(files[0])


COMPRESSIONS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
}


@contextmanager
def reading(file: Path) -> Iterator[None]:
    """Checks that the file exists and is not too large, and names it in any error in the block."""
    try:
        if not file.is_file():
            raise UsageError("There is no such file.")
        if (size := file.stat().st_size) > MAX_FILE_BYTES:
            raise UsageError(f"It has {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}.")
        yield
    except (UsageError, *_DAMAGE) as error:
        raise UsageError(f"Cannot read {file}. {error}") from error


def check_unpacked(size: int) -> None:
    """Refuses a file that unpacks to this many bytes, if they are too many."""
    if size > MAX_FILE_BYTES:
        raise UsageError(f"It unpacks to more than the limit of {MAX_FILE_BYTES:,} bytes.")


@contextmanager
def open_text(file: Path, encoding: str | None, found: list[str]) -> Iterator[TextIO]:
    """Opens a file as text, and decodes it strictly. An assumed encoding is noted in `found`."""
    unpack = COMPRESSIONS.get(file.suffix.lower(), partial(Path.open, mode="rb"))
    if encoding is None:
        with unpack(file) as stream:
            sample = stream.read(SAMPLE_BYTES)
        encoding = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"] or "utf-8"
        if not encoding.lower().startswith("utf-8") and not sample.isascii():
            found.append(
                f"Its text is taken to be {encoding}. If names look wrong, set data.encoding."
            )
    try:
        codec = codecs.lookup(encoding).name
    except LookupError as error:
        raise UsageError(f"data.encoding={encoding} is no encoding, such as cp1250.") from error
    try:
        with TextIOWrapper(unpack(file), "utf-8-sig" if codec == "utf-8" else codec) as text:
            yield text
    except UnicodeError as error:
        raise UsageError(
            f"It is not {encoding} text throughout. If it is a text file, set data.encoding, such "
            "as cp1252."
        ) from error


def read_text(file: Path, encoding: str | None, found: list[str]) -> str:
    """Returns a file's whole text, with every line end as a line feed."""
    pieces, size = [], 0
    with open_text(file, encoding, found) as stream:
        while piece := stream.read(2**24):
            pieces.append(piece)
            check_unpacked(size := size + len(piece))
    text = "".join(pieces)
    if (place := text.find("\0")) >= 0:
        line = text.count("\n", 0, place) + 1
        raise UsageError(f"Line {line} has a NUL character, so the file is damaged or is not text.")
    return text
