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

Neighborhood: TypeAlias = Literal["knn", "svd"]


@dataclass(frozen=True, kw_only=True)
class Protocol:
    layers: Sequence[str] | None
    moments: Moments | None
    points: int
    dim: DimRule
    neighborhood: Neighborhood
    estimators: Sequence[str]
    search: SearchName
    seed: int

    def __post_init__(self) -> None:
        check_dim_rule(self.dim)
        if self.points < MIN_POINTS:
            raise UsageError(f"points must be at least {MIN_POINTS}, not {self.points}.")
        if self.neighborhood not in get_args(Neighborhood):
            raise unknown("neighborhood", self.neighborhood, get_args(Neighborhood))
        for name in self.estimators:
            check_estimator(name)
