"""ID and the curvature fit, against their usual implementations."""

from collections.abc import Iterator

import torch
from skdim.id import TwoNN
from torch import Tensor

from experiments.benchmarks.timing import DEVICE, timed
from experiments.benchmarks.trained import latents
from tsrep.geometry import Cloud, nearest_neighbors, neighbors
from tsrep.geometry.fits import Fits
from tsrep.geometry.tensors import random_subset
from tsrep.geometry.twonn import twonn

_LAYER = "decoder.0.season2"


def dimension() -> Iterator[str]:
    """ID of 100,000 × 512 latents, against scikit-dimension's TwoNN."""
    points = latents()[_LAYER]
    ours, estimate = timed(lambda: twonn(Cloud.of(points)))
    theirs, value = timed(lambda: TwoNN().fit(points.cpu().numpy()).dimension_, 1)
    assert abs(estimate.value - value) <= 3 * estimate.stderr, (estimate, value)
    yield f"{estimate.value:.3f} ± {estimate.stderr:.3f} against {value:.3f}"
    yield f"{ours:.2f} s against {theirs:.0f} s: {theirs / ours:.0f}× faster"


def curvature_fit() -> Iterator[str]:
    """The fit at D = 512, d = 5 and K = 64, against batched SVD, least squares and eigenvalues."""
    points = latents()[_LAYER]
    rows = random_subset(len(points), 512, 0, DEVICE)
    differences = neighbors.differences(points, rows, nearest_neighbors(points, 64, rows)[1])

    def fit() -> float:
        fits = Fits(5, 512, len(points))
        fits.add([differences], len(differences))
        return fits.result().mapc

    ours, mapc = timed(fit)
    theirs, plain = timed(lambda: _plain_mapc(differences, 5))
    torch.testing.assert_close(mapc, plain, rtol=1e-6, atol=0)
    ours, theirs = (1000 * seconds / len(rows) for seconds in (ours, theirs))
    yield f"{ours:.2f} ms against {theirs:.2f} ms a point: {theirs / ours:.1f}× faster"


def _plain_mapc(differences: Tensor, dim: int) -> float:
    left, singular, _ = torch.linalg.svd(differences, full_matrices=False)
    tangent, normal = (left * singular[:, None]).tensor_split([dim], dim=2)
    i, j = torch.triu_indices(dim, dim, device=DEVICE)
    design = torch.cat([tangent, tangent[..., i] * tangent[..., j]], dim=2)
    quadratic = torch.linalg.lstsq(design, normal).solution[:, dim:].mT
    upper = quadratic.new_zeros(*quadratic.shape[:2], dim, dim)
    upper[..., i, j] = quadratic
    return float(torch.linalg.eigvalsh(upper + upper.mT).abs().mean())
