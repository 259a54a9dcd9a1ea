"""Tells a column that varies from one that is constant up to rounding."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

_DOUBLE_ROUNDING, _SINGLE_ROUNDING = 1e-12, 3e-7
_FEW_VALUES = 10


def varying(values: ArrayLike, groups: ArrayLike | None = None) -> NDArray[np.bool_]:
    """Returns which columns of (rows, columns) vary, with a row for each of the sorted `groups`.

    NaN is passed over. A spread as small as single precision's counts if it has many values, since
    a real one may sit on a large offset or be in tiny units.
    """
    table = pd.DataFrame(np.asarray(values))
    grouped = table.groupby(np.zeros(len(table)) if groups is None else np.asarray(groups))
    least, most = grouped.min().to_numpy(), grouped.max().to_numpy()
    spread, size = most - least, np.maximum(abs(least), abs(most))
    varies = spread > _DOUBLE_ROUNDING * size
    small = varies & (spread <= _SINGLE_ROUNDING * size + _DOUBLE_ROUNDING)
    for column in np.flatnonzero(small.any(0)):
        varies[:, column] &= ~small[:, column] | (grouped[column].nunique() > _FEW_VALUES)
    return varies[0] if groups is None else varies
