"""Writes files so that no reader, and no crash, leaves half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """A draft to write, which then takes the file's place."""
    draft = file.with_stem(f".{file.stem}.draft")
    try:
        yield draft
        with draft.open("rb+") as stream:
            os.fsync(stream.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def write_text(file: Path, text: str) -> None:
    with replacing(file) as draft:
        draft.write_text(text, encoding="utf-8")


def as_csv(table: pd.DataFrame) -> str:
    """With an apostrophe before any text that a spreadsheet would run as a formula."""

    def guarded(value: object) -> object:
        risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{value}" if risky else value

    safe = table.apply(lambda column: column.map(guarded) if column.dtype.kind == "O" else column)
    return safe.rename(columns=guarded).to_csv(index=False, lineterminator="\n")
