"""Compares layers by CKA on their windows' features, and draws their clouds in two dimensions."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tsrep.columns import CKA_WINDOWS
from tsrep.geometry.similarity import MIN_SAMPLES, alignment, gram_of
from tsrep.probing.windows import WindowSample


def grams_of(
    sample: WindowSample, names: list[str], windows: int = CKA_WINDOWS
) -> dict[str, Tensor]:
    """Returns the Gram matrix of the first windows, for each of these layers that has one."""
    return {
        name: gram_of(sample.features(name)[:windows].flatten(1)).float().cpu()
        for name in names
        if sample.has(name) and sample.count >= MIN_SAMPLES
    }


def similarity(first: Tensor | None, second: Tensor | None) -> float:
    """Returns the CKA of two Gram matrices, or NaN if they are not both there and of one size."""
    if first is None or second is None or first.shape != second.shape:
        return math.nan
    return alignment(first, second)


def similarities(
    first: Mapping[str, Tensor | None], second: Mapping[str, Tensor | None]
) -> list[list[float]]:
    """Returns the CKA of each layer of the first with each of the second."""
    return [[similarity(one, other) for other in second.values()] for one in first.values()]


def pictures_of(sample: WindowSample, names: list[str]) -> dict[str, Any]:
    """Returns each layer's tokens along its two principal axes, and what to colour them by."""
    pictures = {}
    for name in filter(sample.has, names):
        tokens = sample.tokens(name).double()
        if tokens.isfinite().all():
            centred = tokens - tokens.mean(0)
            left, singular, _ = torch.linalg.svd(centred, full_matrices=False)
            placed = (left[:, :2] * singular[:2]).float().numpy(force=True)
            pictures[f"clouds/{name}"] = np.pad(placed, ((0, 0), (0, 2 - placed.shape[1])))
    if (targets := sample.targets()) is not None:
        if targets.is_floating_point():
            pictures["colour/values"] = targets.flatten(1).nanmean(1).numpy(force=True)
        else:
            pictures["colour/classes"] = targets.numpy(force=True)
    return pictures
