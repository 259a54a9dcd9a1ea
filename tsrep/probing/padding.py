"""Learns which steps are padding from the masks that a model's modules are called with."""

from collections.abc import Callable
from functools import cache
from inspect import signature
from typing import Any

import torch
from torch import Tensor, nn

from tsrep.probing.outputs import UnreadableOutputError

# Only these names fix whether True means padding: torch's do, and Hugging Face's means real.
_NAMES = ("src_key_padding_mask", "tgt_key_padding_mask", "key_padding_mask", "attention_mask")


class PaddingWatch:
    """The masks of one forward pass, as (batch, time) and True for a real step."""

    def __init__(self) -> None:
        self._open: list[Tensor | None] = []
        self._seen: list[Tensor] = []

    def enter(self, module: nn.Module, args: Any, kwargs: dict[str, Any]) -> None:
        given = dict(zip(_arguments(type(module).forward), args, strict=False)) | kwargs
        name = next((name for name in _NAMES if isinstance(given.get(name), Tensor)), None)
        real = None
        if name and _is_per_step(given[name], name):
            real = given[name] > 0 if name == "attention_mask" else given[name] == 0
            self._seen.append(real)
        # Attention's mask covers its keys, which need not be the steps that it puts out.
        self._open.append(None if name == "key_padding_mask" else real)

    def leave(self, *_call: Any) -> None:
        self._open.pop()

    def innermost(self) -> Tensor | None:
        return next((mask for mask in reversed(self._open) if mask is not None), None)

    def for_layer_outside(self) -> Tensor | None:
        """For a layer that was given no mask, such as an embedding: the pass's only one."""
        padded = [mask for mask in self._seen if not mask.all()]
        if not all(torch.equal(mask, padded[0]) for mask in padded):
            raise UnreadableOutputError("the model uses several padding masks; give mask=")
        return padded[0] if padded else None


def takes_mask(module: nn.Module) -> bool:
    if isinstance(module, torch.jit.ScriptModule):
        return False
    return not set(_NAMES).isdisjoint(_arguments(type(module).forward))


def _is_per_step(mask: Tensor, name: str) -> bool:
    """An `attention_mask` may also be additive, or causal: from each step to the others."""
    if name != "attention_mask" or mask.ndim != 2:
        return mask.ndim == 2
    triangle = torch.ones_like(mask).tril()
    causal = len(mask) == mask.shape[1] and (
        mask.equal(triangle) or (mask == 0).equal(triangle > 0)
    )
    return bool(mask.min() >= 0) and not causal


@cache
def _arguments(forward: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(signature(forward).parameters)[1:]
