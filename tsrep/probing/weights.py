"""Finds the weights that an epoch is validated with. Averaging keeps them apart from training."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import torch
from lightning import Trainer
from lightning_utilities.core.apply_func import apply_to_collection
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel


class ValidatedWeights:
    """Remembers the weights that the latest validation ran on."""

    def __init__(self) -> None:
        self._step: int | None = None
        self._state: Mapping[str, Any] = {}

    def note(self, trainer: Trainer) -> None:
        """Copies the module's weights.

        Call it in validation, once callbacks have swapped theirs in.
        """
        state = trainer.lightning_module.state_dict()
        self._state = apply_to_collection(state, Tensor, lambda each: each.to("cpu", copy=True))
        self._step = trainer.global_step

    def now(self, trainer: Trainer) -> Mapping[str, Any] | None:
        """Returns the weights to measure at this step, or None if they are the module's own."""
        if self._step == trainer.global_step:
            own = trainer.lightning_module.state_dict()
            return None if _are_equal(self._state, own) else self._state
        # An epoch that is not validated is still saved with Lightning's average.
        for callback in trainer.callbacks:  # type: ignore[attr-defined]
            average = getattr(callback, "_average_model", None)
            if isinstance(average, AveragedModel) and average.n_averaged > 0:
                return average.module.state_dict()
        return None


@contextmanager
def weights_from(module: nn.Module, state: Mapping[str, Any] | None) -> Iterator[None]:
    """Loads other weights into the module, if any are given, and restores its own on exit."""
    if state is None:
        yield
        return
    own = deepcopy(module.state_dict())
    try:
        module.load_state_dict(state)
        yield
    finally:
        module.load_state_dict(own)


def _are_equal(saved: Mapping[str, Any], own: Mapping[str, Any]) -> bool:
    tensors = {name: value for name, value in own.items() if isinstance(value, Tensor)}
    return all(torch.equal(saved[name], value.cpu()) for name, value in tensors.items())
