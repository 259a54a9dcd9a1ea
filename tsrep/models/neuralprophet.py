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
    above_zero: bool = False
    """Whether multiplicative terms scale the trend's height above 0. In format 1 they scaled its
    height above the normalisation's shift.
    """
    calibrated: bool = False
    """Whether its quantiles come from `Intervals`. In format 1 each had its own weights."""


class NeuralProphet(nn.Module):
    """A sum of components for the median, and intervals around it."""

    def __init__(
        self,
        layout: Layout,
        *,
        quantiles: Sequence[float] = (),
        ar_layers: Sequence[int] = (),
        lagged_layers: Sequence[int] = (),
        ar_penalty: float = 0.0,
    ) -> None:
        super().__init__()
        self.lookback, self.horizon = layout.lookback, layout.horizon
        self.levels = [0.5, *sorted(set(quantiles) - {0.5})]
        self.ar_penalty, self.above_zero = ar_penalty, layout.above_zero
        self.has_lags = bool(layout.lookback or layout.lagged)
        self.has_hidden_layers = bool(ar_layers or lagged_layers)
        heads = 1 if layout.calibrated else len(self.levels)
        self.lags = list(layout.lagged.values())
        self.lagged_penalties = layout.lagged_penalties
        self.terms = nn.ModuleList(
            LinearTerm(each, len(layout.series), heads) for each in layout.terms
        )
        self.widths = [each.width for each in layout.terms]
        outputs = self.horizon * heads
        self.ar = LagNet([self.lookback, *ar_layers, outputs]) if self.lookback else None
        self.lagged = LagNet([sum(self.lags), *lagged_layers, outputs]) if self.lags else None
        self.components = nn.Identity()
        self.intervals = (
            Intervals(layout, len(self.levels) - 1) if heads < len(self.levels) else None
        )
        # A deep network's output cannot be shared out among its regressors.
        lagged = ["lagged"] if lagged_layers else [f"lagged_{name}" for name in layout.lagged]
        self.names = [each.name for each in layout.terms] + (["ar"] if self.ar else []) + lagged
        nets = {"ar.*": self.ar, "lagged.*": self.lagged}
        self.probes = (*(pattern for pattern, net in nets.items() if net), "components")

    @property
    def linear_terms(self) -> list["LinearTerm"]:
        """The terms, under their type."""
        return [term for term in self.terms if isinstance(term, LinearTerm)]

    def forward(
        self,
        design: Tensor,
        past: Tensor,
        lagged: Tensor,
        series: Tensor,
        zero: Tensor,
        time: Tensor,
    ) -> Tensor:
        """Returns the forecast as (batch, horizon, level), in the order of `levels`."""
        forecast = self.forecast(self.decompose(design, past, lagged, series, zero))
        return (
            torch.cat([forecast, forecast + self.offsets(design, series, time)], dim=2)
            if self.intervals
            else forecast
        )

    def offsets(self, design: Tensor, series: Tensor, time: Tensor) -> Tensor:
        """Returns how far each further quantile lies from the median. They never cross."""
        assert self.intervals is not None
        offsets = self.intervals(design[:, self.lookback :], series, time).sort(dim=2).values
        is_above = torch.tensor(self.levels[1:], device=offsets.device) > 0.5
        return torch.where(is_above, offsets.clamp(min=0), offsets.clamp(max=0))

    def decompose(
        self, design: Tensor, past: Tensor, lagged: Tensor, series: Tensor, zero: Tensor
    ) -> Tensor:
        """Returns the components as (component, batch, horizon, head), in the order of `names`.

        `zero` is how far each window's normalisation has moved its target down.
        """
        lift = zero[:, None, None] if self.above_zero else 0
        parts: list[Tensor] = []
        for term, features in zip(self.terms, design.split(self.widths, dim=2), strict=True):
            effect = term(features, series)
            parts.append(effect * (parts[0] + lift) if term.multiplicative else effect)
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
        """Sums the components into the median, and into any quantiles with their own weights."""
        total = components.sum(0)
        if total.shape[2] == 1:
            return total
        below = sum(level < 0.5 for level in self.levels)
        median, down, up = total.split([1, below, len(self.levels) - 1 - below], dim=2)
        if not self.training:
            down = down.relu().flip(2).cummax(2).values.flip(2)
            up = up.relu().cummax(2).values
        return torch.cat([median, median.detach() - down, median.detach() + up], dim=2)

    def penalty(self) -> Tensor | float:
        """Returns the penalties on the first layers of the lags' networks."""
        blocks = list(self.lagged.first_weights.split(self.lags, 1)) if self.lagged else []
        pairs = list(zip(self.lagged_penalties, blocks, strict=True))
        pairs += [(self.ar_penalty, self.ar.first_weights)] if self.ar else []
        costs = (strength * sparsity(block.abs()).sum() for strength, block in pairs if strength)
        return sum(costs) / self.horizon


def sparsity(sizes: Tensor) -> Tensor:
    """Returns AR-Net's logarithmic penalty on absolute weights, which leaves few lags with any."""
    return 1e-4 * (3 * math.e * sizes).log1p()


class Intervals(nn.Module):
    """Each quantile's distance from the median: a spread times the noise's quantile, and a drift.

    Those two depend on the lead, which is the step ahead or, without lags, the time since the
    training rows, in shares of their span.
    """

    is_season: Tensor
    seasons: Tensor
    series: Tensor
    leads: Tensor
    noise: Tensor
    drift: Tensor

    def __init__(self, layout: Layout, levels: int) -> None:
        super().__init__()
        self.by_step = bool(layout.lookback or layout.lagged)
        is_season = [term.kind == "season" for term in layout.terms for _ in range(term.width)]
        leads = (
            torch.arange(1.0, layout.horizon + 1) if self.by_step else 2.0 ** torch.arange(-7, 0)
        )
        self.register_buffer("is_season", torch.tensor(is_season))
        self.register_buffer("seasons", torch.zeros(len(is_season)))
        self.register_buffer("series", torch.ones(len(layout.series)))
        self.register_buffer("leads", leads)
        self.register_buffer("noise", torch.zeros(len(leads), levels))
        self.register_buffer("drift", torch.zeros(len(leads), levels))

    def forward(self, design: Tensor, series: Tensor, time: Tensor) -> Tensor:
        noise, drift = self.noise, self.drift
        if not self.by_step:
            lead = (time - 1).clamp(min=0)[..., None]
            knots = torch.arange(len(self.leads), device=lead.device)
            place = (lead / self.leads[0]).log2().clamp(0, len(knots) - 1)
            shares = (1 - (place - knots).abs()).clamp(min=0)
            noise, drift = shares @ noise, shares @ drift * (lead / self.leads[-1]).clamp(min=1)
        return self.spread(design, series)[..., None] * noise + drift

    def spread(self, design: Tensor, series: Tensor) -> Tensor:
        """Returns the usual size of an error at each target, as (batch, horizon)."""
        return self.series[series, None] * (design @ self.seasons).exp()


class LinearTerm(nn.Module):
    """A component that is linear in its features.

    A local term adds each series' own weights to the shared ones.
    """

    def __init__(self, settings: TermLayout, series: int, levels: int) -> None:
        super().__init__()
        self.kind = settings.kind
        self.multiplicative = settings.multiplicative
        # They are solved for, and not learned by gradient steps.
        self.weight = nn.Parameter(torch.zeros(settings.width, levels), requires_grad=False)
        self.shared = 1 if self.kind == "trend" else 0  # all series share the trend's offset
        own = torch.zeros(series, settings.width - self.shared, levels)
        self.own = (
            nn.Parameter(own, requires_grad=False) if settings.local and own.numel() else None
        )

    def weights(self, series: Tensor | slice = slice(None)) -> Tensor:
        """Returns the (feature, level) weights, with a leading series axis if the term is local."""
        if self.own is None:
            return self.weight
        return self.weight + nn.functional.pad(self.own[series], (0, 0, self.shared, 0))

    def forward(self, features: Tensor, series: Tensor) -> Tensor:
        return features @ self.weights(series)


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
