"""Reads numbers as people write them, and refuses those that could be read in two ways."""

from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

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


def as_one_column(table: pd.DataFrame) -> Texts:
    """Returns a table of text column after column. One operation then does for all of them."""
    arrays = [pa.array(column.array, pa.large_string()) for _, column in table.items()]
    chunks = [chunk for array in arrays for chunk in getattr(array, "chunks", [array])]
    return pd.Series(pd.array(pa.chunked_array(chunks, pa.large_string()).combine_chunks(), "str"))


def read_numbers(
    table: pd.DataFrame, decimal: str | None, delimiter: str | None, *, strict: bool = True
) -> pd.DataFrame:
    """Returns the numeric columns in float64, with NaN for each cell without a finite number.

    Unless it is `strict`, a number that is unclear is guessed, and one that is unreadable is NaN.
    """
    numbers: dict[Any, NDArray[np.float64]] = {}
    spelt = []
    point_is_plain = decimal == "point" or (decimal is None and delimiter == ",")
    for name, column in table.items():
        if column.dtype.kind in "iuf":
            numbers[name] = column.to_numpy(np.float64)
        elif column.dtype.kind != "M":
            if point_is_plain and (plain := _as_floats(column)) is not None:
                numbers[name] = plain
            else:
                spelt.append(name)
    if spelt:
        has_points = bool(delimiter) and any((each % 1 > 0).any() for each in numbers.values())
        numbers |= _spelt_numbers(
            table[spelt], decimal, delimiter, has_points=has_points, strict=strict
        )
    names = [name for name in table if name in numbers]
    values = np.array([numbers[name] for name in names]).reshape(len(names), len(table)).T
    return pd.DataFrame(np.where(np.isfinite(values), values, np.nan), table.index, names)


def _as_floats(column: Texts) -> NDArray[np.float64] | None:
    cells = pa.array(column.array)
    with suppress(pa.ArrowInvalid):
        floats = compute.if_else(compute.equal(cells, ""), None, cells).cast(pa.float64())
        return floats.to_numpy(zero_copy_only=False)
    return None


def _spelt_numbers(
    table: pd.DataFrame,
    decimal: str | None,
    delimiter: str | None,
    *,
    has_points: bool,
    strict: bool,
) -> dict[Any, NDArray[np.float64]]:
    """Reads the columns that are mostly numbers. A word among those is a missing value.

    `has_points` says whether other columns have shown a decimal point.
    """

    def by_column(flags: "pd.Series[bool]") -> NDArray[np.bool_]:
        return flags.to_numpy().reshape(table.shape[::-1])

    def spelt_with(cells: Texts) -> dict[str, NDArray[np.bool_]]:
        return {mark: by_column(cells.str.fullmatch(form)) for mark, form in _SPELLINGS.items()}

    def first(flags: NDArray[np.bool_]) -> tuple[Any, Any]:
        column = int(flags.any(1).argmax())
        return table.columns[column], table.index[flags[column]]

    cells = as_one_column(table)
    fits = spelt_with(cells)
    is_odd = ~(fits["point"] | fits["comma"])
    present, is_digits = np.ones_like(is_odd), ~is_odd
    if len(odd := cells[is_odd.ravel()]):
        present[is_odd], is_digits[is_odd] = ~is_missing(odd), is_number(odd)
    is_numeric = (2 * is_digits.sum(1) > present.sum(1)) | ~present.any(1)
    if (is_odd := is_odd & present & is_numeric[:, None]).any():
        is_digits[is_odd] = cells[is_odd.ravel()].str.contains(r"\d")
        cells = cells.mask(is_odd.ravel(), _plain_signs(cells[is_odd.ravel()]))
        cells = _without_units(cells, is_digits)
        fits = spelt_with(cells)
    is_digits &= is_numeric[:, None]

    # A column of whole thousands, such as 1.234, is read like the columns beside it.
    lead = np.sign((fits["comma"] & is_digits).sum(1) - (fits["point"] & is_digits).sum(1))
    shown = set(lead[lead != 0]) | ({-1} if has_points else set())
    if decimal:
        lead[:] = 1 if decimal == "comma" else -1
    elif len(shown) == 1:
        lead[:] = shown.pop()
    elif (
        strict and (lead == 0).any()
    ):  # a bare point is decimal only in a comma-separated or a typed file
        has_mark = by_column(cells.str.contains("," if delimiter in (",", None) else "[.,]"))
        if (unclear := has_mark & is_digits & (lead == 0)[:, None]).any():
            name, rows = first(unclear)
            raise UsageError(
                f"{table[name][rows[0]]!r} in row {rows[0]} of {name!r} may be a fraction or "
                "thousands.\nSet data.decimal=point or data.decimal=comma."
            )
    has_comma = np.broadcast_to((lead > 0)[:, None], is_digits.shape)
    bad = is_digits & ~np.where(has_comma, fits["comma"], fits["point"])
    is_digits &= ~bad
    if strict and bad.any():
        name, rows = first(bad)
        raise UsageError(
            f"{name!r} holds numbers with a decimal {'comma' if has_comma[bad][0] else 'point'}, "
            f"but not in {notes.rows(rows)}, such as {table[name][rows[0]]!r}.\nCorrect or empty "
            "those cells, or leave the column out of data.channels."
        )

    values = np.full(is_digits.shape, np.nan)
    for chosen, thousands in ((is_digits & has_comma, "."), (is_digits & ~has_comma, ",")):
        digits = cells[chosen.ravel()].str.replace(f"[{thousands} '’]", "", regex=True)
        values[chosen] = digits.str.replace(",", ".").astype("float64[pyarrow]").to_numpy(float)
    return dict(zip(table.columns[is_numeric], values[is_numeric], strict=True))


def _without_units(cells: Texts, is_digits: NDArray[np.bool_]) -> Texts:
    """Removes a unit from the (column, row) numbers of each column in which they all have it."""
    bare = cells.str.replace(_UNIT, "", regex=True)
    units = cells.str.replace(r"^.*\d", "", regex=True)
    codes = pd.DataFrame(np.where(is_digits, units.factorize()[0].reshape(is_digits.shape), np.nan))
    is_shared = (codes.min(axis=1) == codes.max(axis=1)).to_numpy()
    return bare.where(is_shared.repeat(is_digits.shape[1]), cells)


def _plain_signs(cells: Texts) -> Texts:
    unusual = cells.str.contains(r"[^ -~]")
    cells = cells.mask(unusual, cells[unusual].str.normalize("NFKC").str.replace("−", "-"))
    cells = cells.str.replace(r"^\((.*\d.*)\)$", r"-\1", regex=True)
    cells = cells.str.replace(r"^([\d.,]+)-$", r"-\1", regex=True)
    return cells.str.replace(rf"^(-?){_CURRENCY} ?", r"\1", regex=True)
