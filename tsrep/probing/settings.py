"""The settings that a measurement's numbers depend on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from tsrep.errors import UsageError, unknown
from tsrep.geometry.caml import DimRule, check_dim_rule
from tsrep.geometry.cloud import MIN_POINTS
from tsrep.geometry.estimators import check_estimator
from tsrep.geometry.search import SearchName
from tsrep.probing.capture import Moments
from tsrep.probing.hooks import Mask
from tsrep.probing.windows import Dates, Targets
from tsrep.utils.limits import MAX_POINTS

Neighborhood: TypeAlias = Literal["knn", "svd"]


@dataclass(frozen=True, kw_only=True)
class MeasureSettings:
    """The checked settings of a measurement. `tsrep.measure` explains each of them."""

    layers: Sequence[str] | None = None
    moments: Moments | None = None
    mask: Mask | None = None
    targets: Targets | None = None
    dates: Dates | None = None
    """For a cross-validated probe, which must hold out a date in every series at once."""
    points: int
    dim: DimRule = "round"
    neighborhood: Neighborhood = "knn"
    estimators: Sequence[str] = ()
    search: SearchName = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        check_dim_rule(self.dim)
        if not MIN_POINTS <= self.points <= MAX_POINTS:
            raise UsageError(
                f"points must be from {MIN_POINTS} to {MAX_POINTS:,}, not {self.points:,}."
            )
        if self.neighborhood not in get_args(Neighborhood):
            raise unknown("neighborhood", self.neighborhood, get_args(Neighborhood))
        for name in self.estimators:
            check_estimator(name)
