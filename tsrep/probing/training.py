"""Borrows a Lightning run's training data and step for a side pass, without disturbing them."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from copy import deepcopy
from inspect import signature
from typing import Any
from unittest.mock import patch

import numpy as np
from lightning import LightningModule, Trainer
from torch import nn
from torch.utils.data import DataLoader, IterableDataset

from tsrep.errors import UsageError


def training_sample(trainer: Trainer, seed: int) -> DataLoader[Any]:
    """The training set in one seeded order, from a loader that shares no state with training."""
    loader = trainer.train_dataloader
    if (
        not isinstance(loader, DataLoader)
        or isinstance(loader.dataset, IterableDataset)
        or loader.batch_size is None
    ):
        raise UsageError(
            "GeometryCallback can only sample from one DataLoader with a batch_size over an "
            "indexable data set. Give it the data to measure on: GeometryCallback(batches=...)."
        )
    # A sampler with `indices` marks the training part of a larger set.
    indices = getattr(loader.sampler, "indices", range(len(loader.dataset)))  # type: ignore[arg-type]
    order = np.random.default_rng(seed).permutation(indices).tolist()
    return DataLoader(
        loader.dataset, loader.batch_size, sampler=order, collate_fn=loader.collate_fn
    )


def as_in_training(trainer: Trainer, batches: Iterable[Any]) -> Iterator[Any]:
    """Each batch with the type, device and transfer hooks that training gives it."""
    for batch in batches:
        converted = trainer.precision_plugin.convert_input(batch)
        prepared = trainer.lightning_module._on_before_batch_transfer(converted)
        yield trainer.strategy.batch_to_device(prepared)


class _LayersDone(BaseException):
    """Not an Exception, so that no handler in the user's step catches it."""


def run_training_step(module: LightningModule, layers: Mapping[str, nn.Module], batch: Any) -> None:
    """Run `training_step` only as far as the outermost call that reaches the last of `layers`.

    The step knows how to feed the model. What follows in it (metrics, counters, an optimiser's
    step) must not happen.
    """
    waiting = set(layers.values())
    depth = 0

    def enter(_module: nn.Module, _inputs: Any) -> None:
        nonlocal depth
        depth += 1

    def leave(called: nn.Module, _inputs: Any, _output: Any) -> None:
        nonlocal depth
        depth -= 1
        waiting.discard(called)
        if depth == 0 and not waiting:
            raise _LayersDone

    with ExitStack() as stack:
        for submodule in module.modules():
            stack.enter_context(submodule.register_forward_pre_hook(enter))
            stack.enter_context(submodule.register_forward_hook(leave))
        stack.enter_context(patch.object(module, "log"))
        takes_index = len(signature(module.training_step).parameters) > 1
        with suppress(_LayersDone):
            module.training_step(*((batch, 0) if takes_index else (batch,)))


@contextmanager
def weights_from(module: nn.Module, state: Mapping[str, Any]) -> Iterator[None]:
    """Lend the module other weights."""
    own = deepcopy(module.state_dict())
    try:
        module.load_state_dict(state)
        yield
    finally:
        module.load_state_dict(own)
