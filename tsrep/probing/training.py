"""Borrows a Lightning run's training data for a side pass, without disturbing it."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from typing import Any

import numpy as np
from lightning import Trainer
from lightning.pytorch.utilities import CombinedLoader
from lightning_utilities.core.apply_func import apply_to_collection
from torch.utils.data import (
    DataLoader,
    DistributedSampler,
    IterableDataset,
    RandomSampler,
    WeightedRandomSampler,
)

from tsrep.errors import UsageError

STREAM = (
    "A stream cannot be sampled without changing what training reads from it. Give the callback "
    "the data to measure on, as batches=..."
)


def training_sample(trainer: Trainer, seed: int) -> Iterator[Any]:
    """Yields the training set in a seeded order, from loaders that share no state with training."""
    given = trainer.train_dataloader
    loaders = CombinedLoader(given).flattened
    if not all(
        isinstance(loader, DataLoader) and not isinstance(loader.dataset, IterableDataset)
        for loader in loaders
    ):
        raise UsageError(STREAM)
    for batch, *_ in CombinedLoader(apply_to_collection(given, DataLoader, _shuffled, seed)):
        yield batch


def validation_sample(trainer: Trainer, seed: int) -> DataLoader[Any] | None:
    """Returns the first validation set in a seeded order, or None if there is none to sample."""
    if trainer.val_dataloaders is None or not trainer.enable_validation:
        return None
    loader = CombinedLoader(trainer.val_dataloaders).flattened[0]
    if not isinstance(loader, DataLoader) or isinstance(loader.dataset, IterableDataset):
        return None
    return _shuffled(loader, seed)


def _shuffled(loader: DataLoader[Any], seed: int) -> DataLoader[Any]:
    random, collate = np.random.default_rng(seed), loader.collate_fn
    if loader.batch_size is None and loader.batch_sampler is not None:
        batches = list(deepcopy(loader.batch_sampler, {id(loader.dataset): loader.dataset}))
        order = [batches[index] for index in random.permutation(len(batches))]
        return DataLoader(loader.dataset, batch_sampler=order, collate_fn=collate)
    order = random.permutation(_reached(loader.sampler, loader.dataset)).tolist()
    return DataLoader(
        loader.dataset,
        loader.batch_size,
        sampler=order,
        collate_fn=collate,
        drop_last=loader.drop_last,
    )


def _reached(sampler: Any, dataset: Any) -> Any:
    """Returns the indices that a sampler can give. The rest of its data set may be held out."""
    if isinstance(sampler, DistributedSampler):  # Lightning's may wrap the user's own
        inner = getattr(sampler.dataset, "_sampler", None)
        return range(len(dataset)) if inner is None else _reached(inner, dataset)
    if isinstance(sampler, WeightedRandomSampler):
        return np.flatnonzero(sampler.weights)
    if isinstance(sampler, RandomSampler):
        return range(len(sampler.data_source))
    return np.unique(list(deepcopy(sampler, {id(dataset): dataset})))


def as_in_training(trainer: Trainer, batches: Iterable[Any]) -> Iterator[Any]:
    """Yields each batch with the type, device and transfer hooks that training gives it."""
    for batch in batches:
        converted = trainer.precision_plugin.convert_input(batch)
        prepared = trainer.lightning_module._on_before_batch_transfer(converted)
        yield trainer.strategy.batch_to_device(prepared)
