"""Turns a layer's output into points: one row per time step, patch or token."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn
from torch.nn.modules.conv import _ConvNd

# These show which axis holds the features. Activations, pooling and sums then keep it.
CHANNELS_FIRST = (_ConvNd,)
FEATURES_LAST = (nn.Linear, nn.LayerNorm, nn.RNNBase, nn.MultiheadAttention, nn.Embedding)


class UnreadableOutputError(Exception):
    """The output cannot be read as points without a guess."""


def first_tensor(value: Any) -> Tensor | None:
    """The value itself, or the first tensor within a tuple, list or dict."""
    if isinstance(value, Tensor):
        return value
    items = value.values() if isinstance(value, Mapping) else value
    if isinstance(value, Mapping | tuple | list):
        return next((found for found in map(first_tensor, items) if found is not None), None)
    return None


def features_last(output: Any, convolved: Tensor | None) -> Tensor:
    """(…, features). `convolved` is the latest convolution's output, if it set the layout."""
    tensor = first_tensor(output)
    if tensor is None or tensor.is_nested or tensor.is_complex() or tensor.ndim == 0:
        raise UnreadableOutputError("the output is not a dense, real tensor")
    if tensor.ndim == 1:
        return tensor[:, None]
    if tensor.ndim > 2 and convolved is not None and _is_channels_first(tensor, convolved):
        return tensor.movedim(1, -1)
    return tensor


def _is_channels_first(tensor: Tensor, convolved: Tensor) -> bool:
    if tensor is convolved:
        return True
    second, last = tensor.shape[1], tensor.shape[-1]
    channels, length = convolved.shape[1], convolved.shape[-1]
    if second != last and channels in (second, last) and channels != length:
        return second == channels
    if second != last and length in (second, last) and channels != length:
        return last == length
    raise UnreadableOutputError(
        f"the feature axis of a {tuple(tensor.shape[1:])} output is unclear; "
        "measure the convolution before it"
    )
