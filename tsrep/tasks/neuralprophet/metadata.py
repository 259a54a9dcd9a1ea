"""What a NeuralProphet model knows of its data. All of it comes from the training rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tsrep.data.steps import SavedStep
from tsrep.models.neuralprophet import Layout, TermLayout
from tsrep.tasks.neuralprophet.calendar import Period


@dataclass(frozen=True, kw_only=True)
class Term(TermLayout):
    """One component of the forecast, and what its kind of features is made from."""

    period: float = 0.0
    order: int = 0
    condition: str | None = None
    column: str | None = None
    """The column of a regressor, or the one that marks an event."""
    names: list[str] = field(default_factory=list)
    """The events or holidays that it has a weight for, at each of the `offsets`."""
    offsets: list[int] = field(default_factory=list)
    dates: list[str] = field(default_factory=list)
    place: str | None = None
    """The country whose holidays these are."""
    years: list[int] = field(default_factory=list)
    merged: bool = False
    """Whether a holiday is followed through its changes of name. In format 1 it was not."""
    stamps: Period = "calendar"


@dataclass(frozen=True)
class Units:
    """The normalisation of one series, or of all if they are pooled."""

    target: list[float]
    """The target's shift, scale and standard deviation."""
    regressors: dict[str, list[float]]
    """Each regressor's shift and scale."""


@dataclass(frozen=True, kw_only=True)
class ProphetMetadata(Layout):
    """The network's layout, and how to make its inputs from a table."""

    terms: Sequence[Term]
    target: str
    columns: list[str]
    """The other columns that are read."""
    known_ahead: list[str]
    id_column: str | None
    pooled: bool
    units: dict[str, Units]
    step: SavedStep
    max_fill: int
    start: float
    """The first training time, in days."""
    span: float
    """The days from the first training time to the last."""

    @property
    def has_lags(self) -> bool:
        """Whether a forecast depends on past values."""
        return bool(self.lookback or self.lagged)

    def units_of(self, series: str) -> Units:
        """Returns the normalisation of the series with this name."""
        return self.units["" if self.pooled else series]
