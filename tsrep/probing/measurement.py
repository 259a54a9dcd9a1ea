"""One measurement of a model: forward passes, then every layer's estimates."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import pandas as pd
import torch
from lightning.fabric.utilities.apply_func import move_data_to_device
from torch import nn

from tsrep.errors import UsageError
from tsrep.geometry.caml import DimRule, check_dim_rule
from tsrep.geometry.cloud import MIN_POINTS
from tsrep.geometry.search import SearchName
from tsrep.probing.capture import Moments, capture
from tsrep.probing.columns import Row, add_flat, as_table, describe
from tsrep.probing.isolation import isolated
from tsrep.probing.layers import select_layers

# (model, batch) -> anything: runs the model on one batch.
Forward: TypeAlias = Callable[[Any, Any], object]
# (steps done, steps in all): the forward passes are one step, and each layer is another.
Progress: TypeAlias = Callable[[int, int], None]


@dataclass(frozen=True)
class Protocol:
    """The settings that the estimates depend on."""

    layers: Sequence[str] | None
    moments: Moments | None
    points: int
    dim: DimRule
    search: SearchName
    seed: int

    def __post_init__(self) -> None:
        check_dim_rule(self.dim)
        if self.points < MIN_POINTS:
            raise UsageError(f"points must be at least {MIN_POINTS}, not {self.points}.")

    def run(
        self,
        model: nn.Module,
        batches: Iterable[Any],
        forward: Callable[[Any], object],
        *,
        flat: bool,
        known: Mapping[str, Row] | None = None,
        progress: Progress | None = None,
    ) -> dict[str, Row]:
        """A row per layer. Rows that are `known` for these weights are only completed."""
        layers = select_layers(model, self.layers)
        report = progress or (lambda done, total: None)
        report(0, len(layers) + 1)
        rows: dict[str, Row] = {}
        with isolated(model, self.seed):
            clouds = capture(model, layers, batches, forward, self.moments, self.points, self.seed)
            names = list(clouds)
            for done, name in enumerate(names, start=1):
                report(done, len(names) + 1)
                layer = clouds.pop(name)  # so that its memory is free for the next
                row = known[name] if known else describe(layer, self.dim, self.seed, self.search)
                if flat:
                    add_flat(row, layer, self.seed, self.search)
                rows[name] = row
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
    """
    device = next((tensor.device for tensor in model.parameters()), torch.device("cpu"))
    rows = Protocol(layers, moments, points, dim, search, seed).run(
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
