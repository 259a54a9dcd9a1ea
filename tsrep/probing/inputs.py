"""Finds the windows that a model is given, which are measured as the layer `input`."""

from collections.abc import Iterator, Mapping
from typing import Any

from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from tsrep.probing.layout import reads_channels_first
from tsrep.probing.outputs import Output, UnreadableOutputError, first_tensor, read_output


class InputWatch:
    """Follows one forward pass."""

    def __init__(self, batch: Any) -> None:
        self._batch = batch
        self._given: Tensor | PackedSequence | None = None
        self._first_read: tuple[nn.Module, Tensor] | None = None
        """The first module with weights of its own, and its argument."""

    @property
    def is_done(self) -> bool:
        return self._given is not None and self._first_read is not None

    def enter(self, module: nn.Module, args: Any, kwargs: dict[str, Any]) -> None:
        if self.is_done or (found := next(_sequences((args, kwargs)), None)) is None:
            return
        if self._given is None:  # a copy, since the model may normalise it in place
            self._given = found.clone() if isinstance(found, Tensor) else found
        if isinstance(found, Tensor) and next(module.parameters(recurse=False), None) is not None:
            self._first_read = module, found

    def read(self) -> Output:
        """What the first module was called with, unless that is already cut up or turned."""
        given, own = self._given, next(_sequences(self._batch), None)
        if given is None or (own is not None and not _has_same_windows(given, self._batch)):
            given = own
        if given is None:
            raise UnreadableOutputError("the model is given no tensor of real numbers")
        return read_output(given, nn.Identity(), self._feature_axis, None)

    def _feature_axis(self, windows: Tensor) -> int:
        """The last, unless a convolution reads the windows as they are, or they have one row."""
        if self._first_read and reads_channels_first(self._first_read[0]):
            read = self._first_read[1]
            if read.shape[:2] == windows.shape[:2] and read.stride(1) >= read.stride(-1):
                return 1
        return 1 if windows.ndim == 3 and windows.shape[1] == 1 else -1


def _has_same_windows(given: Tensor | PackedSequence, batch: Any) -> bool:
    first = first_tensor(batch)
    if not isinstance(given, Tensor) or first is None:
        return True
    return given.ndim <= 3 and given.size(0) == first.size(0)


def _sequences(value: Any) -> Iterator[Tensor | PackedSequence]:
    """The floating-point tensors with a batch axis and at least one more, in order."""
    if isinstance(value, PackedSequence):
        yield value
    elif isinstance(value, Tensor):
        if value.is_floating_point() and value.ndim >= 2 and value.numel():
            yield value
    elif isinstance(value, Mapping | tuple | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _sequences(item)
