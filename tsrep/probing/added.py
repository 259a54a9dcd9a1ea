"""Finds the tokens that a model adds to every window, such as a class or a register token."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.modules.conv import _ConvNd

from tsrep.probing.outputs import Added, first_tensor, is_time_first


class Lengthened(NamedTuple):
    """A pass's sequence with the added tokens."""

    tokens: int
    added: Added


class AddedWatch:
    """Watches one forward pass for a sequence that is longer than the embedding made it.

    The extra tokens are added ones if they are the same in every window. Where the windows cannot
    show that, as when there is only one, those `known` from an earlier pass are expected.
    """

    def __init__(self, known: Added | None) -> None:
        self.found: Lengthened | None = None
        self._known = known
        self._embedded: dict[int, Tensor] = {}
        """By width, the first output of a linear layer or convolution, with its features last."""
        self._explained: set[tuple[int, ...]] = set()
        """The (tokens, width) that such a layer has put out, or that have been looked at."""

    def note(self, module: nn.Module, _inputs: Any, output: Any) -> None:
        """Records the output of a module that `embeds`. This is a forward hook."""
        if self.found or not _is_sequence(tensor := first_tensor(output)):
            return
        assert tensor is not None
        tokens = tensor.flatten(2).mT if isinstance(module, _ConvNd) else tensor
        self._embedded.setdefault(tokens.shape[-1], tokens)
        self._explained.add(tokens.shape[-2:])

    def enter(self, module: nn.Module, args: Any, kwargs: dict[str, Any]) -> None:
        """Looks for added tokens in a module's input. This is a forward pre-hook."""
        if self.found or not _is_sequence(tokens := first_tensor((args, kwargs))):
            return
        assert tokens is not None
        if (embedded := self._embedded.get(tokens.shape[-1])) is None:
            return
        if is_time_first(module):
            tokens = tokens.transpose(0, 1)
            embedded = embedded if len(embedded) == len(tokens) else embedded.transpose(0, 1)
        elif tokens.shape[-2:] in self._explained:
            return
        self._explained.add(tokens.shape[-2:])
        if (extra := tokens.shape[-2] - embedded.shape[-2]) > 0:
            added = self._known or _added(tokens, embedded)
            if added and sum(added) == extra:
                self.found = Lengthened(tokens.shape[-2], added)

    def unfolded(self, steps: torch.Size) -> torch.Size:
        """Returns a layer's (rows, tokens) as (batch, channel, patch), if it was embedded so."""
        for embedded in self._embedded.values():
            patches = embedded.shape[:-1]
            if len(patches) == 3 and steps == (patches[0] * patches[1], patches[2]):
                return patches
        return steps


def embeds(module: nn.Module) -> bool:
    """Returns whether a module is of a kind that turns steps or patches into tokens."""
    return isinstance(module, nn.Linear | _ConvNd)


def _added(tokens: Tensor, embedded: Tensor) -> Added | None:
    """Lines the two up by their first token that varies, since padding is constant too."""
    now, before = _varying(tokens), _varying(embedded)
    if not now or not before:
        return None
    front = now[0] - before[0]
    if front < 0 or now != [place + front for place in before]:
        return None
    back = tokens.shape[-2] - embedded.shape[-2] - front
    return Added(front, back) if back >= 0 else None


def _varying(tokens: Tensor) -> list[int]:
    """Returns the places at which some window's token differs from the first window's."""
    differs = ~torch.isclose(tokens, tokens[:1], rtol=1e-4, atol=1e-6, equal_nan=True)
    return differs.any(-1).flatten(0, -2).any(0).nonzero()[:, 0].tolist()


def _is_sequence(tensor: Tensor | None) -> bool:
    if tensor is None or tensor.is_nested or tensor.is_sparse:
        return False
    return tensor.ndim >= 3 and tensor.is_floating_point()
