"""Takes the activations out of a model, and compares two models by them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from tsrep.errors import UsageError, check_choice
from tsrep.probing.capture import Moments, given_moments
from tsrep.probing.generators import seeded_generators
from tsrep.probing.hooks import ActivationHooks, Mask
from tsrep.probing.isolation import isolated, widened
from tsrep.probing.layers import INPUT, names_input, select_layers
from tsrep.probing.measurement import Forward, call_model, check_all_ran, on_device_of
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
    model: nn.Module,
    batches: Iterable[Any],
    layers: Sequence[str] | None = None,
    pool: Pool = "mean",
    *,
    forward: Forward | None = None,
    mask: Mask | None = None,
) -> Activations:
    """Returns the outputs of a model's layers for every batch, in order and without padding.

    Args:
        model: Any torch module. It runs in evaluation mode, and is left as it was.
        batches: Its inputs.
        layers: Patterns over `named_modules()`, as in `tsrep.measure`. "input" is its own input.
        pool: "mean" gives a row for each window, the mean of its tokens. None gives every token.
        forward: `forward(model, batch)` runs the model. The default is `model(batch)`.
        mask: `mask(batch, layer)` gives (batch, time), True for real steps, as in `tsrep.measure`.

    Returns:
        A dict from each layer's name to a (samples, width) tensor. Its attribute `rows` has a table
        for each layer, with each sample's `window` and, unless pooled, its `token` and `channel`.

    Examples:
        >>> model, windows = nn.Sequential(nn.Linear(3, 8)), torch.ones(10, 24, 3)
        >>> activations(model, windows.split(4), ["0"])["0"].shape
        torch.Size([10, 8])
        >>> activations(model, windows.split(4), ["0"], pool=None).rows["0"].iloc[-1].to_dict()
        {'window': 9, 'token': 23, 'channel': 0}
    """
    return Activations.gathered(partial(export, model, batches, layers, pool, forward, mask, None))


def export(
    model: nn.Module,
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
    hooks, done = _hooks(model, layers, forward, mask), 0
    with seeded_generators(batches, 0), isolated(model, 0):
        for batch in map(widened, on_device_of(model, batches)):
            outputs, inputs = hooks.run(batch)
            if not done:
                check_all_ran(hooks, outputs, layers)
            for name, output in outputs.items():
                try:
                    if isinstance(output, str):
                        raise UnreadableOutputError(output)
                    given = moments(batch, name) if moments else None
                    values, rows = _rows(output, inputs, pool, given)
                    windows = token_axes(output, inputs).windows
                except UnreadableOutputError as error:
                    raise UsageError(f"The layer {name} cannot be read: {error}.") from error
                sink(name, values.cpu(), rows.assign(window=rows["window"] + done))
            done += windows
    if not done:
        raise UsageError("There are no batches.")


def compare_models(
    models: Sequence[nn.Module],
    batches: Sequence[Iterable[Any]],
    layers: Sequence[Sequence[str] | None],
    forwards: Sequence[Forward | None],
    masks: Sequence[Mask | None],
    moments: Sequence[Moments | None] = (None, None),
) -> pd.DataFrame:
    """Returns the CKA of two models' layers. Each has its own batches, of the same windows."""
    grams, names = [], []
    for model, own, chosen, forward, mask, moments_of in zip(
        models, batches, layers, forwards, masks, moments, strict=True
    ):
        hooks, sample = _hooks(model, chosen, forward, mask), WindowSample()
        with isolated(model, 0):
            for batch in map(widened, on_device_of(model, own)):
                outputs, inputs = hooks.run(batch)
                if not sample.count:
                    check_all_ran(hooks, outputs, chosen)
                sample.add(batch, outputs, inputs, given_moments(hooks, moments_of, batch, outputs))
                if sample.count >= MAX_WINDOWS:
                    break
            if not sample.count:
                raise UsageError("There are no batches, or no layer of theirs can be read.")
            grams.append(grams_of(sample, list(outputs), MAX_WINDOWS))
        names.append(list(outputs))
    table = pd.DataFrame(similarities(*grams), list(grams[0]), list(grams[1]), dtype=float)
    return table.reindex(index=pd.Index(names[0], name="layer"), columns=names[1])


def _hooks(
    model: nn.Module, layers: Sequence[str] | None, forward: Forward | None, mask: Mask | None
) -> ActivationHooks:
    inputs = [INPUT] if names_input(model, layers) else []
    run = partial(forward or call_model, model)
    return ActivationHooks(model, select_layers(model, layers), run, mask, inputs)


def _rows(
    output: Output, inputs: Output | str, pool: Pool, moments: Tensor | None
) -> tuple[Tensor, pd.DataFrame]:
    """Returns one batch's samples, and where in the batch each comes from."""
    values, real = by_window(output, inputs, moments)
    if pool:
        total = values.masked_fill(~real[..., None], 0).sum((1, 2))
        return total / real.sum((1, 2))[:, None], pd.DataFrame({"window": np.arange(len(values))})
    window, channel, token = real.nonzero().numpy(force=True).T
    rows = pd.DataFrame({"window": window, "token": token, "channel": channel})
    if moments is not None:
        arranged = token_axes(output, inputs, moments).arrange(output.per_point(moments, "moments"))
        rows["moment"] = arranged[real].numpy(force=True)
    return values[real], rows
