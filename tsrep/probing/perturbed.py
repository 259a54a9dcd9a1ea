"""MAPC from `svd` neighbourhoods: the same step in perturbed copies of one window."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import torch
from lightning_utilities.core.apply_func import apply_to_collection
from torch import Tensor

from tsrep.errors import UsageError
from tsrep.geometry.fits import Fits, Mapc
from tsrep.geometry.perturbation import perturbed_copies
from tsrep.geometry.tensors import random_subset
from tsrep.probing.hooks import ActivationHooks
from tsrep.probing.outputs import Output, first_tensor
from tsrep.probing.settings import MeasureSettings

# Each window costs K + 1 forward passes, and its steps then come free.
_WINDOWS = 32
QUERIES_PER_WINDOW = 16
_BATCH_SIZE = 32


def first_windows(batches: Iterator[Any]) -> tuple[list[Any], Iterator[Any]]:
    """Returns the windows to perturb, and all the batches again, as they may not restart."""
    head, count = [], 0
    for batch in batches:
        head.append(batch)
        count += len(_inputs(batch))
        if count >= _WINDOWS:
            break
    return list(islice(_single_windows(head), _WINDOWS)), chain(head, batches)


def perturbed_curvatures(
    hooks: ActivationHooks, windows: list[Any], plans: Mapping[str, Fits], settings: MeasureSettings
) -> dict[str, Mapc]:
    """Carries out each layer's planned fits. Layers of equal dimension share their passes."""
    results = {name: fits.result() for name, fits in plans.items() if fits.obstacle}
    waiting = {name: fits for name, fits in plans.items() if name not in results}
    while waiting:
        dim = max(fits.dim for fits in waiting.values())
        group = {name: fits for name, fits in waiting.items() if fits.dim == dim}
        obstacles = _fit_group(hooks, windows, group, settings.seed)
        for name, fits in group.items():
            results[name] = fits.result(by_batch=True)
            del waiting[name]
            if name in obstacles:
                results[name] = replace(fits.blank, reason=obstacles[name])
            elif isinstance(settings.dim, str) and fits.mostly_skipped and dim > 1:
                waiting[name] = fits.lowered()
    return results


def _fit_group(
    hooks: ActivationHooks, windows: list[Any], group: Mapping[str, Fits], seed: int
) -> dict[str, str]:
    """Adds every window's neighbourhoods to the fits, and returns why any layer has no fit."""
    dim, neighbors = next((fits.dim, fits.neighbors) for fits in group.values())
    generator = torch.Generator().manual_seed(seed)
    obstacles: dict[str, str] = {}
    steps: dict[str, list[Tensor]] = defaultdict(list)

    def keep_queries(number: int, copies: int, name: str, output: Output | str) -> None:
        if isinstance(output, str) or len(output.values) % copies or not output.axes_are_clear:
            obstacles[name] = "the svd neighbourhood needs the batch on the output's first axis"
            return
        points = output.values.reshape(copies, -1, output.values.shape[-1])
        if output.real is not None:
            points = points[:, output.real.view(copies, -1)[0]]
        chosen = random_subset(points.shape[1], QUERIES_PER_WINDOW, seed + number, points.device)
        steps[name].append(points[:, chosen].double())

    too_plain = 0
    for number, window in enumerate(windows):
        [values] = _inputs(window)
        copies = perturbed_copies(values, dim, neighbors, generator)
        if copies is None:
            too_plain += 1
            continue
        steps.clear()
        for part in torch.cat([values[None], copies]).split(_BATCH_SIZE):
            for name, output in hooks.run(_with_inputs(window, part), group).outputs.items():
                keep_queries(number, len(part), name, output)
        for name in steps.keys() - obstacles.keys():
            points = torch.cat(steps[name]).transpose(0, 1)  # (queries, 1 + neighbours, width)
            if points.isfinite().all():
                group[name].add([points[:, 1:] - points[:, :1]], len(points))
            else:
                obstacles[name] = "perturbed windows give values that are not finite"

    if 2 * too_plain > len(windows):
        reason = f"{too_plain} of {len(windows)} input windows have fewer than {dim} modes"
        return dict.fromkeys(group, reason)
    return obstacles


def _inputs(batch: Any) -> Tensor:
    inputs = first_tensor(batch)
    if inputs is None or inputs.ndim != 3 or not inputs.is_floating_point():
        raise UsageError(
            "The svd neighbourhood needs a batch whose first tensor is (batch, time, channel)."
        )
    return inputs


def _single_windows(batches: Iterable[Any]) -> Iterator[Any]:
    def pick(tensor: Tensor, size: int, row: int) -> Tensor:
        return tensor[row : row + 1] if tensor.shape[:1] == (size,) else tensor

    for batch in batches:
        size = len(_inputs(batch))
        for row in range(size):
            yield apply_to_collection(batch, Tensor, pick, size, row)


def _with_inputs(window: Any, inputs: Tensor) -> Any:
    """Builds a batch of these inputs, with the window's other tensors repeated to match."""
    original = _inputs(window)

    def swap(tensor: Tensor) -> Tensor:
        if tensor is original:
            return inputs
        return tensor.repeat_interleave(len(inputs), 0) if tensor.shape[:1] == (1,) else tensor

    return apply_to_collection(window, Tensor, swap)
