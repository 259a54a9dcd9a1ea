"""Finds the windows that a model is given, which are measured as the layer `input`."""

import re
from collections.abc import Mapping
from typing import Any, TypeAlias

from torch import Tensor, nn
from torch.nn.utils.parametrize import is_parametrized
from torch.nn.utils.rnn import PackedSequence

from tsrep.probing.layout import reads_channels_first
from tsrep.probing.outputs import (
    Output,
    UnreadableOutputError,
    first_tensor,
    is_time_first,
    read_output,
)

_Series: TypeAlias = Tensor | PackedSequence

NO_NUMBERS = "the model is given no tensor of real numbers"

_TARGET_NAME = re.compile(r"(?!.*(past|hist|enc|insample))(.*(future|target|label|dec)|y\b|y_)")
_CLEARLY_SMOOTHER = 0.5


class InputWatch:
    """Watches one forward pass to find the input windows and their time axis."""

    def __init__(self, batch: Any) -> None:
        self._batch = batch
        self._given: _Series | None = None
        self._first_read: tuple[nn.Module, Tensor] | None = None
        """The first module with weights of its own, and its argument."""
        self._time_first_shape: tuple[int, ...] | None = None
        """The shape of the first argument to a module that takes (time, batch, feature)."""
        self.is_embedded = False
        """Whether the windows are known only as the embeddings of tokens."""

    def enter(self, module: nn.Module, args: Any, kwargs: dict[str, Any]) -> None:
        """Notes the series that a module is called with. This is a forward pre-hook."""
        self.is_embedded |= self._given is None and isinstance(module, nn.Embedding)
        shows_layout = self._time_first_shape is None and is_time_first(module)
        if self._first_read and not shows_layout:
            return
        found = _series_in((args, kwargs))
        if found is None:
            return
        if self._given is None:  # a copy, since the model may normalise it in place
            self._given = found.clone() if isinstance(found, Tensor) else found
        if isinstance(found, Tensor) and not found.is_nested:
            if shows_layout:
                self._time_first_shape = found.shape[:2]
            if not self._first_read and _has_weights(module):
                self._first_read = module, found

    def time_axis(self) -> int:
        """Returns the windows' time axis: 1, unless the model or the values show it is 0 or 2."""
        windows = self._windows()
        if not isinstance(windows, Tensor) or windows.ndim != 3 or windows.is_nested:
            return 1
        if windows.shape[:2] == self._time_first_shape and len(windows) != windows.shape[1]:
            return 0
        if self._first_read and reads_channels_first(self._first_read[0]):
            read = self._first_read[1]
            is_as_given = read.shape[:2] == windows.shape[:2] and read.stride(1) >= read.stride(-1)
            if read.ndim == 3 and is_as_given:
                return 2
        return 2 if windows.shape[1] == 1 or _is_smoother_along_last_axis(windows) else 1

    def read(self, time_axis: int) -> Output:
        """Returns the windows as a layer's output, with time on the second axis."""
        if (windows := self._windows()) is None:
            raise UnreadableOutputError(NO_NUMBERS)
        if isinstance(windows, Tensor) and windows.ndim == 3 and not windows.is_nested:
            windows = windows.movedim(time_axis, 1)
        return read_output(windows, nn.Identity(), lambda _: -1, None)

    def _windows(self) -> _Series | None:
        """Returns the first module's input, or the batch's if that is already cut up or turned."""
        windows, own = self._given, _series_in(self._batch)
        if windows is None or (own is not None and not _has_same_windows(windows, self._batch)):
            windows = own
        if isinstance(windows, Tensor) and windows.ndim == 4 and windows.size(1) == 1:
            return windows.squeeze(1)  # an image with one channel
        return windows


def _has_weights(module: nn.Module) -> bool:
    return is_parametrized(module) or next(module.parameters(recurse=False), None) is not None


def _is_smoother_along_last_axis(windows: Tensor) -> bool:
    """Returns whether the last axis looks like time: longer than the second, and smoother."""
    if windows.shape[2] <= windows.shape[1]:
        return False
    values = windows.float() - windows.float().nanmean(0)
    middle, last = (values.diff(dim=axis).square().nanmean() for axis in (1, 2))
    return bool(last < _CLEARLY_SMOOTHER * middle)


def _has_same_windows(given: _Series, batch: Any) -> bool:
    first = first_tensor(batch)
    if not isinstance(given, Tensor) or first is None:
        return True
    return given.ndim <= 3 and given.size(0) == first.size(0)


def _series_in(value: Any) -> _Series | None:
    """Finds the first floating-point tensor with a batch axis and at least one more.

    A mapping's order means nothing. There it is the one with the most different values, since
    calendars, masks and static features have few. Targets come last.
    """
    if isinstance(value, PackedSequence):
        return value
    if isinstance(value, Tensor):
        return value if value.is_floating_point() and value.ndim >= 2 and value.numel() else None
    if isinstance(value, tuple | list):
        return next((found for found in map(_series_in, value) if found is not None), None)
    if not isinstance(value, Mapping):
        return None
    named = {key: found for key, item in value.items() if (found := _series_in(item)) is not None}
    if len(named) <= 1:
        return next(iter(named.values()), None)

    def rank(key: object) -> tuple[bool, int]:
        each = named[key]
        sample = each[:2] if isinstance(each, Tensor) and not each.is_nested else None
        variety = 0 if sample is None else len(sample.nan_to_num().unique())
        return not _TARGET_NAME.match(str(key).lower()), variety

    return named[max(named, key=rank)]
