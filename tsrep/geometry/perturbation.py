"""The geometry paper's neighbourhoods: copies of a window whose weakest modes are shrunk."""

import torch
from torch import Tensor

_WEAK_SHARE = 1e-3


def perturbed_copies(
    window: Tensor, dim: int, count: int, generator: torch.Generator
) -> Tensor | None:
    """Returns `count` perturbed copies of a (time, channel) window, or None below `dim` modes.

    The paper shrinks only the modes with at most 0.1% of the variance. That is often one, so that
    the copies lie on a curve and a wider fit reads rounding noise. Here it is at least `dim`.
    """
    left, singular, right = torch.linalg.svd(window.double(), full_matrices=False)
    # float32's rank tolerance for every type: the data is no more precise for being upcast.
    modes = int((singular > singular[0] * max(window.shape) * 2**-23).sum())
    if modes < dim:
        return None
    weak = singular.square() <= _WEAK_SHARE * singular.square().sum()
    weak[modes - dim :] = True
    draws = torch.rand(count, len(singular), generator=generator, dtype=torch.float64, device="cpu")
    factors = torch.where(weak, draws.to(window.device), 1.0)
    return ((left * (singular * factors)[:, None]) @ right).to(window.dtype)
