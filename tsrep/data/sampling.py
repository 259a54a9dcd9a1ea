"""Randomness that depends on the seed and the epoch alone."""

import random
from collections.abc import Iterator

import numpy as np
import torch
from torch.utils.data import Sampler


def seed_all(seed: int) -> None:
    """A user's model may draw from any of the three."""
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def epoch_seed(seed: int, epoch: int) -> int:
    return int(np.random.SeedSequence([seed, epoch + 1]).generate_state(1)[0])


class EpochShuffle(Sampler[int]):
    """`share` picks a rank's part of the order that all ranks have in common."""

    def __init__(self, size: int, seed: int, share: slice) -> None:
        self.size, self.seed, self.share, self.epoch = size, seed, share, 0

    def set_epoch(self, epoch: int) -> None:
        """Lightning calls this before each epoch."""
        self.epoch = epoch

    def __len__(self) -> int:
        return len(range(self.size)[self.share])

    def __iter__(self) -> Iterator[int]:
        # A generator, so that the order is drawn at the first batch, after set_epoch.
        generator = np.random.default_rng(epoch_seed(self.seed, self.epoch))
        yield from generator.permutation(self.size)[self.share].tolist()
