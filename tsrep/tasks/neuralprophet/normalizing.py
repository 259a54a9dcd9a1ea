"""The shift and scale that bring a column to NeuralProphet's units."""

import numpy as np
from numpy.typing import NDArray


def normalization(values: NDArray[np.float64], mode: str) -> list[float]:
    """Returns the shift and scale for values of which none is missing. A constant becomes 0."""
    least, most = values.min(), values.max()
    if mode == "auto":
        mode = "minmax" if len(np.unique(values)) == 2 else "soft"

    def reach(level: float) -> float:
        return float(np.quantile(values, level) - least or most - least)

    shift, scale = {
        "soft": (least, reach(0.95)),
        "soft1": (least - reach(0.9) / 8, 1.25 * reach(0.9)),
        "minmax": (least, most - least),
        "standardize": (values.mean(), values.std() if most > least else 0),
        "none": (0, 1),
    }[mode]
    return [float(shift), float(scale or 1)]
