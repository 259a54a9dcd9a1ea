"""Follows which axis holds the features, through one forward pass."""

from typing import Any

from torch import Tensor, nn
from torch.nn.modules.batchnorm import _NormBase
from torch.nn.modules.conv import _ConvNd

from tsrep.probing.outputs import UnreadableOutputError, first_tensor

_FEATURES_LAST = (nn.Linear, nn.LayerNorm, nn.RNNBase, nn.MultiheadAttention, nn.Embedding)
_KEEPS_LAYOUT = ("activation", "dropout", "pooling", "padding", "upsampling", "normalization")


class LayoutWatch:
    """Watches one forward pass to tell which axis of each output holds the features.

    A convolution shows that the channels come first, and a linear layer that they come last. For
    other outputs their sizes must decide.
    """

    def __init__(self, inputs: Tensor | None) -> None:
        self._input_width = None if inputs is None or inputs.is_nested else inputs.shape[-1]
        self._convolved: Tensor | None = None
        self._mapped: Tensor | None = None
        """The latest output with its features last, if no convolution has followed it."""
        self._is_mapped_first = False
        """Whether such an output came before any convolution, so the input's channels are last."""
        self._widths: set[int] = set()
        """The widths of all outputs that had their features last."""

    def note(self, module: nn.Module, inputs: Any, output: Any) -> None:
        """Records the layout of a module's output. This is a forward hook."""
        tensor = first_tensor(output)
        # A layer on pooled vectors, such as a gate, says nothing about the sequence's layout.
        if tensor is None or tensor.ndim <= 2 or tensor.is_nested:
            return
        if isinstance(module, _FEATURES_LAST) and len(getattr(module, "normalized_shape", ())) < 2:
            self._mapped = tensor
            self._is_mapped_first |= self._convolved is None
            self._widths.add(tensor.shape[-1])
        elif reads_channels_first(module) or first_tensor(inputs) is self._convolved:
            self._convolved, self._mapped = tensor, None

    def feature_axis(self, tensor: Tensor) -> int:
        """Returns the axis that holds a tensor's features, as -1 if it is the last."""
        if tensor is self._convolved or tensor is self._mapped:
            return 1 if tensor is self._convolved else -1
        if tensor.ndim > 3 and (axis := self._axis_by_size(tensor)):
            return axis
        return 1 if self._channels_come_first(tensor) else -1

    def _axis_by_size(self, tensor: Tensor) -> int | None:
        """Finds the axis that is as long as the latest layer was wide, if any is."""
        latest, own = (self._convolved, 1) if self._mapped is None else (self._mapped, -1)
        if latest is None:
            return None
        axes = [axis for axis in range(1, tensor.ndim) if tensor.shape[axis] == latest.shape[own]]
        if len(axes) > 1:  # turning a tensor keeps each axis's stride
            axes = [axis for axis in axes if tensor.stride(axis) == latest.stride(own)]
            if len(axes) != 1:
                raise _unclear(tensor)
        if axes == [tensor.ndim - 1]:
            return -1
        if axes and self._mapped is not None and tensor.shape[-1] in self._widths:
            raise _unclear(tensor)  # one of the linear layers worked along time, as in a mixer
        return axes[0] if axes else None

    def _channels_come_first(self, tensor: Tensor) -> bool:
        convolved, mapped = self._convolved, self._mapped
        second, last = tensor.shape[1], tensor.shape[-1]
        if mapped is not None:
            if tensor.ndim == 3 and second == last:
                turned = tensor.stride(-1) != mapped.stride(-1)
            else:
                turned = second == mapped.shape[-1] and second != last
            if not turned:
                return False
            if convolved is None and last == self._input_width:
                return False  # the linear layer worked along time, as in a mixer
        elif convolved is None:
            return False
        if convolved is not None and second != last:
            channels, length = convolved.shape[1], convolved.shape[-1]
            if channels != length and channels in (second, last):
                return second == channels
            if channels != length and length in (second, last):
                return last == length
        if mapped is not None and self._is_mapped_first and last == self._input_width != second:
            return False  # a head along time, after a convolution or a batch norm
        raise _unclear(tensor)


def _unclear(tensor: Tensor) -> UnreadableOutputError:
    return UnreadableOutputError(
        f"the feature axis of a {tuple(tensor.shape[1:])} output is unclear; "
        "measure the convolution or linear layer before it"
    )


def reads_channels_first(module: nn.Module) -> bool:
    """Returns whether a module takes (batch, channel, …), as convolutions and batch norms do."""
    # A norm with a `forward` of its own may well turn its input.
    stock = type(module).forward.__module__.startswith("torch.")
    return isinstance(module, _ConvNd) or (stock and isinstance(module, _NormBase | nn.GroupNorm))


def shows_layout(module: nn.Module) -> bool:
    """Returns whether a module's type says where the features are, or that they stay in place."""
    keeps_layout = type(module).__module__.removeprefix("torch.nn.modules.") in _KEEPS_LAYOUT
    return keeps_layout or reads_channels_first(module) or isinstance(module, _FEATURES_LAST)
