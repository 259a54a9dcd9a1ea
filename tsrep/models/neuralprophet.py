"""NeuralProphet (Triebe et al. 2021): a trend, seasons, events and regressors, with AR-Net."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn


@dataclass(frozen=True, kw_only=True)
class TermLayout:
    """Describes one component that is linear in its features, such as a trend or a season."""

    name: str
    kind: Literal["trend", "season", "event", "regressor"]
    width: int
    """The number of its features."""
    multiplicative: bool = False
    local: bool = False
    """Whether each series has weights of its own."""
    penalty: float = 0.0
    changepoints: list[float] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Describes the network's components and their sizes, which the data decides."""

    terms: Sequence[TermLayout]
    series: list[str]
    lookback: int
    horizon: int
    lagged: dict[str, int]
    """The number of lags of each lagged regressor."""
    lagged_penalties: list[float]


class NeuralProphet(nn.Module):
    """A sum of components, each with an output for the median and for each other quantile."""

    def __init__(
        self,
        layout: Layout,
        *,
        quantiles: Sequence[float] = (),
        ar_layers: Sequence[int] = (),
        lagged_layers: Sequence[int] = (),
        ar_penalty: float = 0.0,
        local_penalty: float = 0.0,
    ) -> None:
        super().__init__()
        self.lookback, self.horizon = layout.lookback, layout.horizon
        self.levels = [0.5, *sorted(set(quantiles) - {0.5})]
        self.ar_penalty, self.local_penalty = ar_penalty, local_penalty
        self.lags = list(layout.lagged.values())
        self.lagged_penalties = layout.lagged_penalties
        self.terms = nn.ModuleList(
            LinearTerm(each, len(layout.series), len(self.levels)) for each in layout.terms
        )
        self.widths = [each.width for each in layout.terms]
        outputs = self.horizon * len(self.levels)
        self.ar = LagNet([self.lookback, *ar_layers, outputs]) if self.lookback else None
        self.lagged = LagNet([sum(self.lags), *lagged_layers, outputs]) if self.lags else None
        self.components = nn.Identity()
        # A deep network's output cannot be shared out among its regressors.
        lagged = ["lagged"] if lagged_layers else [f"lagged_{name}" for name in layout.lagged]
        self.names = [each.name for each in layout.terms] + (["ar"] if self.ar else []) + lagged
        nets = {"ar.*": self.ar, "lagged.*": self.lagged}
        self.probes = (*(pattern for pattern, net in nets.items() if net), "components")

    def forward(self, design: Tensor, past: Tensor, lagged: Tensor, series: Tensor) -> Tensor:
        """Returns the forecast as (batch, horizon, level), in the order of `levels`."""
        return self.forecast(self.decompose(design, past, lagged, series))

    def decompose(self, design: Tensor, past: Tensor, lagged: Tensor, series: Tensor) -> Tensor:
        """Returns the components as (component, batch, horizon, level), in the order of `names`."""
        parts: list[Tensor] = []
        for term, features in zip(self.terms, design.split(self.widths, dim=2), strict=True):
            effect = term(features, series)
            parts.append(effect * parts[0].detach() if term.multiplicative else effect)
        known = torch.stack(parts)
        ahead = []
        if self.ar:
            ahead.append(self.ar(past - known[:, :, : self.lookback, 0].sum(0)))
        if self.lagged:
            ahead += self.lagged.by_input(lagged, self.lags)
        shaped = (each.view(1, len(each), self.horizon, -1) for each in ahead)
        components = torch.cat([known[:, :, self.lookback :], *shaped])
        self.components(components[..., 0].movedim(0, -1))
        return components

    def forecast(self, components: Tensor) -> Tensor:
        """Sums the components into a median and quantiles, which in evaluation never cross."""
        total = components.sum(0)
        if len(self.levels) == 1:
            return total
        below = sum(level < 0.5 for level in self.levels)
        median, down, up = total.split([1, below, len(self.levels) - 1 - below], dim=2)
        if not self.training:
            down = down.relu().flip(2).cummax(2).values.flip(2)
            up = up.relu().cummax(2).values
        return torch.cat([median, median.detach() - down, median.detach() + up], dim=2)

    def penalty(self, *, late: bool) -> Tensor | float:
        """Returns the sum of the penalties. Until training is `late`, only local terms have one."""
        terms = [term for term in self.terms if isinstance(term, LinearTerm)]
        total = sum(self.local_penalty * term.spread() for term in terms if self.local_penalty)
        if not late:
            return total
        total += sum(term.penalty() for term in terms if term.strength)
        if self.ar and self.ar_penalty:
            total += self.ar_penalty * self._sparsity(self.ar.first_weights)
        if self.lagged:
            blocks = self.lagged.first_weights.split(self.lags, 1)
            pairs = zip(self.lagged_penalties, blocks, strict=True)
            total += sum(strength * self._sparsity(block) for strength, block in pairs if strength)
        return total

    def _sparsity(self, weights: Tensor) -> Tensor:
        """Returns AR-Net's logarithmic penalty, which leaves few lags with any weight."""
        return 1e-4 * (3 * math.e * weights.abs()).log1p().sum() / self.horizon


class LinearTerm(nn.Module):
    """A component that is linear in its features.

    A local term adds each series' own weights to the shared ones.
    """

    def __init__(self, settings: TermLayout, series: int, levels: int) -> None:
        super().__init__()
        self.kind, self.strength = settings.kind, settings.penalty
        self.multiplicative = settings.multiplicative
        self.segments = len(settings.changepoints) + 1
        self.weight = nn.Parameter(torch.zeros(settings.width, levels))
        self.shared = 1 if self.kind == "trend" else 0  # all series share the trend's offset
        own = torch.zeros(series, settings.width - self.shared, levels)
        self.own = nn.Parameter(own) if settings.local and own.numel() else None

    def weights(self, series: Tensor | slice = slice(None)) -> Tensor:
        """Returns the (feature, level) weights, with a leading series axis if the term is local."""
        if self.own is None:
            return self.weight
        return self.weight + nn.functional.pad(self.own[series], (0, 0, self.shared, 0))

    def forward(self, features: Tensor, series: Tensor) -> Tensor:
        return features @ self.weights(series)

    def penalty(self) -> Tensor:
        """Returns the L1 penalty on the weights or, for a trend, on its changes of slope."""
        weights = self.weights()
        if self.kind == "trend":
            slopes = weights[..., 2 : 2 + self.segments, :]
            return 1e-3 * self.strength * slopes.diff(dim=-2).abs().sum((-2, -1)).mean()
        if self.kind == "season":
            return 1e-3 * self.strength * weights.abs().mean()
        return self.strength * weights.abs().sum()

    def spread(self) -> Tensor | float:
        """Returns the mean squared deviation of the series' own weights from their mean."""
        return 0.0 if self.own is None else (self.own - self.own.mean(0)).square().mean()


class LagNet(nn.Sequential):
    """An MLP over past values, whose output layer has neither a bias nor a ReLU."""

    def __init__(self, widths: Sequence[int]) -> None:
        *hidden, last = pairwise(widths)
        super().__init__(*(nn.Sequential(nn.Linear(*sizes), nn.ReLU()) for sizes in hidden))
        for layer in self:
            nn.init.kaiming_normal_(layer.get_parameter("0.weight"))
        # From zero, there are no random weights to undo where the data says little.
        self.append(nn.Linear(*last, bias=False))
        nn.init.zeros_(self[-1].get_parameter("weight"))

    @property
    def first_weights(self) -> Tensor:
        """The first layer's weights, with a column for each lag."""
        return next(self.parameters())

    def by_input(self, lags: Tensor, counts: list[int]) -> list[Tensor]:
        """Returns each regressor's share of a linear network's output, or a deep one's whole."""
        whole = self(lags)
        if len(self) > 1 or len(counts) == 1:
            return [whole]
        pairs = zip(lags.split(counts, 1), self.first_weights.split(counts, 1), strict=True)
        return [own @ weights.T for own, weights in pairs]
