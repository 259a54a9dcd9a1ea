"""Takes the activations out of a model, and compares two models by them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from tsrep.errors import UsageError, check_choice
from tsrep.probing.calling import Forward, Model, bound, module_of, on_device_of
from tsrep.probing.capture import Moments, given_moments
from tsrep.probing.generators import seeded_generators
from tsrep.probing.hooks import ActivationHooks, Mask, Pass
from tsrep.probing.isolation import isolated, widened
from tsrep.probing.outputs import Output, UnreadableOutputError
from tsrep.probing.similarity import grams_of, similarities
from tsrep.probing.tokens import by_window, token_axes
from tsrep.probing.windows import MAX_WINDOWS, WindowSample

Pool: TypeAlias = Literal["mean"] | None
# (layer, some of its rows, where each of those comes from)
Sink: TypeAlias = Callable[[str, Tensor, pd.DataFrame], None]


class Activations(dict[str, Tensor]):
    """Each layer's activations as a (samples, width) tensor on the CPU, in depth order."""

    rows: dict[str, pd.DataFrame]
    """For each layer, a table that says where each of its samples comes from."""

    @classmethod
    def gathered(cls, fill: Callable[[Sink], None]) -> "Activations":
        """Returns all that `fill` gives to its sink."""
        parts: dict[str, list[tuple[Tensor, pd.DataFrame]]] = defaultdict(list)
        fill(lambda layer, values, rows: parts[layer].append((values, rows)))
        whole = cls()
        whole.rows = {}
        for layer in list(parts):
            values, rows = zip(*parts.pop(layer), strict=True)
            whole[layer], whole.rows[layer] = torch.cat(values), pd.concat(rows, ignore_index=True)
        return whole


def activations(
    model: Model,
    batches: Iterable[Any],
    layers: Sequence[str] | None = None,
    pool: Pool = "mean",
    *,
    forward: Forward | None = None,
    mask: Mask | None = None,
) -> Activations:
    """Returns the outputs of a model's layers for every batch, in order and without padding.

    Args:
        model: Any torch module or pipeline. It runs in evaluation mode, and is left as it was.
        batches: Its inputs.
        layers: Patterns over `named_modules()`, as in `tsrep.measure`. "input" is its own input.
        pool: "mean" gives a row for each window, the mean of its tokens. None gives every token.
        forward: `forward(model, batch)` runs the model. The default is that of `tsrep.measure`.
        mask: `mask(batch, layer)` gives (batch, time), True for real steps, as in `tsrep.measure`.

    Returns:
        A dict from each layer's name to a (samples, width) tensor. Its attribute `rows` has a table
        for each layer, with each sample's `window` and, unless pooled, its `token` and `channel`.

    Examples:
        >>> from torch import nn
        >>> model, windows = nn.Sequential(nn.Linear(3, 8)), torch.ones(10, 24, 3)
        >>> activations(model, windows.split(4), ["0"])["0"].shape
        torch.Size([10, 8])
        >>> activations(model, windows.split(4), ["0"], pool=None).rows["0"].iloc[-1].to_dict()
        {'window': 9, 'token': 23, 'channel': 0}
    """
    return Activations.gathered(partial(export, model, batches, layers, pool, forward, mask, None))


def export(
    model: Model,
    batches: Iterable[Any],
    layers: Sequence[str] | None,
    pool: Pool,
    forward: Forward | None,
    mask: Mask | None,
    moments: Moments | None,
    sink: Sink,
) -> None:
    """Gives the sink each batch's activations. With `moments`, a token's row has its `moment`."""
    if pool is not None:
        check_choice("pool", pool, ["mean"])
    done = 0
    with seeded_generators(batches, 0), isolated(module_of(model), 0):
        for _, (outputs, inputs), given in _passes(model, batches, layers, forward, mask, moments):
            for name, output in outputs.items():
                try:
                    if isinstance(output, str):
                        raise UnreadableOutputError(output)
                    values, rows, windows = _rows(output, inputs, pool, given[name])
                except UnreadableOutputError as error:
                    raise UsageError(f"The layer {name} cannot be read: {error}.") from error
                sink(name, values.cpu(), rows.assign(window=rows["window"] + done))
            done += windows
    if not done:
        raise UsageError("There are no batches.")


def layer_grams(
    model: Model,
    batches: Iterable[Any],
    layers: Sequence[str] | None,
    forward: Forward | None,
    mask: Mask | None,
    moments: Moments | None = None,
) -> dict[str, Tensor | None]:
    """Returns each layer's Gram matrix of the first windows, or None if it cannot be read."""
    sample = WindowSample()
    with isolated(module_of(model), 0):
        passes = _passes(model, batches, layers, forward, mask, moments)
        for batch, (outputs, inputs), given in passes:
            sample.add(batch, outputs, inputs, given)
            if sample.count >= MAX_WINDOWS:
                break
        if not sample.count:
            raise UsageError("There are no batches, or no layer of theirs can be read.")
        grams = grams_of(sample, list(outputs), MAX_WINDOWS)
    return {name: grams.get(name) for name in outputs}


def cka_table(
    first: Mapping[str, Tensor | None], second: Mapping[str, Tensor | None]
) -> pd.DataFrame:
    """Returns the CKA of two models' `layer_grams`, which must be of the same windows."""
    index = pd.Index(list(first), name="layer")
    return pd.DataFrame(similarities(first, second), index, list(second), dtype=float)


def _passes(
    model: Model,
    batches: Iterable[Any],
    layers: Sequence[str] | None,
    forward: Forward | None,
    mask: Mask | None,
    moments: Moments | None,
) -> Iterator[tuple[Any, Pass, dict[str, Tensor | None]]]:
    """Yields each batch with its pass and its layers' moments."""
    hooks = ActivationHooks(module_of(model), layers, bound(forward, model), mask)
    for batch in map(widened, on_device_of(hooks.model, batches)):
        one = hooks.run(batch)
        yield batch, one, given_moments(hooks, moments, batch, one.outputs)


def _rows(
    output: Output, inputs: Output | str, pool: Pool, moments: Tensor | None
) -> tuple[Tensor, pd.DataFrame, int]:
    """Returns one batch's samples, where in the batch each comes from, and its windows."""
    axes = token_axes(output, inputs, moments)
    values, real = by_window(output, axes)
    if pool:
        means = values.masked_fill(~real[..., None], 0).sum((1, 2)) / real.sum((1, 2))[:, None]
        return means, pd.DataFrame({"window": np.arange(axes.windows)}), axes.windows
    window, channel, token = real.nonzero().numpy(force=True).T
    rows = pd.DataFrame({"window": window, "token": token, "channel": channel})
    if moments is not None:
        rows["moment"] = axes.arrange(output.per_point(moments, "moments"))[real].numpy(force=True)
    return values[real], rows, axes.windows
