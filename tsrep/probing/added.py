"""Finds the tokens that a model adds to every window, such as a class or a register token."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.conv import _ConvNd

from tsrep.probing.outputs import Added, first_tensor, is_time_first


class AddedWatch:
    """Watches one forward pass for sequences that are longer than the embedding made them.

    The extra tokens are added ones if they lie at either end and are the same in every window.
    Where the windows cannot show that, those `known` from an earlier pass are expected.
    """

    def __init__(self, known: Added | None, windows: int) -> None:
        self.known = known
        self.found: dict[int, Added] = {}
        """By the tokens of the longer sequence."""
        self.doubted: set[int] = set()
        """The lengths of sequences that may have added tokens, which could not be placed."""
        self._windows = windows
        self._embedded: dict[tuple[int, ...], Tensor] = {}
        """By its (tokens, width), the first output of a module that `embeds`."""
        self._looked_at: set[tuple[int, ...]] = set()

    def note(self, module: nn.Module, _inputs: Any, output: Any) -> None:
        """Records the output of a module that `embeds`. This is a forward hook."""
        if (tokens := _sequence_in(output)) is None:
            return
        if isinstance(module, _ConvNd) or _pools(module):
            tokens = tokens.flatten(2).mT
        # A table of positions has rows for the added tokens too.
        if not isinstance(module, nn.Embedding) or self._varying(tokens):
            self._embedded.setdefault(tokens.shape[-2:], tokens)

    def enter(self, module: nn.Module, args: Any, kwargs: dict[str, Any]) -> None:
        """Looks for added tokens in a module's input. This is a forward pre-hook."""
        if (tokens := _sequence_in((args, kwargs))) is None:
            return
        earlier = list(self._embedded.values())
        if is_time_first(module):
            tokens = tokens.transpose(0, 1)
            earlier = [x if len(x) == len(tokens) else x.transpose(0, 1) for x in earlier]
        count, width = tokens.shape[-2:]
        lengths = {x.shape[-2]: x for x in earlier if x.shape[-1] == width}
        if count in lengths or count in self.found or (count, width) in self._looked_at:
            return
        self._looked_at.add((count, width))
        if not (shorter := [lengths[length] for length in sorted(lengths) if length < count]):
            return
        if self.known and count - sum(self.known) in lengths:
            self.found[count] = self.known
            return
        varying = self._varying(tokens)
        for embedded in reversed(shorter):
            if added := _lined_up(varying, self._varying(embedded), count - embedded.shape[-2]):
                self.found[count] = self.known = added
                return
        if 0 < len(varying) < count or self._windows == 1:
            self.doubted.add(count)

    def unfolded(self, steps: torch.Size) -> torch.Size:
        """Returns a layer's (rows, tokens) as (batch, channel, patch), if it was embedded so."""
        for embedded in self._embedded.values():
            patches = embedded.shape[:-1]
            if len(patches) == 3 and steps == (patches[0] * patches[1], patches[2]):
                return patches
        return steps

    def _varying(self, tokens: Tensor) -> list[int]:
        """Returns the places at which some window's token differs from the first window's."""
        if self._windows and len(tokens) % self._windows == 0:  # channels may be folded in
            tokens = tokens.unflatten(0, (self._windows, -1))
        differs = ~torch.isclose(tokens, tokens[:1], rtol=1e-4, atol=1e-6, equal_nan=True)
        return differs.any(-1).flatten(0, -2).any(0).nonzero()[:, 0].tolist()


def embeds(module: nn.Module) -> bool:
    """Returns whether a module is of a kind that turns steps or patches into tokens."""
    return isinstance(module, nn.Linear | _ConvNd | nn.RNNBase | nn.Embedding) or _pools(module)


def _pools(module: nn.Module) -> bool:
    return type(module).__module__ == "torch.nn.modules.pooling"


def _lined_up(now: list[int], before: list[int], extra: int) -> Added | None:
    """Places the extra tokens by those that vary, since padding is constant too."""
    if not now or not before:
        return None
    front = now[0] - before[0]
    fits = 0 <= front <= extra and now == [place + front for place in before]
    return Added(front, extra - front) if fits else None


def _sequence_in(value: Any) -> Tensor | None:
    tensor = first_tensor(value)
    if tensor is None or tensor.is_nested or tensor.is_sparse:
        return None
    return tensor if tensor.ndim >= 3 and tensor.is_floating_point() else None
