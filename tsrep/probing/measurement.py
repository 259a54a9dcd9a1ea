"""One measurement of a model: forward passes, then every layer's estimates."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, TypeAlias

import pandas as pd
import torch
from lightning.fabric.utilities.apply_func import move_data_to_device
from torch import nn

from tsrep.errors import UsageError
from tsrep.geometry.caml import DimRule
from tsrep.geometry.search import SearchName
from tsrep.probing.capture import Moments, capture, fitting_in_memory
from tsrep.probing.generators import seeded_generators
from tsrep.probing.hooks import ActivationHooks, Mask, Pass
from tsrep.probing.isolation import isolated, widened
from tsrep.probing.layers import INPUT, names_input, select_layers
from tsrep.probing.perturbed import first_windows, perturbed_curvatures
from tsrep.probing.rows import Row, add_flat, add_mapc, describe, history_table
from tsrep.probing.settings import MeasureSettings, Neighborhood

# (model, batch) -> anything: runs the model on one batch.
Forward: TypeAlias = Callable[[Any, Any], object]
# (steps done, steps in all): the forward passes are one step, and each layer is another.
Progress: TypeAlias = Callable[[int, int], None]

EXTRA_INPUT = "<input>"
"""The row that `with_input` adds. No layer can have this name."""


def measure_rows(
    settings: MeasureSettings,
    model: nn.Module,
    batches: Iterable[Any],
    forward: Callable[[Any], object],
    *,
    flat: bool,
    with_input: bool = False,
    known: dict[str, Row] | None = None,
    progress: Progress | None = None,
) -> dict[str, Row]:
    """A row per layer. Rows that are `known` for these weights are only completed."""
    asked = {INPUT: names_input(model, settings.layers), EXTRA_INPUT: with_input}
    inputs = [name for name, is_asked in asked.items() if is_asked]
    hooks = ActivationHooks(
        model, select_layers(model, settings.layers), forward, settings.mask, inputs
    )
    report = progress or (lambda done, total: None)
    report(0, len(hooks.layers) + 1)
    rows, done = known or {}, 0
    with isolated(model, settings.seed):
        stream: Iterator[Any] = map(widened, batches)
        windows: list[Any] = []
        if settings.neighborhood == "svd":
            windows, stream = first_windows(stream)
        head = list(islice(stream, 1))
        first = _first_pass(hooks, head, settings)
        order, stream = list(first.outputs), chain(head, stream)
        for clouds in capture(
            hooks, stream, first, settings.moments, settings.points, settings.seed
        ):
            plans = {}
            for name in [] if known else clouds:
                done += 1
                report(done, len(order) + 1)
                rows[name], plans[name] = describe(clouds[name], settings)
            bends = perturbed_curvatures(
                hooks,
                windows,
                {name: plan for name, plan in plans.items() if plan},
                may_lower=isinstance(settings.dim, str),
                seed=settings.seed,
            )
            for name, bend in bends.items():
                add_mapc(rows[name], bend)
            for name in clouds if flat else []:
                add_flat(rows[name], clouds[name], settings)
    report(len(rows) + 1, len(rows) + 1)
    return {name: rows[name] for name in order}


def check_model(
    settings: MeasureSettings, model: nn.Module, batches: Iterable[Any], forward: Forward
) -> None:
    """Raise what a measurement would, at the cost of one batch."""
    hooks = ActivationHooks(model, select_layers(model, settings.layers), partial(forward, model))
    with isolated(model, settings.seed):
        fitting_in_memory(_first_pass(hooks, batches, settings).outputs, settings.points)


def _first_pass(hooks: ActivationHooks, batches: Iterable[Any], settings: MeasureSettings) -> Pass:
    for batch in batches:
        first = hooks.run(batch)
        if silent := [name for name in hooks.layers if name not in first.outputs]:
            message = f"These layers never ran: {', '.join(silent)}."
            named = settings.layers is not None or hasattr(hooks.model, "probes")
            if named or len(silent) == len(hooks.layers):
                raise UsageError(f"{message} Check that the forward pass calls them.")
            # Blocks that were chosen for the user may belong to another path, such as inference.
            warnings.warn(f"{message} They are not measured.", stacklevel=4)
        return first
    raise UsageError("There are no batches to measure on.")


def measure(
    model: nn.Module,
    batches: Iterable[Any],
    layers: Sequence[str] | None = None,
    *,
    forward: Forward | None = None,
    moments: Moments | None = None,
    mask: Mask | None = None,
    points: int = 50_000,
    dim: DimRule = "round",
    neighborhood: Neighborhood = "knn",
    estimators: Sequence[str] = (),
    search: SearchName = "auto",
    seed: int = 0,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """The geometry of a model's layers, a row each, in depth order.

    Batches are read in order until there are enough points, so give them shuffled.

    Args:
        layers: Patterns over `named_modules()`; `*` stays within one dotted part. By default
            the model's blocks. "input" is the model's own input.
        forward: `forward(model, batch)` runs the model. The default is `model(batch)`.
        moments: `moments(batch, layer)` gives each point's step in its series. By default that is
            worked out from the steps that the windows share.
        mask: `mask(batch, layer)` gives (batch, time), True for real steps and False for padding.
            By default it follows the padding, attention or observed mask that modules are given.
        points: The size of each layer's cloud.
        dim: The dimension for MAPC's fit, or how to get it from `id`.
        neighborhood: "knn" fits MAPC to the nearest points, and "svd" to perturbed copies of the
            batch's first tensor, which must be (batch, time, channel).
        estimators: Further estimators of scikit-dimension, such as "MLE", as columns `id_<name>`.
    """
    device = next((tensor.device for tensor in model.parameters()), torch.device("cpu"))
    settings = MeasureSettings(
        layers=layers,
        moments=moments,
        mask=mask,
        points=points,
        dim=dim,
        neighborhood=neighborhood,
        estimators=estimators,
        search=search,
        seed=seed,
    )
    with seeded_generators(batches, seed):
        rows = measure_rows(
            settings,
            model,
            _on_device(batches, device),
            partial(forward or _call, model),
            flat=True,
            progress=progress,
        )
    return history_table([(0, rows)]).drop(columns="epoch")


def _call(model: nn.Module, batch: Any) -> object:
    try:
        return model(batch)
    except (TypeError, AttributeError) as error:
        error.add_note("measure() called model(batch). Say how to call it with forward=.")
        raise


def _on_device(batches: Iterable[Any], device: torch.device) -> Iterable[Any]:
    # A generator function starts a DataLoader, which draws a random number, only once isolated.
    for batch in batches:
        yield move_data_to_device(batch, device)
