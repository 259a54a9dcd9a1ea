"""One measurement of a model: forward passes, then every layer's estimates."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice
from typing import Any, TypeAlias

import pandas as pd
import torch
from lightning.fabric.utilities.apply_func import move_data_to_device
from torch import nn

from tsrep.geometry.caml import DimRule
from tsrep.geometry.search import SearchName
from tsrep.probing.capture import Moments, capture
from tsrep.probing.columns import Row, add_curvature, add_flat, as_table, describe
from tsrep.probing.isolation import isolated
from tsrep.probing.layers import select_layers
from tsrep.probing.perturbed import WINDOWS, perturbed_curvatures
from tsrep.probing.protocol import Neighborhood, Protocol
from tsrep.probing.taps import Taps

# (model, batch) -> anything: runs the model on one batch.
Forward: TypeAlias = Callable[[Any, Any], object]
# (steps done, steps in all): the forward passes are one step, and each layer is another.
Progress: TypeAlias = Callable[[int, int], None]


def measure_rows(
    protocol: Protocol,
    model: nn.Module,
    batches: Iterable[Any],
    forward: Callable[[Any], object],
    *,
    flat: bool,
    known: dict[str, Row] | None = None,
    progress: Progress | None = None,
) -> dict[str, Row]:
    """A row per layer. Rows that are `known` for these weights are only completed."""
    taps = Taps(model, select_layers(model, protocol.layers), forward)
    report = progress or (lambda done, total: None)
    report(0, len(taps.layers) + 1)
    with isolated(model, protocol.seed):
        stream = iter(batches)
        # The svd neighbourhoods need the first windows again, and `batches` may not restart.
        head = list(islice(stream, WINDOWS if protocol.neighborhood == "svd" else 0))
        clouds = capture(
            taps, chain(head, stream), protocol.moments, protocol.points, protocol.seed
        )

        rows, plans = known or {}, {}
        for name in [] if known else clouds:
            report(len(rows) + 1, len(clouds) + 1)
            rows[name], plan = describe(clouds[name], protocol)
            if plan:
                plans[name] = plan
        if plans:
            may_lower = isinstance(protocol.dim, str)
            bends = perturbed_curvatures(taps, head, plans, may_lower=may_lower, seed=protocol.seed)
            for name, bend in bends.items():
                add_curvature(rows[name], bend)
        if flat:
            for name, layer in clouds.items():
                add_flat(rows[name], layer, protocol)
    report(len(rows) + 1, len(rows) + 1)
    return rows


def measure(
    model: nn.Module,
    batches: Iterable[Any],
    layers: Sequence[str] | None = None,
    *,
    forward: Forward | None = None,
    moments: Moments | None = None,
    points: int = 50_000,
    dim: DimRule = "round",
    neighborhood: Neighborhood = "knn",
    estimators: Sequence[str] = (),
    search: SearchName = "auto",
    seed: int = 0,
) -> pd.DataFrame:
    """The geometry of a model's layers, a row each, in depth order.

    Batches are read in order until there are enough points, so give them shuffled.

    Args:
        layers: Patterns over `named_modules()`; `*` stays within one dotted part.
        forward: `forward(model, batch)` runs the model. The default is `model(batch)`.
        moments: `moments(batch, layer)` gives an integer per point, equal for points that show
            the same moment of the series. Without it `id_distinct` is empty.
        points: The size of each layer's cloud.
        dim: The dimension for the curvature fit, or how to get it from `id`.
        neighborhood: "knn" fits to the nearest points. "svd" fits to perturbed copies of the
            batch's first tensor, which must be (batch, time, channel).
        estimators: Further estimators of scikit-dimension, such as "MLE", as columns `id_<name>`.
    """
    device = next((tensor.device for tensor in model.parameters()), torch.device("cpu"))
    protocol = Protocol(
        layers=layers,
        moments=moments,
        points=points,
        dim=dim,
        neighborhood=neighborhood,
        estimators=estimators,
        search=search,
        seed=seed,
    )
    rows = measure_rows(
        protocol,
        model,
        _on_device(batches, device),
        lambda batch: forward(model, batch) if forward else model(batch),
        flat=True,
    )
    return as_table([(0, rows)]).drop(columns="epoch")


def _on_device(batches: Iterable[Any], device: torch.device) -> Iterable[Any]:
    # A generator function starts a DataLoader, which draws a random number, only once isolated.
    for batch in batches:
        yield move_data_to_device(batch, device)
