"""What a model of separate series, or of an order book, knows of its data."""

from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from tsrep.data.cases.scaler import SeriesScaler


@dataclass(frozen=True)
class LabelScale:
    """The mean and standard deviation of a quantity's training labels."""

    mean: float
    std: float


@dataclass
class BookLabelling:
    """How an order book's windows get their class."""

    layout: str
    horizon: int
    threshold: float | None = None
    """The largest relative move that is stationary. None where the files bring their labels."""


@dataclass
class CaseMetadata:
    """What a model knows of its training split. Each task fills in the fields that it needs."""

    scaler: Annotated[SeriesScaler, Field(alias="frame")]
    length: int | None = None
    """The length of the training series, if they all have the same."""
    channels: list[str] | None = None
    """The channels' names, if they came from a table."""
    classes: list[str] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)
    """The number of training series in each class."""
    book: BookLabelling | None = None
    label: LabelScale | None = None
    """The scale of a regression's labels. None where it predicts the last step."""
    source_channels: list[int] = field(default_factory=list)
    """The number of channels in each further set that is pretrained on."""
    batch_size: int = 0
    """The size of a map's fixed batches."""
