"""Draws the masks that say which values pretraining hides."""

import numpy as np
from numpy.typing import NDArray

from tsrep.data.cases.settings import MaskConfig


def draw_masks(
    shape: tuple[int, ...], settings: MaskConfig, random: np.random.Generator
) -> NDArray[np.bool_]:
    """Returns (case, step, channel) masks, True where hidden. Runs have geometric lengths."""
    cases, steps, channels = shape
    if settings.kind == "bernoulli":
        return random.random(shape, np.float32) < settings.ratio
    chains = (cases, channels if settings.kind == "separate" else 1)
    reappear = 1 / settings.mean_run
    vanish = reappear * settings.ratio / (1 - settings.ratio)  # which keeps the share steady
    masks, hidden = np.empty(shape, bool), random.random(chains) < settings.ratio
    for step in range(steps):
        masks[:, step] = hidden
        hidden = hidden ^ (random.random(chains) < np.where(hidden, reappear, vanish))
    return masks
