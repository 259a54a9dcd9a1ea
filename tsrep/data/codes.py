"""Finds the numbers that stand for a missing value, such as -9999, in a file of any format."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsrep.errors import UsageError

_NINES = [10.0**digits - short for digits in range(3, 11) for short in (1, 0.1, 0.01)]
# With the ends of integer types, and the fill values of LAS, netCDF and GIS files.
_USUAL = np.sort(
    [*_NINES, 999.25, 32767, 32768, 65535, 2**31, 1e20, 1e30, 9.96921e36, 3.4028235e38]
)
_SURELY_FAR, _FAR = 10, 3  # in spans of the other values
_MANY_VALUES = 10


class Doubt(NamedTuple):
    """A value that may be a code or a real spike, and its first place."""

    value: float
    row: int
    column: int

    def refusal(self, where: str) -> UsageError:
        """Returns the error that asks about it."""
        return UsageError(
            f"{self.value:g} in {where} lies far outside the other values, and may be a code for a "
            f"missing one.\nSet 'data.missing=[{self.value:.15g}]' if it is, or 'data.missing=[]' "
            "if it is real."
        )


def without_codes(
    values: NDArray[np.float64], owners: NDArray[Any] | None, given: Sequence[float] | None
) -> tuple[NDArray[np.float64], Doubt | None]:
    """Returns (rows, columns) with NaN for the codes, and a value to ask about if there is one.

    A value is judged against the others of its column and, where there are `owners`, its series.
    The `given` codes count besides the usual ones and end all doubt. With [] every value stays.
    """
    if given is not None and not len(given):
        return values, None
    for code in given or ():
        values = np.where(np.isclose(values, code, rtol=1e-7, atol=0), np.nan, values)
    owners = np.zeros(len(values)) if owners is None else owners
    is_doubtful = np.zeros(values.shape, bool)
    if (is_usual := _is_usual(values)).any():
        least, most = _range(np.where(is_usual, np.nan, values), owners)
        beyond = np.maximum(least - values, values - most)
        # Below zero most quantities have no values, however wide their span is.
        is_far = np.where(
            values < 0,
            least > values / 2,
            (most < values / 2) & (beyond > _SURELY_FAR * (most - least)),
        )
        is_doubtful = is_usual & ~is_far & (beyond > most - least)
        values = np.where(is_usual & is_far, np.nan, values)
    if given is not None:
        return values, None
    is_doubtful |= _repeats_far_out(values, owners) | _repeats_far_out(-values, owners)
    if not is_doubtful.any():
        return values, None
    row, column = np.unravel_index(is_doubtful.argmax(), values.shape)
    return values, Doubt(float(values[row, column]), int(row), int(column))


def _is_usual(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Marks the usual codes, of either sign, even if they have been stored in single precision."""
    is_usual = np.abs(values) >= _USUAL[0]
    sizes = np.abs(values[is_usual])
    nearest = _USUAL[np.searchsorted((_USUAL[1:] + _USUAL[:-1]) / 2, sizes)]
    is_same = (sizes == nearest) | (sizes == nearest.astype(np.float32))
    is_usual[is_usual] = is_same | ((nearest > 2**30) & np.isclose(sizes, nearest, rtol=1e-9))
    return is_usual


def _repeats_far_out(values: NDArray[np.float64], owners: NDArray[Any]) -> NDArray[np.bool_]:
    """Marks a largest value that recurs exactly, far above the rest. Real spikes differ.

    0 is never marked: days without sales or rain are too common to ask about.
    """
    is_top = (values == _range(values, owners)[1]) & (values != 0)
    rest = np.where(is_top, np.nan, values)
    least, most = _range(rest, owners)
    is_far = is_top & (values - most > _FAR * (most - least))
    for column in np.flatnonzero(is_far.sum(0) > 1):
        by_series = pd.DataFrame({"top": is_far[:, column], "rest": rest[:, column]}).groupby(
            owners
        )
        is_far[:, column] &= by_series["top"].transform("sum") > 1
        is_far[:, column] &= by_series["rest"].transform("nunique") > _MANY_VALUES  # so no flag
    return is_far & (is_far.sum(0) > 1)


def _range(values: NDArray[np.float64], owners: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Returns for each value the least and the greatest of its column and series."""
    grouped = pd.DataFrame(values).groupby(owners)
    return grouped.transform("min").to_numpy(), grouped.transform("max").to_numpy()
