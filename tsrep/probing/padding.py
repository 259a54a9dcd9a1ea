"""Learns which steps are padding from the masks that a model's modules are called with."""

from collections.abc import Callable, Mapping
from functools import cache
from inspect import signature
from typing import Any

import torch
from torch import Tensor, nn

from tsrep.probing.observed import real_tokens
from tsrep.probing.outputs import Added, UnreadableOutputError, is_time_first

# Only these names fix whether True means padding: torch's do, and Hugging Face's means real.
# Of those that a module takes, the first describes its output.
_NAMES = ("tgt_key_padding_mask", "src_key_padding_mask", "attention_mask", "key_padding_mask")
# These mark the input's values, not a layer's steps. True means observed.
_OBSERVED = ("past_observed_mask", "observed_mask", "insample_mask")
_NO_PADDING = torch.tensor(True)


class PaddingWatch:
    """Collects the masks of one forward pass, as (batch, time) and True for a real step."""

    def __init__(self) -> None:
        self._open: list[Tensor | None] = []
        self._seen: list[Tensor] = []
        self._observed: list[Tensor] = []

    def enter(self, module: nn.Module, args: Any, kwargs: dict[str, Any]) -> None:
        """Notes the masks that a module is called with. This is a forward pre-hook."""
        arguments = _arguments(type(module).forward)
        given = dict(zip(arguments, args, strict=False)) | kwargs
        # neuralforecast's models take all their arguments in one dict.
        named = given["windows_batch"] if isinstance(given.get("windows_batch"), dict) else given
        observed = (named.get(name) for name in _OBSERVED)
        self._observed += [m for m in observed if isinstance(m, Tensor) and m.ndim in (2, 3)]
        name = next((name for name in _NAMES if name in arguments), "")
        real = None
        if isinstance(mask := given.get(name), Tensor) and _is_per_step(mask, name):
            real = mask > 0 if name == "attention_mask" else mask == 0
        elif isinstance(
            module, nn.TransformerDecoderLayer | nn.TransformerDecoder | nn.Transformer
        ):
            # A target without a mask is whole, whatever the source's mask says.
            real = torch.ones_like(given["tgt"][..., 0], dtype=torch.bool)
            real = real.T if is_time_first(module) and real.ndim == 2 else real
        if real is not None:
            self._seen.append(real)
        elif mask is None and given.get("encoder_hidden_states") is not None:
            real = _NO_PADDING  # a decoder of transformers, whatever the encoder's mask says
        # Attention's mask covers its keys, which need not be the steps that it puts out.
        self._open.append(None if name == "key_padding_mask" else real)

    def leave(self, *_call: Any) -> None:
        """Notes that the latest module has returned. This is a forward hook."""
        self._open.pop()

    def innermost(self) -> Tensor | None:
        """Returns the mask of the innermost running module that has one."""
        return next((mask for mask in reversed(self._open) if mask is not None), None)

    def leave_out(self, added: Mapping[int, Added]) -> None:
        """Cuts the model's own tokens from its masks, which then fit the embedding too."""
        self._seen = [
            added[mask.shape[-1]].cut_from(mask, -1) if mask.shape[-1] in added else mask
            for mask in self._seen
        ]

    def mask_for(self, steps: torch.Size, own: Tensor | None) -> Tensor | None:
        """Chooses the mask for a layer with these `steps`, once the pass is over.

        A layer without its `own` takes the only mask of its size.
        """
        if own is not None and not (self._observed and own.all()):
            if any(mask.equal(~own) for mask in self._seen):
                raise UnreadableOutputError("the model's masks contradict each other; give mask=")
            return own
        if self._observed and all(mask.all() for mask in self._seen):
            return real_tokens(self._observed[0], steps)
        fitting = [mask for mask in self._seen if mask.numel() == steps.numel()]
        if not all(mask.equal(fitting[0]) for mask in fitting):
            raise UnreadableOutputError("several padding masks fit this layer; give mask=")
        if fitting or steps.numel() == steps[0]:  # rows without a time axis are pooled or packed
            return fitting[0] if fitting else None
        return next((mask for mask in self._seen if not mask.all()), None)  # to be refused


def takes_mask(module: nn.Module) -> bool:
    """Returns whether a module's `forward` has an argument for a known kind of mask."""
    return not {*_NAMES, *_OBSERVED, "windows_batch"}.isdisjoint(_arguments(type(module).forward))


def _is_per_step(mask: Tensor, name: str) -> bool:
    """Returns whether a mask has a flag for each step of each window.

    An `attention_mask` may instead be additive, or causal: from each step to the others.
    """
    if name != "attention_mask" or mask.ndim != 2:
        return mask.ndim == 2
    triangle = torch.ones_like(mask).tril()
    square = len(mask) == mask.shape[1]
    causal = square and (mask.equal(triangle) or (mask == 0).equal(triangle > 0))
    return bool(mask.min() >= 0) and not causal


@cache
def _arguments(forward: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(signature(forward).parameters)[1:]
