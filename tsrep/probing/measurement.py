"""Measures a model once: it runs the forward passes, and then every layer's estimators."""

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
    """Measures a row for each layer. Rows that are `known` for these weights are only completed."""
    inputs = [INPUT] if names_input(model, settings.layers) else []
    if with_input:
        inputs.append(EXTRA_INPUT)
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
            if not known:
                plans = {}
                for name in clouds:
                    done += 1
                    report(done, len(order) + 1)
                    rows[name], plan = describe(clouds[name], settings)
                    if plan:
                        plans[name] = plan
                for name, fitted in perturbed_curvatures(hooks, windows, plans, settings).items():
                    add_mapc(rows[name], fitted)
            if flat:
                for name in clouds:
                    add_flat(rows[name], clouds[name], settings)
    report(len(rows) + 1, len(rows) + 1)
    return {name: rows[name] for name in order}


def check_model(
    settings: MeasureSettings, model: nn.Module, batches: Iterable[Any], forward: Forward
) -> None:
    """Raises the errors that a measurement would, at the cost of one batch."""
    hooks = ActivationHooks(model, select_layers(model, settings.layers), partial(forward, model))
    with isolated(model, settings.seed):
        fitting_in_memory(_first_pass(hooks, batches, settings).outputs, settings.points)


def _first_pass(hooks: ActivationHooks, batches: Iterable[Any], settings: MeasureSettings) -> Pass:
    """Runs the first batch, and checks that it reaches the chosen layers."""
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
    """Measures the intrinsic dimension and curvature of a model's layers.

    Each layer's outputs form a cloud, with a point for each time step, patch or token. Its
    `id_distinct` is the TwoNN slope of `tsrep.geometry.intrinsic_dimension`, and its `curvature` is
    the √(Σ‖H‖²/d) of `tsrep.geometry.curvature`. The model runs in evaluation mode and full
    precision, and is left as it was.

    Args:
        model: Any torch module. Its layers are measured on its own device.
        batches: The model's inputs, such as (batch, time, channel) tensors. They are read in order
            until there are enough points, so give them shuffled.
        layers: Patterns over `named_modules()`, in which `*` stays within one dotted part. By
            default the model's `probes` attribute, or else its blocks. "input" is its own input.
        forward: `forward(model, batch)` runs the model. The default is `model(batch)`.
        moments: `moments(batch, layer)` gives each point's step in its series, as (batch, time)
            integers with separate series numbered apart. By default, or where it gives None, the
            steps are inferred from how the windows overlap.
        mask: `mask(batch, layer)` gives (batch, time), True for real steps and False for padding.
            By default it follows the padding, attention or observed mask that modules are given.
        points: The number of points in each layer's cloud.
        dim: The dimension of `mapc`'s fit, or "round" or "ceil" to take it from `id`.
        neighborhood: "knn" fits `mapc` to the nearest points, and "svd" to perturbed copies of the
            batch's first tensor, which must be (batch, time, channel).
        estimators: Further estimators of scikit-dimension, such as "MLE", as columns `id_<name>`.
        search: The neighbour search: "faiss", "torch" or "auto". Each finds the same neighbours.
        seed: Seeds the sampling and the estimators.
        progress: `progress(done, total)` is called as the measurement advances.

    Returns:
        A table with a row for each layer, in depth order, and the columns of geometry.csv apart
        from `epoch`. Where a value could not be estimated, `reason` says why.

    Examples:
        Two channels still fill two dimensions after a linear map to eight features.

        >>> _ = torch.manual_seed(0)
        >>> model = nn.Sequential(nn.Linear(2, 8))
        >>> table = measure(model, [torch.rand(256, 8, 2)], layers=["0"], points=2000)
        >>> table[["layer", "width", "id_distinct"]].round()
          layer  width  id_distinct
        0     0      8          2.0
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
        on_device, run = _on_device(batches, device), partial(forward or _call, model)
        rows = measure_rows(settings, model, on_device, run, flat=True, progress=progress)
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
