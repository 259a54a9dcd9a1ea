"""Reads numbers as people write them, and refuses those that could be read in two ways."""

from contextlib import suppress
from typing import TypeAlias

import numpy as np
import pandas as pd

from tsrep.data import notes
from tsrep.errors import UsageError

Texts: TypeAlias = "pd.Series[str]"

_MISSING = r"(?i)|na|n/a|nan|null|none|nil|missing|[-–—.?]+|[+-]?inf(inity)?|#.*"
_CURRENCY = "[$€£¥]"
_UNIT = r" ?(?:[%$€£¥]|[°A-Za-zμ]{1,4}(?:/[A-Za-z]{1,3}[23]?)?)$"


def _spelling(decimal: str, thousands: str) -> str:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+|\d+)"
    return rf"[+-]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?"


_SPELLINGS = {"point": _spelling(".", ","), "comma": _spelling(",", ".")}


def is_missing(cells: Texts) -> "pd.Series[bool]":
    """Returns which cells are empty or mark a missing value."""
    return cells.str.fullmatch(_MISSING)


def is_number(cells: Texts) -> "pd.Series[bool]":
    """Returns which cells hold a number, with either decimal mark and perhaps a unit."""
    bare = _plain_signs(cells).str.replace(_UNIT, "", regex=True)
    return bare.str.fullmatch("|".join(f"(?:{spelling})" for spelling in _SPELLINGS.values()))


def read_numbers(table: pd.DataFrame, decimal: str | None, delimiter: str | None) -> pd.DataFrame:
    """Returns the numeric columns in float64, with NaN for each cell without a finite number."""
    numbers, spelt = {}, {}
    point_is_plain = decimal == "point" or (decimal is None and delimiter == ",")
    for name, column in table.items():
        if column.dtype.kind in "iuf":
            numbers[name] = column.astype("float64")
        elif column.dtype.kind != "M":
            if point_is_plain and (plain := _as_floats(column)) is not None:
                numbers[name] = plain
            elif (cells := _number_cells(column)) is not None:
                spelt[name] = cells

    marks = {name: _decimal_mark(cells) for name, cells in spelt.items()}
    shown = set(marks.values()) - {None}
    if delimiter and any((column % 1 > 0).any() for column in numbers.values()):
        shown.add("point")
    for name, cells in spelt.items():
        # A column of whole thousands, such as 1.234, is read like the columns beside it.
        mark = decimal or marks[name] or (next(iter(shown)) if len(shown) == 1 else None)
        numbers[name] = _converted(table[name], cells, mark or _usual_mark(cells, delimiter))
    ordered = pd.DataFrame({name: numbers[name] for name in table if name in numbers}, table.index)
    return ordered.where(np.isfinite(ordered))


def _as_floats(column: Texts) -> "pd.Series[float] | None":
    with suppress(ValueError):
        return column.mask(column == "").astype("float64[pyarrow]").astype("float64")
    return None


def _plain_signs(cells: Texts) -> Texts:
    unusual = cells.str.contains(r"[^ -~]")
    cells = cells.mask(unusual, cells[unusual].str.normalize("NFKC").str.replace("−", "-"))
    cells = cells.str.replace(r"^\((.*\d.*)\)$", r"-\1", regex=True)
    cells = cells.str.replace(r"^([\d.,]+)-$", r"-\1", regex=True)
    return cells.str.replace(rf"^(-?){_CURRENCY} ?", r"\1", regex=True)


def _number_cells(column: Texts) -> "Texts | None":
    """Returns the cells with a digit, less a unit that they share, or None for a text column."""
    present = column[~is_missing(column)]
    if len(present) and 2 * is_number(present).sum() <= len(present):
        return None
    cells = _plain_signs(present)
    cells = cells[cells.str.contains(r"\d")]
    unit = cells[:1].str.extract(f"({_UNIT})", expand=False).dropna()
    if len(unit) and cells.str.endswith(unit.iloc[0]).all():
        return cells.str.removesuffix(unit.iloc[0])
    return cells


def _decimal_mark(cells: Texts) -> str | None:
    """Returns the decimal mark under which more of the cells are numbers, or None in a tie."""
    point, comma = (cells.str.fullmatch(spelling).sum() for spelling in _SPELLINGS.values())
    if point == comma:
        return None
    return "point" if point > comma else "comma"


def _usual_mark(cells: Texts, delimiter: str | None) -> str:
    """Returns the decimal mark for cells that fit either, and refuses those that are in doubt.

    A bare point is taken as decimal only in a comma-separated or a Parquet file.
    """
    doubtful = "," if delimiter in (",", None) else "[.,]"
    if len(unclear := cells[cells.str.contains(doubtful)]):
        raise UsageError(
            f"{unclear.iloc[0]!r} in row {unclear.index[0]} of {cells.name!r} may be a fraction or "
            "thousands.\nSet data.decimal=point or data.decimal=comma."
        )
    return "point"


def _converted(column: Texts, cells: Texts, mark: str) -> "pd.Series[float]":
    if len(bad := cells.index[~cells.str.fullmatch(_SPELLINGS[mark])]):
        raise UsageError(
            f"{column.name!r} holds numbers with a decimal {mark}, but not in {notes.rows(bad)}, "
            f"such as {column[bad[0]]!r}.\nCorrect or empty those cells, or leave the column out "
            "of data.channels."
        )
    digits = cells.str.replace("[, '’]" if mark == "point" else "[. '’]", "", regex=True)
    floats = digits.str.replace(",", ".").astype("float64[pyarrow]").astype("float64")
    return floats.reindex(column.index)
