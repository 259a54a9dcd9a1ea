"""The study on one data set and one list of layers, in six panels."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from experiments.findings.tables import geometric_mean
from tsrep.reports.axes import label_layers, log_axis, panel_grid
from tsrep.reports.correlations import last_layers

_PROFILES = {
    "id": "dimension (paper's)",
    "id_distinct": "intrinsic dimension",
    "knn4/mapc": "MAPC at d = 4 (dotted: flat)",
}


def overview(tested: pd.DataFrame, settling: pd.DataFrame) -> Figure:
    figure, data = panel_grid(6, height=3.3), tested["data"].iloc[0]
    *profiles, error, epochs, neighbourhoods = figure.axes
    for number, (variant, rows) in enumerate(tested.groupby("variant")):
        style: dict[str, Any] = {"color": f"C{number}", "markersize": 3, "linewidth": 1.3}
        means = rows.groupby("depth")[[*_PROFILES, "knn4/mapc_flat"]].agg(geometric_mean)
        for axes, measure in zip(profiles, _PROFILES, strict=True):
            axes.plot(means[measure], "o-", label=variant, **style)
        profiles[-1].plot(means["knn4/mapc_flat"], ":", **style)
        neighbourhoods.plot(rows["knn4/mapc"], rows["svd4/mapc"], "o", alpha=0.6, **style)
        if (last := last_layers(rows))["horizon"].nunique() > 1:
            error.plot(last["mapc"], last["score"], "o", alpha=0.4, **style)
            by_horizon = last.groupby("horizon")[["mapc", "score"]].mean()
            error.plot(by_horizon["mapc"], by_horizon["score"], "s-", **style)
        epochs.plot(settling.T["id"][variant][data].dropna(), "o-", **style)

    for axes, title in zip(profiles, _PROFILES.values(), strict=True):
        label_layers(axes, tested.groupby("depth")["layer"].first().tolist(), first=1)
        axes.set_title(title)
    for axes in profiles[:2]:
        axes.set_ylim(bottom=0)
    log_axis(profiles[-1], "y")
    error.set(title="runs, and horizons' means", xlabel="last layer's MAPC", ylabel="test MSE")
    epochs.set(title="dimension (paper's)", xlabel="epoch", ylabel="distance from the last (%)")
    neighbourhoods.set(title="MAPC at d = 4, by run and layer", xlabel="knn", ylabel="svd")
    span = tested["knn4/mapc"].agg(["min", "max"])
    neighbourhoods.plot(span, span, color="grey", linewidth=1)
    log_axis(neighbourhoods, "x")
    log_axis(neighbourhoods, "y")
    figure.legend(*profiles[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.suptitle(data)
    return figure
