"""Parametric t-SNE (van der Maaten 2009): the network that places points, and its loss."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from tsrep.models.layers.linear import Linear
from tsrep.models.layers.spectra import at_least_float32

MAX_INPUTS = 256
_TOLERANCE, _MAX_ITERATIONS, _FLOOR = 1e-5, 50, 1e-12


class Mapper(nn.Module):
    """Maps features to t-SNE coordinates, through sigmoid layers and a linear last one.

    `widths` runs from the number of features to the number of coordinates.

    Features beyond MAX_INPUTS, as TST has, are first reduced to their principal components.
    """

    centre: Tensor
    radius: Tensor
    basis: Tensor | None

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.layers = nn.ModuleList()
        self.inputs = min(widths[0], MAX_INPUTS)
        for sizes in pairwise([self.inputs, *widths[1:]]):
            layer = Linear(*sizes)
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)
            self.layers.append(layer)
        self.register_buffer("centre", torch.zeros(widths[0]))
        self.register_buffer("radius", torch.ones(()))
        is_wide = widths[0] > MAX_INPUTS
        self.register_buffer("basis", torch.zeros(widths[0], MAX_INPUTS) if is_wide else None)

    def fit_scale(self, features: Tensor) -> None:
        """Fits the features' centre, their scale and, if they are wide, their principal axes.

        One scale for all features keeps their neighbours, and keeps the sigmoids out of saturation.
        """
        self.centre.copy_(features.mean(0))
        if self.basis is not None:
            centred = at_least_float32(features - self.centre)
            with torch.autocast(features.device.type, enabled=False):  # QR refuses half precision
                axes = torch.svd_lowrank(centred, min(MAX_INPUTS, len(features)))[2]
            self.basis[:, : axes.shape[1]] = axes
        self.radius.mul_(float(self.scaled(features).square().mean().sqrt()) or 1)

    def scaled(self, features: Tensor) -> Tensor:
        """Returns the first layer's input: the features centred, reduced if wide, and scaled."""
        centred = features - self.centre
        return (centred if self.basis is None else centred @ self.basis) / self.radius

    def forward(self, features: Tensor, depth: int | None = None) -> Tensor:
        x = self.scaled(features)
        for layer in self.layers[:depth]:
            x = layer(x) if layer is self.layers[-1] else layer(x).sigmoid()
        return x


@torch.no_grad()
def joint_probabilities(points: Tensor, perplexity: float) -> Tensor:
    """Computes t-SNE's P, (point, point), by bisecting each row's precision to this perplexity."""
    count, centred = len(points), points.double() - points.double().mean(0)
    squares = torch.cdist(centred, centred).square_().fill_diagonal_(math.inf)
    squares = squares.sub_(squares.amin(1, keepdim=True)).fill_diagonal_(0)
    # In units of each row's mean, so that the search is as long at any scale.
    squares /= squares.mean(1, keepdim=True).clamp(min=torch.finfo(squares.dtype).tiny)

    conditional, rows = torch.empty_like(squares), torch.arange(count, device=points.device)
    beta = squares.new_ones(count)
    low, high = torch.zeros_like(beta), torch.full_like(beta, math.inf)
    for _ in range(_MAX_ITERATIONS):
        exponents = squares[rows].mul_(beta[:, None])
        weights = exponents.neg().exp_().scatter_(1, rows[:, None], 0)
        total = weights.sum(1)
        excess = total.log() + exponents.mul_(weights).sum(1) / total - math.log(perplexity)
        conditional[rows] = weights.div_(total[:, None])
        low, high = beta.where(excess > 0, low), high.where(excess > 0, beta)
        beta = (2 * beta).where(high.isinf(), (low + high) / 2)
        searching = excess.abs() > _TOLERANCE
        if not searching.any():
            break
        rows, beta, low, high = (each[searching] for each in (rows, beta, low, high))
    joint = (conditional + conditional.T).div_(2 * count).clamp_(min=_FLOOR)
    return joint.fill_diagonal_(0).float()


def tsne_loss(joint: Tensor, placed: Tensor) -> Tensor:
    """Returns KL(P‖Q) for points that are placed on a map.

    Q is Student's t with one degree of freedom fewer than the map has axes.
    """
    freedom, points = max(1, placed.shape[1] - 1), placed.detach()
    # The gradient is in closed form: autograd's many passes over the pairs take five times as long.
    with torch.no_grad(), torch.autocast(placed.device.type, enabled=False):
        kernel = torch.ones_like(joint)
        for axis in points.T:
            differences = axis[:, None] - axis
            kernel.addcmul_(differences, differences, value=1 / freedom)
        kernel.reciprocal_().fill_diagonal_(0)
        q = kernel ** ((freedom + 1) / 2)
        q /= q.sum()
        loss = torch.div(joint, q, out=differences).fill_diagonal_(1).log_().mul_(joint).sum()
        pulls, centred = q.neg_().add_(joint).mul_(kernel), points - points.mean(0)
        gradient = (2 + 2 / freedom) * (pulls.sum(1, keepdim=True) * centred - pulls @ centred)
    return loss + ((placed - points) * gradient).sum()
