"""A figure for each of the study's questions."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from experiments.findings.runs import MEASURES, Study, logarithms
from experiments.findings.treatments import PENALISED, effects
from tsrep.columns import PROFILES
from tsrep.reports.axes import log_axis, panel_grid, shared_legend


def profiles(study: Study) -> Figure:
    """Draws each model's geometric mean against depth, trained and untrained, from the input on."""
    figure = panel_grid(len(MEASURES), columns=2)
    for number, (model, runs) in enumerate(study.runs.groupby("model")):
        for epoch, line, label in ((None, "o-", model), (0, ":", f"{model}, untrained")):
            rows = pd.concat([study.inputs.assign(depth=0), study.at(epoch)]).loc[runs.index]
            means = logarithms(rows).groupby(rows["depth"].to_numpy()).mean().apply(np.exp)
            for axes, measure in zip(figure.axes, MEASURES, strict=True):
                places = means.index / means.index.max()
                axes.plot(places, means[measure], line, color=f"C{number}", label=label, ms=3)
    for axes, measure in zip(figure.axes, MEASURES, strict=True):
        axes.set(title=PROFILES[measure].in_words)
        axes.set_xticks([0, 1], ["input", "last probe"])
        if measure.startswith("id"):
            axes.set_ylim(bottom=0)
        else:
            log_axis(axes, "y")
    shared_legend(figure)
    return figure


def ranking(table: pd.DataFrame) -> Figure:
    """Draws each column's rho with test MSE, and what is left of it given validation MSE."""
    cases = table.groupby("runs of")
    figure = panel_grid(len(cases), height=4.4)
    for axes, (case, rows) in zip(figure.axes, cases, strict=True):
        rows = rows.reset_index()
        names = (rows["column"] + ", " + rows["probe"]).str.strip(", ")
        rows["place"], labels = names.factorize()
        for given, label, shift in (
            ("nothing", "alone", -0.17),
            ("val/mse", "given val/mse", 0.17),
        ):
            own = rows[rows["given"] == given]
            reach = [own["value"] - own["low"], own["high"] - own["value"]]
            axes.errorbar(
                own["value"], own["place"] + shift, xerr=reach, fmt="o", ms=3, label=label
            )
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set(
            title=case, xlim=(-1, 1), ylim=(len(labels) - 0.5, -0.5), xlabel="rho with test MSE"
        )
        axes.set_yticks(range(len(labels)), labels if axes is figure.axes[0] else [])
    shared_legend(figure)
    return figure


def treatments(study: Study) -> Figure:
    """Draws each penalised run's test MSE against its column, as ratios to the untreated run's."""
    table, figure = effects(study), panel_grid(2, height=3.2)
    for axes, column in zip(figure.axes, dict.fromkeys(PENALISED.values()), strict=True):
        rows = table[table["arm"].map(PENALISED) == column]
        for weight, own in rows.groupby("weight"):
            ratios = own[[column, "test/mse"]].apply(np.exp).to_numpy().T
            axes.plot(*ratios, "o", ms=4, alpha=0.8, label=f"weight ±{weight:g}")
        axes.axhline(1, color="black", linewidth=0.8)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(xlabel=f"{PROFILES[column].in_words} / untreated", ylabel="test MSE / untreated")
        log_axis(axes, "x")
    shared_legend(figure)
    return figure
