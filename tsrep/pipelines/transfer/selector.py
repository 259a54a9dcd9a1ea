"""Trains the Source Selector on labelled pairs, and keeps it in a file."""

import math
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tsrep.config.schema import settings_with
from tsrep.errors import UsageError
from tsrep.models.selector import SourceSelector
from tsrep.pipelines.transfer.sets import DataSet
from tsrep.probing.isolation import seeded
from tsrep.utils.settings import ON_WEIGHTS
from tsrep.utils.writing import replacing

_FORMAT_VERSION = 1
_MAX_EPOCHS, _PATIENCE, _BATCH_SIZE = 500, 30, 32


class Examples(NamedTuple):
    """The labelled pairs that the selector is trained or validated on."""

    pairs: Tensor
    """(pair, 2): the source's and the target's row among the sets' head weights."""
    labels: Tensor
    """(pair,): 1 where the source helps the target, and 0 elsewhere."""


def fit_selector(weights: Tensor, train: Examples, val: Examples, seed: int) -> SourceSelector:
    """Trains the selector's network, and keeps the epoch with the least balanced validation loss.

    `weights` holds each set's head weights, with the shape (set, head, size).
    """
    if len(train.labels.unique()) == 1:  # validation would keep a network that answers by chance
        val = train
    with seeded(nn.Module(), seed):
        network = SourceSelector(*weights.shape[1:])
        optimizer = torch.optim.Adam(network.parameters(), lr=1e-3)
        shares, val_shares = _balanced(train.labels), _balanced(val.labels)

        def loss(examples: Examples, shares: Tensor, rows: Tensor) -> Tensor:
            logits = network(*weights[examples.pairs[rows]].unbind(1))
            return F.cross_entropy(logits, examples.labels[rows], reduction="none") @ shares[rows]

        least, best, best_epoch = math.inf, network.state_dict(), 0
        for epoch in range(_MAX_EPOCHS):
            network.train()
            for rows in torch.randperm(len(train.labels)).split(_BATCH_SIZE):
                optimizer.zero_grad()
                loss(train, shares, rows).backward()
                optimizer.step()
            network.eval()
            with torch.no_grad():
                batches = torch.arange(len(val.labels)).split(_BATCH_SIZE)
                error = sum(float(loss(val, val_shares, rows)) for rows in batches)
            if error < least:
                least, best, best_epoch = error, deepcopy(network.state_dict()), epoch
            elif epoch - best_epoch >= _PATIENCE:
                break
    network.load_state_dict(best)
    return network


def _balanced(labels: Tensor) -> Tensor:
    """Returns a weight for each pair, such that the classes count equally."""
    weights = 1 / labels.bincount()[labels]
    return weights / weights.sum()


@dataclass(frozen=True)
class Selector:
    """A trained selector, with what is needed to check that another job may reuse it."""

    network: SourceSelector
    seed: int
    settings: dict[str, Any]
    """The settings of the pretrainings whose weights it reads."""
    seen: list[str]
    """The marks of the sets that it learned from."""

    @torch.no_grad()
    def chance(self, source: Tensor, target: Tensor) -> float:
        """Returns the probability that the source helps the target, from their head weights."""
        return float(self.network.eval()(source[None], target[None]).softmax(1)[0, 1])

    def save(self, file: Path) -> None:
        """Writes the selector to a file, atomically."""
        content = vars(self) | {"network": self.network.state_dict(), "shape": self.network.shape}
        saved = BytesIO()
        torch.save({"format_version": _FORMAT_VERSION} | content, saved)
        with replacing(file) as draft:  # torch's own writer hides why a write failed
            draft.write_bytes(saved.getbuffer())

    @classmethod
    def load(cls, file: Path) -> Self:
        """Reads a selector from its file, or from the job's folder that holds it."""
        file = file / "selector.pt" if file.is_dir() else file
        try:
            content = torch.load(file, map_location="cpu", weights_only=True)
            if content["format_version"] != _FORMAT_VERSION:
                raise UsageError(f"{file} is from a later tsrep. Upgrade tsrep.")
            network = SourceSelector(*content["shape"])
            network.load_state_dict(content["network"])
        except (OSError, EOFError, UnpicklingError, RuntimeError, LookupError) as error:
            raise UsageError(f"selector.path={file} is not a saved selector.") from error
        return cls(network, content["seed"], content["settings"], content["seen"])

    def check_fits(self, settings: Mapping[str, Any], target: DataSet) -> None:
        """Refuses other pretraining settings, or a target that the selector has learned from."""
        for key, value in settings_with(ON_WEIGHTS, "pretrain", self.settings).items():
            if settings.get(key) != value:
                raise UsageError(
                    f"The selector reads models pretrained with {key}={value}, not "
                    f"{settings.get(key)}. Use the same settings, or train a new one."
                )
        if target.marks.intersection(self.seen):
            raise UsageError(
                f"The selector learned from {target.name} or a related set, so it cannot be "
                "judged on it. Leave selector.path out: the other labels are cached."
            )
