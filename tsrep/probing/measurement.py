"""Measures a model once: it runs the forward passes, and then every layer's estimators."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple, TypeAlias

import pandas as pd
from torch import Tensor, nn

from tsrep.errors import UsageError
from tsrep.geometry.caml import DimRule
from tsrep.geometry.fits import Fits
from tsrep.geometry.search import SearchName
from tsrep.probing.calling import Forward, Model, bound, module_of, on_device_of
from tsrep.probing.capture import LayerSample, Moments, capture, capture_windows, fitting_in_memory
from tsrep.probing.generators import seeded_generators
from tsrep.probing.hooks import ActivationHooks, Mask, Pass
from tsrep.probing.isolation import isolated, widened
from tsrep.probing.layers import INPUT
from tsrep.probing.perturbed import first_windows, perturbed_curvatures
from tsrep.probing.probes import Score, probe
from tsrep.probing.rows import Row, add_flat, add_mapc, add_probe, describe, history_table
from tsrep.probing.settings import MeasureSettings, Neighborhood
from tsrep.probing.similarity import grams_of, pictures_of, similarities, similarity
from tsrep.probing.windows import BEFORE_LAYERS, Targets, WindowSample
from tsrep.utils.memory import reusing_memory
from tsrep.utils.threads import side_by_side

# (steps done, steps in all): the forward passes are one step, and each layer is another.
Progress: TypeAlias = Callable[[int, int], None]

EXTRA_INPUT = "<input>"
"""The row that `with_input` adds. No layer can have this name."""

_SHARED_BYTES = 2**29


class Measurement(NamedTuple):
    """What one measurement of a model gives."""

    rows: dict[str, Row]
    grams: dict[str, Tensor]
    """Each layer's Gram matrix, by which a later measurement is compared with this one."""
    pictures: dict[str, Any]
    """Only where `flat` is asked for: the arrays that `pictures_of` gives, and the CKA map."""


def measure_layers(
    settings: MeasureSettings,
    model: nn.Module,
    batches: Iterable[Any],
    forward: Callable[[Any], object] | None,
    *,
    flat: bool,
    validation: Callable[[], Iterable[Any]] | None = None,
    start: Mapping[str, Tensor] | None = None,
    with_input: bool = False,
    known: dict[str, Row] | None = None,
    progress: Progress | None = None,
) -> Measurement:
    """Measures a row for each layer. Rows that are `known` for these weights are only completed.

    `validation` gives the batches that probes are scored on, and `start` has the untrained model's
    Gram matrices.
    """
    hooks = ActivationHooks(model, settings.layers, forward, settings.mask)
    if with_input:
        hooks.input_names.append(EXTRA_INPUT)
    report = progress or (lambda done, total: None)
    report(0, len(hooks.layers) + 1)
    rows = known or {}
    grams: dict[str, Tensor] = {}
    pictures: dict[str, Any] = {}
    with reusing_memory(), isolated(model, settings.seed):
        stream: Iterator[Any] = map(widened, batches)
        windows: list[Any] = []
        if settings.neighborhood == "svd":
            windows, stream = first_windows(stream)
        head = list(islice(stream, 1))
        first = _first_pass(hooks, head)
        order, stream = list(first.outputs), chain(head, stream)
        layers = [name for name in order if name != EXTRA_INPUT]
        new_windows = partial(WindowSample, settings.targets, settings.dates)
        for clouds, sample in capture(
            hooks, stream, first, settings.moments, new_windows, settings.points, settings.seed
        ):
            grams |= grams_of(sample, [BEFORE_LAYERS, *clouds])
            if not known:
                probes = _probe_jobs(clouds, hooks, sample, validation, settings)
                plans, scores = _describe_all(
                    rows, clouds, probes, settings, lambda: report(len(rows) + 1, len(order) + 1)
                )
                for name, fitted in perturbed_curvatures(hooks, windows, plans, settings).items():
                    add_mapc(rows[name], fitted)
                for name, score in scores.items():
                    add_probe(rows[name], score)
            if flat:
                pictures |= pictures_of(sample, [name for name in layers if name in clouds])
                flats = (partial(add_flat, rows[name], clouds[name], settings) for name in clouds)
                list(_side_by_side([*flats], clouds, settings))
    if not known:
        _add_similarities({name: rows[name] for name in layers}, grams, start or {})
    grams = {name: grams[name] for name in layers if name in grams}
    if flat and grams:
        pictures |= {"cka/layers": list(grams), "cka/values": similarities(grams, grams)}
    report(len(rows) + 1, len(rows) + 1)
    return Measurement({name: rows[name] for name in order}, grams, pictures)


def _describe_all(
    rows: dict[str, Row],
    clouds: Mapping[str, LayerSample],
    probes: Mapping[str, Callable[[], Score]],
    settings: MeasureSettings,
    report: Callable[[], None],
) -> tuple[dict[str, Fits], dict[str, Score]]:
    """Adds each cloud's row, and returns the `svd` fits that remain and the probes' scores."""
    jobs, plans = [partial(describe, cloud, settings) for cloud in clouds.values()], {}
    # The probes are short, and fill the time that the last layer leaves a core idle.
    results = _side_by_side([*jobs, *probes.values()], clouds, settings)
    with closing(results):  # so that no job outlives an error in `report`
        for name in clouds:
            report()
            rows[name], plan = next(results)
            if plan:
                plans[name] = plan
        return plans, dict(zip(probes, results, strict=True))


def _side_by_side(
    jobs: Sequence[Callable[[], Any]], clouds: Mapping[str, LayerSample], settings: MeasureSettings
) -> Generator[Any, None, None]:
    """Yields the results of jobs on these clouds, of which each job may need to copy one."""
    points = [cloud.points.sample() for cloud in clouds.values() if not cloud.reason]
    # scikit-dimension's estimators may draw from the global generators.
    if settings.estimators or not all(each.is_cpu for each in points):
        return side_by_side(jobs, 1)
    return side_by_side(jobs, _SHARED_BYTES // max([1, *(each.nbytes for each in points)]))


def _probe_jobs(
    clouds: Mapping[str, LayerSample],
    hooks: ActivationHooks,
    sample: WindowSample,
    validation: Callable[[], Iterable[Any]] | None,
    settings: MeasureSettings,
) -> dict[str, Callable[[], Score]]:
    """Runs the validation passes, and returns the call that scores each readable layer's probe."""
    names = [name for name, cloud in clouds.items() if not cloud.reason]
    if settings.targets is None or not names:
        return {}
    held_out = None
    if validation:
        batches = map(widened, validation())
        held_out = capture_windows(hooks, batches, names, settings.moments, settings.targets)
        if not held_out.count:
            raise UsageError("There are no validation batches to score the probe on.")
    return {name: partial(probe, name, sample, held_out) for name in names}


def _add_similarities(
    rows: Mapping[str, Row], grams: Mapping[str, Tensor], start: Mapping[str, Tensor]
) -> None:
    for before, name in pairwise([BEFORE_LAYERS, *rows]):
        rows[name]["cka_start"] = similarity(start.get(name), grams.get(name))
        if (before, name) != (BEFORE_LAYERS, INPUT):
            rows[name]["cka_previous"] = similarity(grams.get(before), grams.get(name))


def check_model(
    settings: MeasureSettings, model: nn.Module, batches: Iterable[Any], forward: Forward
) -> None:
    """Raises the errors that a measurement would, at the cost of one batch."""
    hooks = ActivationHooks(model, settings.layers, partial(forward, model))
    with isolated(model, settings.seed):
        fitting_in_memory(_first_pass(hooks, batches).outputs, settings.points)


def _first_pass(hooks: ActivationHooks, batches: Iterable[Any]) -> Pass:
    for batch in batches:
        return hooks.run(batch)
    raise UsageError("There are no batches to measure on.")


def measure(
    model: Model,
    batches: Iterable[Any],
    layers: Sequence[str] | None = None,
    *,
    forward: Forward | None = None,
    moments: Moments | None = None,
    mask: Mask | None = None,
    targets: Targets | None = None,
    validation: Iterable[Any] | None = None,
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
        model: Any torch module, or a pipeline with one as its `model`. Its layers are measured on
            its own device.
        batches: The model's inputs, such as (batch, time, channel) tensors. They are read in order
            until there are enough points, so give them shuffled.
        layers: Patterns over `named_modules()`, in which `*` stays within one dotted part. By
            default the model's `probes` attribute, or else its blocks. "input" is its own input.
        forward: `forward(model, batch)` runs the model. By default the model gets the batch, or
            else a dict's entries by name, or a tuple's first entries.
        moments: `moments(batch, layer)` gives each point's step in its series, as (batch, time)
            integers with separate series numbered apart. By default, or where it gives None, the
            steps are inferred from how the windows overlap.
        mask: `mask(batch, layer)` gives (batch, time), True for real steps and False for padding.
            By default it follows the padding, attention or observed mask that modules are given.
        targets: `targets(batch)` gives what `probe` predicts for each window: a class as a whole
            number, or any shape of floating-point values. Without it there is no `probe`.
        validation: The shuffled batches to score `probe` on. Give them if the model was trained on
            the targets of `batches`. By default it is cross-validated within `batches`.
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

        >>> import torch
        >>> _ = torch.manual_seed(0)
        >>> model = nn.Sequential(nn.Linear(2, 8))
        >>> table = measure(model, [torch.rand(256, 8, 2)], layers=["0"], points=2000)
        >>> table[["layer", "width", "id_distinct"]].round()
          layer  width  id_distinct
        0     0      8          2.0
    """
    settings = MeasureSettings(
        layers=layers,
        moments=moments,
        mask=mask,
        targets=targets,
        points=points,
        dim=dim,
        neighborhood=neighborhood,
        estimators=estimators,
        search=search,
        seed=seed,
    )
    return measure_with(settings, model, batches, forward, validation, progress=progress)


def measure_with(
    settings: MeasureSettings,
    model: Model,
    batches: Iterable[Any],
    forward: Forward | None,
    validation: Iterable[Any] | None,
    *,
    start: Mapping[str, Tensor] | None = None,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Does the work of `measure`. With the untrained model's Gram matrices it fills `cka_start`."""
    module = module_of(model)
    with seeded_generators([batches, validation], settings.seed):
        measured = measure_layers(
            settings,
            module,
            on_device_of(module, batches),
            bound(forward, model),
            flat=True,
            validation=None if validation is None else partial(on_device_of, module, validation),
            start=start,
            progress=progress,
        )
    return history_table([(0, measured.rows)]).drop(columns="epoch")
