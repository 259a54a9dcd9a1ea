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
        is_far = np.where(values < 0, least > values / 2, most < values / 2) & is_usual
        is_odd = is_usual & (beyond > most - least)
        is_rich = _has_many_values(values, owners, is_odd | is_far)
        # Among a few other values, as in a list of prices, only a huge code is one.
        is_huge = (is_rich & (beyond > _SURELY_FAR * (most - least))) | (values > 100 * abs(most))
        is_code = is_far & ((values < 0) | is_huge)
        is_doubtful, values = is_odd & is_rich & ~is_code, np.where(is_code, np.nan, values)
    if given is not None:
        return values, None
    is_doubtful |= _repeats_far_out(values, owners)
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
    """Marks a value that recurs exactly, far from the rest or alone below 0. Real spikes differ.

    The rest leaves out the two values at either end, since one code would hide another. 0 is never
    marked: days without sales or rain are too common to ask about.
    """
    rest, bounds = values, [_range(values, owners)]
    for _ in range(2):
        rest = np.where((rest == bounds[-1][0]) | (rest == bounds[-1][1]), np.nan, rest)
        bounds.append(_range(rest, owners))
    least, most = bounds[-1]
    is_far = np.maximum(least - values, values - most) > _FAR * (most - least)
    is_far = (is_far & (values != 0)) | ((values <= -9) & (bounds[1][0] >= 0))
    for column in np.flatnonzero(is_far.any(0)):
        rows = np.flatnonzero(is_far[:, column])
        far = pd.DataFrame({"owner": owners[rows], "value": values[rows, column]})
        is_far[rows, column] = far.duplicated(keep=False)
    return is_far & _has_many_values(values, owners, is_far)


def _has_many_values(
    values: NDArray[np.float64], owners: NDArray[Any], wanted: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Marks the values whose column and series is no flag or short list, where any is `wanted`."""
    has_many, columns = np.zeros(values.shape, bool), wanted.any(0)
    if columns.any():
        counts = pd.DataFrame(values[:, columns]).groupby(owners).transform("nunique")
        has_many[:, columns] = counts > _MANY_VALUES
    return has_many


def _range(values: NDArray[np.float64], owners: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Returns for each value the least and the greatest of its column and series."""
    grouped = pd.DataFrame(values).groupby(owners)
    return grouped.transform("min").to_numpy(), grouped.transform("max").to_numpy()
