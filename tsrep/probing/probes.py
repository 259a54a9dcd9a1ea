"""Scores how well a linear read-out of a layer predicts the targets of held-out windows."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from tsrep.columns import PROBE_BLOCKS
from tsrep.geometry.ridge import ridge_predictions
from tsrep.probing.windows import MAX_WINDOWS, WindowSample, is_known

_LEAST_FITTED = 8
_MOST_WINDOWS_FOR_EVERY_BLOCK = 256
_LEAST_SPREAD = 1e-3
_FEW = 0.25


class Score(NamedTuple):
    """A probe's score on the held-out windows."""

    value: float = math.nan
    stderr: float = math.nan
    reason: str | None = None


class _Rows(NamedTuple):
    """The rows that a probe is fitted or scored on: a window each, or one channel of a window."""

    features: Tensor
    """(row, channel, stretch, feature)"""
    targets: Tensor
    times: Tensor
    blocks: Tensor
    units: Tensor
    """The groups of rows that are independent of one another."""


def probe(name: str, fitting: WindowSample, validation: WindowSample | None) -> Score:
    """Fits a layer's probe on `fitting`, and scores it on `validation`.

    Without validation windows it is cross-validated over blocks of time. Windows that share steps
    with a held-out block are then not fitted on.
    """
    samples = [fitting] if validation is None else [fitting, validation]
    for sample in samples:
        if not sample.has(name):
            return Score(reason=sample.reasons.get(name, "the layer does not run on every batch"))
    parts = [_rows(name, sample) for sample in samples]
    if not all(len(each.targets) for each in parts):
        return Score(reason="no target is known")
    if len({(each.features.shape[1:], each.targets.shape[1:]) for each in parts}) > 1:
        return Score(reason="the validation batches have other shapes")
    rows = _Rows(*(torch.cat(field) for field in zip(*parts, strict=True)))
    if not rows.features.isfinite().all():
        return Score(reason="the output is not finite")

    if validation is None:
        splits = _cross_validation(rows, fitting)
        if fitting.times() is not None and _takes_classes_away(rows.targets, splits):
            return Score(reason="the classes lie in too few stretches of time; give validation=")
    else:
        is_held = torch.arange(len(rows.times), device=rows.times.device) >= len(parts[0].times)
        splits = [(~is_held, is_held)]
    splits = [(fit, held) for fit, held in splits if held.any()]
    if not splits or any(fit.sum() < _LEAST_FITTED for fit, _ in splits):
        return Score(reason="too few windows lie apart from the held-out ones")
    return _scored(rows, splits)


def _rows(name: str, sample: WindowSample) -> _Rows:
    features, targets = sample.features(name), sample.targets()
    assert targets is not None
    device, count = features.device, len(features)
    targets, times = targets.to(device), sample.times()
    if times is None:
        # Dealt round in the order of their targets, so that every block has every class.
        order = targets.reshape(count, -1)[:, 0].argsort(stable=True).argsort()
        times = torch.zeros_like(order)
        blocks, units = order % PROBE_BLOCKS, torch.arange(count, device=device)
    else:
        times = times.to(device)
        blocks = units = _blocks_of_time(times, targets, sample.length)

    windows = torch.arange(count, device=device)
    if sample.keeps_channels[name]:
        channels = features.shape[1]
        # Each window gives a few of its channels, so that the rows span as many times as they can.
        each = min(channels, max(1, MAX_WINDOWS // count))
        windows = windows.repeat_interleave(each)
        channel = (windows + torch.arange(len(windows), device=device) % each) % channels
        features, targets = features[windows, channel, None], targets[windows, :, channel]
    if targets.is_floating_point():
        targets = targets.flatten(1)
    rows = _Rows(features, targets, times[windows], blocks[windows], units[windows])
    return _Rows(*(field[is_known(targets)] for field in rows))


def _blocks_of_time(times: Tensor, targets: Tensor, length: int) -> Tensor:
    """Returns each window's block. Where no windows overlap, each class is cut on its own.

    Such windows may be separate series that are numbered class by class.
    """
    groups = torch.zeros_like(times)
    if not targets.is_floating_point() and (times.sort().values.diff() >= length).all():
        groups = targets
    blocks = torch.empty_like(times)
    for group in groups.unique():
        own = times[groups == group]
        blocks[groups == group] = own.argsort(stable=True).argsort() * PROBE_BLOCKS // len(own)
    return blocks


def _takes_classes_away(targets: Tensor, splits: list[tuple[Tensor, Tensor]]) -> bool:
    """Returns whether many held-out windows have a class of which few are left to fit on."""
    if targets.is_floating_point():
        return False
    _, classes, sizes = targets.unique(return_inverse=True, return_counts=True)
    starved = 0
    for fit, held in splits:
        left = classes[fit].bincount(minlength=len(sizes)) / sizes
        starved += int((left[classes[held]] < _FEW).sum())
    return starved > _FEW * len(targets)


def _cross_validation(rows: _Rows, sample: WindowSample) -> list[tuple[Tensor, Tensor]]:
    """Returns the rows to fit and to score in each fold."""
    targets = sample.targets()
    assert targets is not None
    # A window's target may reach as far past its input as it has steps.
    reach = sample.length + (targets.shape[1] if targets.is_floating_point() else 0)
    folds = rows.blocks if sample.count <= _MOST_WINDOWS_FOR_EVERY_BLOCK else rows.blocks // 2
    splits = []
    for fold in folds.unique():
        held = folds == fold
        is_apart = (rows.times[:, None] - rows.times[held]).abs().amin(1) >= max(reach, 1)
        splits.append((~held if sample.times() is None else is_apart, held))
    return splits


def _scored(rows: _Rows, splits: list[tuple[Tensor, Tensor]]) -> Score:
    are_classes = not rows.targets.is_floating_point()
    truth = rows.targets.double()
    if are_classes:
        truth = F.one_hot(rows.targets.unique(return_inverse=True)[1]).double()
    kernel, losses, wholes, units = _kernel(rows.features), [], [], []
    for fit, held in splits:
        mean = truth[fit].nanmean(0)
        centred = (truth - mean).nan_to_num()
        predicted = ridge_predictions(kernel, centred, fit, held, rows.blocks)
        if are_classes:
            losses.append(((predicted + mean).argmax(1) != truth[held].argmax(1)).double())
            wholes.append(torch.ones_like(losses[-1]))
        else:
            losses.append((predicted + mean - truth[held]).square().nansum(1))
            wholes.append(centred[held].square().sum(1))
        units.append(rows.units[held])

    loss, whole = torch.cat(losses), torch.cat(wholes)
    if not whole.sum() > 0 or (are_classes and truth.shape[1] < 2):
        return Score(reason="the targets never change")
    share = loss.sum() / whole.sum()
    _, unit = torch.cat(units).unique(return_inverse=True)
    excess = loss.new_zeros(int(unit.max()) + 1).index_add_(0, unit, loss - share * whole)
    stderr = math.sqrt(len(excess)) * float(
        excess.std(correction=min(1, len(excess) - 1)) / whole.sum()
    )
    if are_classes:  # a few windows that are all right do not show that the error is 0
        wrong = (float(loss.sum()) + 2) / (len(loss) + 4)
        stderr = max(stderr, math.sqrt(wrong * (1 - wrong) / (len(loss) + 4)))
    return Score(1 - float(share), stderr)


def _kernel(features: Tensor) -> Tensor:
    """Returns the rows' inner products, in which the stretches and their mean count equally.

    Every feature is standardised. That uses no targets, so it may take in the held-out rows too.
    """
    kernel = features.new_zeros(len(features), len(features), dtype=torch.float64)
    for part in (features, features.mean(2)):
        centred = part.flatten(1).to(torch.float64, copy=True)
        centred -= centred.mean(0)
        spread = torch.linalg.vector_norm(centred, dim=0) / math.sqrt(len(centred))
        # Or a feature that varies only by rounding would count like any other.
        scaled = centred.div_(spread.clamp(min=_LEAST_SPREAD * spread.max())).nan_to_num_()
        kernel.addmm_(scaled, scaled.T, alpha=1 / (2 * scaled.shape[1]))
    return kernel
