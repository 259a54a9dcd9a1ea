"""Series of any lengths with their labels, as a file or the user's arrays hold them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tsrep.data import notes
from tsrep.data.lines import MISSING
from tsrep.errors import UsageError

Steps: TypeAlias = NDArray[np.float64]
"""(steps, channels), NaN where a value is missing."""
Kind: TypeAlias = Literal["classes", "values", "integers"]
"""What the labels are. Whole numbers may be classes or values, unless the file says which."""

_WHOLE_FLOAT = re.compile(r"[+-]?\d+\.\d*(e[+-]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Cases:
    """Separate series of any lengths, with their labels as text if they have any."""

    series: Sequence[Steps]
    labels: Sequence[str] | None = None
    kind: Kind | None = None
    notes: Sequence[str] = ()
    ids: Sequence[str] | None = None
    """Each series' name, if its table has IDs."""
    names: Sequence[str] | None = None
    """The channels' names, if its table has them."""

    def __len__(self) -> int:
        return len(self.series)

    @property
    def channels(self) -> int:
        """The number of channels, which is the same for every series."""
        return self.series[0].shape[1]

    @property
    def has_classes(self) -> bool:
        """Whether the labels are classes. Whole numbers count as such if they mostly repeat."""
        repeat = 2 * len(set(self.labels or ())) <= len(self)
        return self.kind == "classes" or (self.kind == "integers" and repeat)

    def take(self, indices: Iterable[int]) -> Self:
        """Returns the series at these indices, with their labels."""
        indices = list(indices)
        labels = [self.labels[index] for index in indices] if self.labels else None
        ids = [self.ids[index] for index in indices] if self.ids else None
        return replace(self, series=[self.series[i] for i in indices], labels=labels, ids=ids)

    def with_channels(self, names: Sequence[str] | None) -> Self:
        """Returns the series with the channels of these names, where both have names."""
        if not names or not self.names or list(names) == list(self.names):
            return self
        if absent := [name for name in names if name not in self.names]:
            raise UsageError(f"These series lack the training series' {notes.names(absent)}.")
        order = [self.names.index(name) for name in names]
        return replace(self, series=[each[:, order] for each in self.series], names=names)

    @classmethod
    def from_arrays(cls, x: Iterable[ArrayLike], y: ArrayLike | None = None) -> Self:
        """Builds cases from arrays, and checks them.

        For each series `x` has an array of (steps, channels) or (steps,), and `y` a label. NaN is a
        missing value, or padding at a series' end.
        """
        series: list[Steps] = []
        for number, each in enumerate(_rows(x)):
            try:
                steps = np.asarray(each, dtype=np.float64)
                if steps.ndim not in (1, 2):
                    raise ValueError(f"its shape is {steps.shape}, not (steps, channels)")
                steps = without_padding(steps if steps.ndim == 2 else steps[:, None])
                series.append(checked(steps, series[0].shape[1] if series else None))
            except (TypeError, ValueError) as error:
                raise UsageError(f"x[{number}]: {error}.") from error
        if not series:
            raise UsageError("x holds no series.")
        if y is None:
            return cls(series)
        if (labels := np.asarray(y)).shape not in ((len(series),), (len(series), 1)):
            raise UsageError(f"y has shape {labels.shape}, but x has {len(series):,} series.")
        texts = []
        for number, label in enumerate(labels.ravel().tolist()):
            try:
                texts.append(as_label(label.decode() if isinstance(label, bytes) else str(label)))
            except ValueError as error:
                raise UsageError(f"y[{number}]: {error}.") from error
        if (stray := stray_label(texts)) is not None:
            raise UsageError(f"y[{stray}] is {texts[stray]!r}, but most labels are numbers.")
        return cls(series, texts, kind_of(texts))


def checked(steps: Steps, channels: int | None) -> Steps:
    """Returns the series, or raises a `ValueError` for wrong channels or unusable values."""
    if channels not in (None, steps.shape[1]):
        raise ValueError(f"expected {channels} channels, but found {steps.shape[1]}")
    if np.isnan(steps).all():
        raise ValueError("the series has no values")
    if np.isinf(steps).any():
        raise ValueError("a value is infinite")
    return steps


def without_padding(steps: Steps) -> Steps:
    """Returns the series without the steps at its end that are all NaN."""
    filled = np.flatnonzero(~np.isnan(steps).all(1))
    return steps[: filled[-1] + 1 if len(filled) else 0]


def as_label(text: str) -> str:
    """Returns a label's standard spelling, and refuses a missing label.

    1.0 and 1.0e+00 are class 1, as a spreadsheet or NumPy may have saved it.
    """
    if text.lower() in ("", "?", "nan"):
        raise ValueError("the label is missing")
    is_whole = _WHOLE_FLOAT.fullmatch(text) and float(text).is_integer()
    return str(int(float(text))) if is_whole else text


def kind_of(labels: Sequence[str]) -> Kind:
    """Returns whether the labels are text ("classes"), whole numbers or other numbers."""
    try:
        numbers = np.array(labels, dtype=np.float64)
    except ValueError:
        return "classes"
    return "integers" if (numbers == numbers.round()).all() else "values"


def stray_label(labels: Sequence[str]) -> int | None:
    """Returns the index of a text label that would make classes of numeric labels, or None."""
    texts = {label for label in set(labels) if kind_of([label]) == "classes"}
    numbers = [label for label in labels if label not in texts]
    if not texts or 2 * len(numbers) < len(labels):
        return None
    strays = texts if kind_of(numbers) == "values" else {t for t in texts if t.lower() in MISSING}
    return next((place for place, label in enumerate(labels) if label in strays), None)


def in_order(labels: Sequence[str]) -> list[str]:
    """Returns the distinct labels in order, and numbers by value, so that 10 follows 9."""
    distinct = sorted(set(labels))
    return distinct if kind_of(distinct) == "classes" else sorted(distinct, key=float)


def _rows(x: Any) -> Iterable[Any]:
    return x.to_numpy() if hasattr(x, "columns") else x  # a DataFrame would give its column names
