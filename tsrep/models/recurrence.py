"""SMart's second objective (He and Lee 2026): recover recurrence plots from each layer."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from tsrep.models.layers.spectra import at_least_float32

MAX_PHASE_POINTS = 128


class Plot(NamedTuple):
    """A batch of recurrence plots: the distances between each series' phase points."""

    distances: Tensor
    """(batch, point, point)"""
    scored: Tensor
    """True for the entries that involve a hidden value, and neither padding nor a missing one."""
    points: Tensor | None
    """(batch, point): which phase points these are, if they are a sample."""


def recurrence_plot(
    values: Tensor,
    known: Tensor,
    hidden: Tensor,
    order: int,
    *,
    scaled: bool = True,
    generator: torch.Generator | None = None,
) -> Plot:
    """Computes the distances between runs of `order` steps, from (batch, step, channel) tensors."""
    phase = at_least_float32(values).unfold(1, order, 1).flatten(2)
    whole = known.all(2).unfold(1, order, 1).all(2)
    touched = hidden.any(2).unfold(1, order, 1).any(2)
    points = None
    if phase.shape[1] > MAX_PHASE_POINTS:
        ranks = torch.rand(whole.shape, generator=generator).to(whole.device) + whole
        points = ranks.topk(MAX_PHASE_POINTS).indices.sort().values
        phase = _at(phase, points)
        whole, touched = whole.gather(1, points), touched.gather(1, points)
    distances = torch.cdist(phase, phase, compute_mode="donot_use_mm_for_euclid_dist")
    scored = (whole[:, :, None] & whole[:, None]) & (touched[:, :, None] | touched[:, None])
    scored.diagonal(dim1=1, dim2=2).fill_(False)
    return Plot(distances / math.sqrt(phase.shape[2]) if scaled else distances, scored, points)


def pairs_of(mode: str, layers: int) -> list[tuple[int, int]]:
    """Lists the (layer, order) of each plot that a mode recovers. Both count from 1."""
    every = [(layer, order) for layer in range(1, layers + 1) for order in range(1, layer + 1)]
    return {
        "RATE": [(layer, order) for layer, order in every if layer == layers],
        "RS": [(layer, order) for layer, order in every if layer == order],
        "RPW": every,
    }[mode]


class RecurrenceHead(nn.Module):
    """Predicts a recurrence plot from a layer's output.

    It is bilinear, since a sum of one term for each point cannot be a distance.
    """

    def __init__(self, d_model: int, order: int) -> None:
        super().__init__()
        self.convolution = nn.Conv1d(d_model, d_model, order)
        self.left = nn.Linear(d_model, d_model, bias=False)
        self.right = nn.Linear(d_model, d_model, bias=False)
        self.bias = nn.Parameter(torch.zeros(()))

    def forward(self, output: Tensor, points: Tensor | None) -> Tensor:
        states = self.convolution(output.mT).mT
        states = states if points is None else _at(states, points)
        return self.left(states) / math.sqrt(states.shape[2]) @ self.right(states).mT + self.bias


class RecurrenceLoss(nn.Module):
    """The mean squared error of the recovered plots, averaged over the mode's plots.

    The `literal` loss sums over the plots instead, and uses unscaled distances.
    """

    def __init__(self, d_model: int, layers: int, mode: str, *, literal: bool = False) -> None:
        super().__init__()
        self.pairs, self.literal = pairs_of(mode, layers), literal
        self.heads = nn.ModuleList(RecurrenceHead(d_model, order + 1) for order in range(layers))

    def recover(
        self,
        outputs: Sequence[Tensor],
        values: Tensor,
        known: Tensor,
        hidden: Tensor,
        generator: torch.Generator | None = None,
    ) -> dict[tuple[int, int], tuple[Plot, Tensor]]:
        """Returns the true and recovered plot of each pair for which the series are long enough."""
        plots = {
            order: recurrence_plot(
                values, known, hidden, order, scaled=not self.literal, generator=generator
            )
            for order in range(1, min(len(self.heads), values.shape[1]) + 1)
        }
        return {
            (layer, order): (plot, self.heads[order - 1](outputs[layer - 1], plot.points))
            for layer, order in self.pairs
            if (plot := plots.get(order))
        }

    def forward(self, recovered: dict[tuple[int, int], tuple[Plot, Tensor]]) -> Tensor:
        total = self.heads[0].get_parameter("bias").new_zeros(())
        for plot, guess in recovered.values():
            errors = (guess - plot.distances) * plot.scored
            total = total + errors.square().sum() / plot.scored.sum().clamp(min=1)
        return total if self.literal else total / len(self.pairs)


def _at(rows: Tensor, points: Tensor) -> Tensor:
    return rows.take_along_dim(points[..., None], dim=1)
