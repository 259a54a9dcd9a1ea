"""Notices a run folder's file that is missing, cut short or unreadable.

A table or a config that is cut at the end of a line still parses. So summary.json lists the run's
files under `files`, with the lines of those that are text.
"""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from shlex import quote
from typing import Any
from zipfile import BadZipFile, is_zipfile

from yaml import YAMLError

from tsrep.errors import UsageError

# All of these follow from last.ckpt.
_REBUILT = ("metrics.csv", "geometry.csv", "input.csv", "curvatures.npz", "layers.npz")
_TEXT = (".csv", ".yaml")


class DamagedFileError(UsageError):
    """A run's file is missing, cut short or unreadable. The message says how to get it back."""

    def __init__(self, file: Path, state: str) -> None:
        remedy = "Restore it from a copy."
        if file.name in _REBUILT:
            remedy = f"To rebuild it: tsrep run {quote(f'out={file.parent}')} resume=true"
        super().__init__(f"{file} {state}. {remedy}")


def listing(files: Iterable[Path]) -> dict[str, int | None]:
    """Returns each file's number of lines by its name, or None where it is not text.

    It counts lines and not bytes, so that a file may get other line ends or a corrected path.
    """
    return {
        file.name: file.read_bytes().count(b"\n") if file.suffix in _TEXT else None
        for file in files
    }


def listed(summary: Mapping[str, Any]) -> Mapping[str, int | None]:
    """Returns the files that a run must have, with their numbers of lines where known.

    Format 1 stored no list, so there it is inferred from the rest of the summary.
    """
    if "files" in summary:
        return summary["files"]
    names = ["config.yaml", "metrics.csv"] if "epochs" in summary else ["config.yaml"]
    if summary.get("seconds/geometry"):
        names += ["geometry.csv", "curvatures.npz"]
    return dict.fromkeys(names)


def check_whole(file: Path, summary: Mapping[str, Any]) -> None:
    """Raises an error if the summary lists the file and it is missing or cut short."""
    files = listed(summary)
    if file.name not in files:
        return
    if not file.is_file():
        raise DamagedFileError(file, "is missing")
    if file.suffix not in _TEXT:
        is_whole = is_zipfile(file)  # whose directory comes last
    elif (lines := files[file.name]) is None:
        is_whole = _seems_whole(file, summary)
    else:
        is_whole = file.read_bytes().count(b"\n") >= lines
    if not is_whole:
        raise DamagedFileError(file, "has been cut short")


def _seems_whole(file: Path, summary: Mapping[str, Any]) -> bool:
    """Guesses whether a text file of format 1, which stored no line counts, is complete.

    A config must have its last shared section, and a table all the rows of its last epoch.
    """
    text = file.read_bytes()
    if not text.endswith(b"\n"):
        return False
    if file.suffix == ".yaml":
        return b"\nwandb:" in text
    return text.count(b"\n%d," % summary["epochs"]) >= max(1, text.count(b"\n0,"))


@contextmanager
def parsing(file: Path) -> Iterator[None]:
    """Turns a failure to read or parse the file into a `DamagedFileError`."""
    try:
        yield
    except FileNotFoundError as error:
        raise DamagedFileError(file, "is missing") from error
    except (ValueError, KeyError, EOFError, BadZipFile, zlib.error, YAMLError) as error:
        raise DamagedFileError(file, "is damaged") from error
