"""Writes files so that no reader, and no crash, leaves half of one."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd

_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """Yields a temporary path to write to, and then moves it atomically into the file's place."""
    draft = file.with_stem(f".{file.stem}.draft")
    try:
        yield draft
        with draft.open("rb+") as stream:
            os.fsync(stream.fileno())
        draft.replace(file)
    except OSError as error:
        error.filename = str(file)  # a failed write names no file, and a failed open the draft
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def write_text(file: Path, text: str) -> None:
    """Writes the text to the file atomically, as UTF-8."""
    with replacing(file) as draft:
        draft.write_text(text, encoding="utf-8")


def as_csv(table: pd.DataFrame) -> str:
    """Returns the table as CSV, with an apostrophe before text that a spreadsheet would run."""

    def guarded(value: object) -> object:
        risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{value}" if risky and not _NUMBER.fullmatch(str(value)) else value

    safe = table.apply(lambda column: column.map(guarded) if column.dtype.kind == "O" else column)
    return safe.rename(columns=guarded).to_csv(index=False, lineterminator="\n")
