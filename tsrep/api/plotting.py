"""Draws a geometry table."""

from collections.abc import Sequence
from io import BytesIO

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from tsrep.columns import SHAPE, geometry_table
from tsrep.errors import UsageError, unknown
from tsrep.reports.axes import STYLE
from tsrep.reports.figures import profiles


class _ShownFigure(Figure):
    """A notebook shows this without pyplot, whose list of open figures is global."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := BytesIO(), format="png")
        return image.getvalue()


def plot(
    table: pd.DataFrame,
    columns: Sequence[str] | None = None,
    *,
    inputs: pd.DataFrame | None = None,
    best_epoch: int | None = None,
) -> Figure:
    """Draws columns of a geometry table against depth, with a line for each epoch that it has.

    Args:
        table: What `tsrep.measure` returns, a callback's `history`, or a run's `geometry`.
        columns: One panel for each. By default `id_distinct` and `curvature_x_radius`.
        inputs: A row for the model's input, which is drawn before the layers.
        best_epoch: The epoch to draw in bold, with error bars.

    Returns:
        A matplotlib figure. A notebook shows it, and its `savefig` writes it to a file.

    Examples:
        >>> import torch, tsrep
        >>> from torch import nn
        >>> model = nn.Sequential(nn.Linear(3, 16), nn.Tanh())
        >>> table = tsrep.measure(model, [torch.randn(256, 8, 3)], ["input", "0", "1"])
        >>> [axes.get_title() for axes in tsrep.plot(table).axes]
        ['id_distinct', 'curvature × radius']
    """
    if not isinstance(table, pd.DataFrame) or "layer" not in table:
        raise UsageError("Give a table with a row per layer, such as a run's `geometry`.")
    columns = [columns] if isinstance(columns, str) else columns or SHAPE
    for name in columns:
        if name not in table.select_dtypes("number"):
            raise unknown("column", name, map(str, table.select_dtypes("number")))
    has_epochs = "epoch" in table
    rows = table if has_epochs else table.assign(epoch=1)
    if rows.empty or rows.duplicated(["epoch", "layer"]).any():
        raise UsageError("Give the rows of one run: at least one, and one per epoch and layer.")
    if rows["epoch"].nunique() == 1:
        best_epoch = int(rows["epoch"].iloc[0])
    with rc_context(STYLE):
        inputs = geometry_table([]) if inputs is None else inputs
        figure = profiles(rows, inputs, best_epoch, columns, _ShownFigure)
        figure.draw_without_rendering()  # which makes the ticks while the style holds
    return figure
