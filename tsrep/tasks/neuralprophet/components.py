"""Gives NeuralProphet's components in the file's units, as a table or for the figures."""

import math
from datetime import tzinfo
from typing import Any

import numpy as np
import pandas as pd
import torch
from lightning.fabric.utilities.apply_func import move_data_to_device

from tsrep.models.neuralprophet import NeuralProphet
from tsrep.tasks.neuralprophet.data import ProphetData
from tsrep.tasks.neuralprophet.design import season_features, trend_features
from tsrep.tasks.neuralprophet.metadata import ProphetMetadata
from tsrep.tasks.neuralprophet.terms import as_days
from tsrep.tasks.neuralprophet.windows import WindowSet

_MAX_SHOWN = 500
_A_MONDAY_AND_NEW_YEAR = float(np.datetime64("2018-01-01").astype(int))


def component_table(
    network: NeuralProphet,
    windows: WindowSet,
    metadata: ProphetMetadata,
    zone: tzinfo | None = None,
    *,
    is_past: bool,
) -> pd.DataFrame:
    """Returns the forecast and its components, with a row per window and step.

    Only the trend takes the normalisation's shift, so the components add up to the forecast.
    """
    levels, parts, device = [], [], next(network.parameters()).device
    for batch in windows.split():
        on_device = move_data_to_device(batch, device)
        components = network.decompose(*on_device.inputs).double().cpu()
        shift, scale, _ = batch.units.T[..., None]
        components *= scale[..., None]
        components[0, :, :, 0] += shift
        forecast = network.forecast(components)
        if network.intervals:
            offsets = network.offsets(on_device.design, on_device.series, on_device.time).cpu()
            forecast = torch.cat([forecast, forecast + offsets * scale[..., None]], dim=2)
        levels.append(forecast.flatten(0, 1))
        parts.append(components[..., 0].flatten(1).T)

    rows, firsts = windows.rows, windows.firsts.numpy().repeat(network.horizon)
    steps = np.tile(np.arange(network.horizon), windows.size)
    times: Any = rows.times
    times = times.tz_localize("UTC").tz_convert(zone) if zone else times
    columns: list[tuple[str, Any]] = []
    if metadata.id_column:
        columns.append((metadata.id_column, rows.names[rows.owner[firsts]]))
    if is_past and metadata.has_lags:
        columns += [("origin", times[firsts - 1]), ("step", steps + 1)]
    columns.append((str(rows.times.name or "time"), times[firsts + steps]))
    if is_past:
        columns.append(("actual", rows.actual[firsts + steps]))
    quantiles = (f"q{level:g}" for level in network.levels[1:])
    names = [metadata.target, *quantiles, *network.names]
    numbers = torch.hstack([torch.cat(levels), torch.cat(parts)])
    columns += zip(names, numbers.T.numpy(), strict=True)
    table = pd.DataFrame(dict(enumerate(values for _, values in columns)))
    return table.set_axis([name for name, _ in columns], axis=1)


def component_figure_data(network: NeuralProphet, data: ProphetData) -> dict[str, Any]:
    """Returns the arrays for the figures of the first series' forecast and components.

    A multiplicative effect is in % of the trend.
    """
    metadata, rows = data.metadata, data.train.rows
    first_window = rows.gather(torch.tensor([max([network.lookback, *network.lags])]))
    shift, scale, _ = first_window.units[0].tolist()
    arrays, dated = _forecast(network, data), isinstance(rows.times, pd.DatetimeIndex)
    for settings, term in zip(metadata.terms, network.linear_terms, strict=True):
        weights = term.weights().view(-1, *term.weight.shape)[0, :, 0].double().numpy()
        weights = weights * (100 if term.multiplicative else scale)
        unit = " (%)" if term.multiplicative else ""
        if term.kind == "trend":
            own = np.flatnonzero(rows.owner == 0)
            times = rows.times[own[:: math.ceil(len(own) / _MAX_SHOWN)]]
            time = (as_days(times) - metadata.start) / metadata.span
            marks = metadata.start + metadata.span * np.r_[settings.changepoints, 1]
            arrays |= {
                "trend/time": times.to_numpy(),
                "trend/value": trend_features(settings, time) @ weights + shift,
                "trend/marks": (marks * 86_400).astype("datetime64[s]") if dated else marks,
            }
        elif term.kind == "season":
            # Between the data's own steps a Fourier series is free to swing.
            steps = round(settings.period / np.median(np.diff(as_days(rows.times))[:99]))
            within = np.linspace(0, settings.period, 1 + min(400, max(2, steps)))
            origin = _A_MONDAY_AND_NEW_YEAR if dated else 0.0
            effect = season_features(settings, origin + within) @ weights
            name = settings.name.removeprefix("season_")
            arrays[f"seasons/{name}{unit}"] = np.stack([within, effect])
        elif term.kind == "event":
            offsets = [""] if settings.offsets == [0] else [f" {n:+}" for n in settings.offsets]
            labels = [f"{each}{offset}{unit}" for each in settings.names for offset in offsets]
            arrays["events/names"] = [*arrays.get("events/names", []), *labels]
            arrays["events/effects"] = [*arrays.get("events/effects", []), *weights]
    return arrays | _lag_weights(network, metadata)


def _forecast(network: NeuralProphet, data: ProphetData) -> dict[str, Any]:
    """Returns the latest split's forecasts, from origins one horizon apart."""
    part = next(filter(None, [data.test, data.val, data.train]))
    firsts = part.firsts.numpy()
    firsts = firsts[part.rows.owner[firsts] == part.rows.owner[firsts[0]]]
    firsts = firsts[(firsts - firsts[0]) % network.horizon == 0]
    firsts = firsts[: math.ceil(_MAX_SHOWN / network.horizon)]
    table = component_table(network, WindowSet(part.rows, firsts), data.metadata, is_past=True)
    columns = table.iloc[:, -len(network.names) - len(network.levels) - 2 : -len(network.names)]
    return {
        "forecast/time": columns.iloc[:, 0].to_numpy(),
        "forecast/actual": columns.iloc[:, 1].to_numpy(),
        "forecast/values": columns.iloc[:, 2:].to_numpy(),
        "forecast/levels": network.levels,
        "forecast/part": "test" if data.test else "validation" if data.val else "training",
        "forecast/series": part.rows.names[part.rows.owner[firsts[0]]],
    }


def _lag_weights(network: NeuralProphet, metadata: ProphetMetadata) -> dict[str, Any]:
    """Returns each lagged column's weights, from lag 1 on.

    They are a linear network's for the first step ahead, or a deep one's mean absolute weights.
    """
    arrays = {}
    nets = ((network.ar, {metadata.target: network.lookback}), (network.lagged, metadata.lagged))
    for net, lags in nets:
        if net:
            deep = len(net) > 1
            weights = net.first_weights.abs().mean(0) if deep else net.first_weights[0]
            suffix = " (mean absolute)" if deep else ""
            for name, own in zip(lags, weights.detach().split(list(lags.values())), strict=True):
                arrays[f"lags/{name}{suffix}"] = own.flip(0).numpy()
    return arrays
