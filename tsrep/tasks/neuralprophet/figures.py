"""Figures of NeuralProphet's forecast and components."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from tsrep.reports.axes import Section, panel_grid
from tsrep.reports.figures import steps_ahead

__all__ = ["events", "forecast", "lags", "seasons", "steps_ahead", "trend"]

_MAX_EVENTS = 40
_UNITS = "in the target's units, or in % of the trend"
_TICKS = {
    "yearly": (np.arange(0, 365, 61), ("Jan", "Mar", "May", "Jul", "Sep", "Nov")),
    "weekly": (np.arange(7), ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")),
    "daily": (np.arange(5) / 4, ("0:00", "6:00", "12:00", "18:00", "24:00")),
}


def forecast(arrays: Mapping[str, Any]) -> Section:
    """Plots the forecast and its interval against the actual values."""
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    axes, time = figure.subplots(), arrays["time"]
    values, levels = arrays["values"], arrays["levels"]
    axes.plot(time, arrays["actual"], ".", color="#444444", markersize=2.5, label="actual")
    axes.plot(time, values[:, 0], color="C0", linewidth=1, label="forecast")
    if len(levels) > 1:
        label = f"{100 * levels.min():g} to {100 * levels.max():g}%"
        axes.fill_between(time, values.min(1), values.max(1), alpha=0.25, linewidth=0, label=label)
    figure.legend(loc="outside right upper")
    whose = f" of {arrays['series'].item()!r}" if arrays["series"].item() else ""
    text = f"The first {len(time):,} {arrays['part']} steps{whose}, forecast a horizon at a time."
    return Section("Forecast", figure, text)


def trend(arrays: Mapping[str, Any]) -> Section:
    """Plots the trend with its changepoints."""
    figure = Figure(figsize=(10, 2.6), layout="constrained")
    axes, (*changepoints, end) = figure.subplots(), arrays["marks"]
    axes.plot(arrays["time"], arrays["value"], label="trend")
    for number, point in enumerate(changepoints):
        label = None if number else "changepoint"
        axes.axvline(point, color="C3", linestyle=":", linewidth=1, label=label)
    axes.axvline(end, color="grey", linewidth=1, label="end of training")
    axes.grid(visible=False, axis="x")
    figure.legend(loc="outside right upper")
    text = (
        "Of the model that was scored and the first series, as are the figures below. With lags, "
        "AR-Net takes a share of each."
    )
    return Section("Trend", figure, text)


def seasons(arrays: Mapping[str, Any]) -> Section:
    """Plots each seasonality over one period."""
    figure = panel_grid(len(arrays), height=2.4)
    for axes, (name, curve) in zip(figure.axes, arrays.items(), strict=True):
        axes.set_title(name)
        axes.plot(*curve)
        if ticks := _TICKS.get(name.removesuffix(" (%)")):
            axes.set_xticks(*ticks)
    text = f"Each effect over one period, {_UNITS}."
    return Section("Seasonalities", figure, text)


def events(arrays: Mapping[str, Any]) -> Section:
    """Draws a bar for the effect of each event and holiday, or of the largest if there are many."""
    largest = np.sort(np.argsort(-np.abs(arrays["effects"]))[:_MAX_EVENTS])
    figure = Figure(figsize=(10, 0.8 + 0.2 * len(largest)), layout="constrained")
    axes = figure.subplots()
    axes.barh(range(len(largest)), arrays["effects"][largest], tick_label=arrays["names"][largest])
    axes.invert_yaxis()
    cut = f" These are the {_MAX_EVENTS} largest." if len(arrays["effects"]) > _MAX_EVENTS else ""
    return Section("Events", figure, f"Each effect, {_UNITS}.{cut}")


def lags(arrays: Mapping[str, Any]) -> Section:
    """Draws a bar for each lag's weight, in a panel per column."""
    figure = panel_grid(len(arrays), height=2.4)
    for axes, (name, weights) in zip(figure.axes, arrays.items(), strict=True):
        axes.bar(np.arange(1, len(weights) + 1), weights)
        axes.set(title=name, xlabel="lag")
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    text = (
        "Each lag's weight for the first step ahead or, with hidden layers, in the first of them."
    )
    return Section("Lags", figure, text)
