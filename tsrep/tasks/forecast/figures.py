"""The figures in a forecaster's report."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from tsrep.reports.axes import Section, shared_legend
from tsrep.reports.figures import steps_ahead
from tsrep.reports.tables import last_steps

__all__ = ["forecasts", "steps_ahead"]

_LEAST_PAST = 48


def forecasts(arrays: Mapping[str, Any]) -> Section:
    """Plots a few test forecasts against the truth, with a row per channel."""
    windows, horizon, channels = arrays["truth"].shape
    period = int(arrays.get("period", 1))
    past = arrays["past"][:, -max(_LEAST_PAST, horizon) :]
    known = np.concatenate([past, arrays["truth"]], axis=1)
    steps = np.arange(1 - past.shape[1], horizon + 1)
    ahead, marker = steps[-horizon:], "o" if horizon == 1 else ""
    figure = Figure(figsize=(10, 0.7 + 1.6 * channels), layout="constrained")
    ids = arrays.get("series", [""] * windows)
    same_scale: Any = "row" if len(set(ids)) == 1 else False
    panels = figure.subplots(channels, windows, sharex=True, sharey=same_scale, squeeze=False)
    for (channel, window), axes in np.ndenumerate(panels):
        naive = np.resize(arrays["past"][window, -period:, channel], horizon)
        forecast = arrays["forecast"][window, :, channel]
        axes.plot(steps, known[window, :, channel], color="#444444", linewidth=1, label="truth")
        axes.plot(ahead, naive, "--", color="C1", linewidth=1, marker=marker, label="baseline")
        axes.plot(ahead, forecast, color="C0", linewidth=1.5, marker=marker, label="model")
        axes.axvline(0, color="#bbbbbb", linewidth=0.8)
    for axes, name in zip(panels[:, 0], arrays["channels"], strict=True):
        axes.set_ylabel(name[:20])
    places = zip(ids, arrays["first_steps"], strict=True)
    for top, bottom, (name, step) in zip(panels[0], panels[-1], places, strict=True):
        top.set_title(f"{name[:20]} from step {step:,}".strip())
        bottom.set_xlabel("steps ahead")
        bottom.locator_params(axis="x", integer=True, nbins=6)
    shared_legend(figure)
    text = (
        "Test windows chosen by their place and not by their error, in the data's own units. The "
        f"baseline repeats {last_steps(period)}."
    )
    return Section("Forecasts", figure, text)
