"""Draws the CKA between the layers of two models."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from tsrep.reports.axes import STYLE
from tsrep.utils.writing import replacing

_MOST_NUMBERED = 12


def save_cka_figure(table: pd.DataFrame, names: Sequence[str], file: Path) -> None:
    """Saves what `tsrep.compare` returns as a heat map. `names` are those of the two models."""
    rows, columns = table.shape
    with rc_context(STYLE), replacing(file) as draft:
        figure = Figure(figsize=(3 + 0.4 * columns, 2 + 0.35 * rows), layout="constrained")
        axes = figure.subplots()
        image = axes.imshow(table, vmin=0, vmax=1, cmap="magma", aspect="auto")
        axes.set_xticks(
            range(columns), table.columns, rotation=35, ha="right", rotation_mode="anchor"
        )
        axes.set_yticks(range(rows), table.index)
        axes.set(ylabel=names[0], xlabel=names[1])
        axes.grid(visible=False)
        if max(rows, columns) <= _MOST_NUMBERED:
            for (row, column), value in np.ndenumerate(table.to_numpy()):
                colour = "black" if value > 0.6 else "white"
                axes.text(
                    column, row, f"{value:.2f}", ha="center", va="center", color=colour, size=7
                )
        figure.colorbar(image, label="linear CKA")
        figure.savefig(draft, metadata={"CreationDate": None}, bbox_inches="tight")
