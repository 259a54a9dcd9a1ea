"""Compares the layers of two models, or of two runs."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import tee
from typing import TYPE_CHECKING, Any

import pandas as pd

from tsrep.api.results import Run
from tsrep.api.session import as_typed, guest
from tsrep.errors import UsageError
from tsrep.runs.request import COMPARE_KEYS, read_request

if TYPE_CHECKING:
    from torch import nn

    from tsrep.probing.calling import Forward
    from tsrep.probing.hooks import Mask


def compare(
    first: "nn.Module | Run",
    second: "nn.Module | Run",
    batches: Iterable[Any] | None = None,
    layers: Sequence[str] | None = None,
    *,
    forward: "Forward | None" = None,
    mask: "Mask | None" = None,
    checkpoints: Sequence[str | int] = ("best", "best"),
    split: str = "train",
    settings: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Returns the linear CKA between each layer of one model or run and each of another.

    Both see the same windows, up to 768. A window's features are its mean tokens in eight equal
    stretches, so layers of any width and any number of tokens compare. See `tsrep.geometry.cka`.

    Args:
        first: A torch module or pipeline, or a run.
        second: Another of the same kind. To compare a run's epochs, give the run twice.
        batches: The models' inputs, shuffled. Runs bring their own.
        layers: Patterns over `named_modules()` of both. By default each one's probes or blocks.
        forward: `forward(model, batch)` runs either model. The default is that of `tsrep.measure`.
        mask: `mask(batch, layer)` gives (batch, time), True for real steps, as in `tsrep.measure`.
        checkpoints: For each run, "best", "last" or an epoch that `keep_epochs` has kept.
        split: The runs' windows to compare on: "train", "val" or "test".
        settings: Further keys of `tsrep compare`, such as `device`.

    Returns:
        A table with a row for each layer of `first`, and a column for each of `second`.

    Examples:
        >>> import torch, tsrep
        >>> model = torch.nn.Sequential(torch.nn.Linear(3, 8))
        >>> tsrep.compare(model, model, [torch.randn(50, 24, 3)], ["0"]).round(3).values.tolist()
        [[1.0]]
    """
    if isinstance(first, Run) and isinstance(second, Run) and batches is None:
        given = {"split": split, "geometry.layers": layers} | dict(settings or {})
        typed = as_typed({key: value for key, value in given.items() if value is not None})
        requests = [
            read_request(run.path, typed | {"checkpoint": str(checkpoint)}, COMPARE_KEYS)
            for run, checkpoint in zip((first, second), checkpoints, strict=True)
        ]
        from tsrep.runs.exporting import compare_runs

        with guest():
            return compare_runs(requests)
    if isinstance(first, Run) or isinstance(second, Run) or batches is None:
        raise UsageError("Compare two models on batches, or two runs without them.")

    from tsrep.probing.exporting import cka_table, layer_grams
    from tsrep.probing.generators import seeded_generators

    def in_one_order() -> Iterable[Any]:
        yield from batches  # once, since a loader would shuffle anew for the second model

    with seeded_generators(batches, 0):
        both = zip((first, second), tee(in_one_order()), strict=True)
        return cka_table(*(layer_grams(model, own, layers, forward, mask) for model, own in both))
