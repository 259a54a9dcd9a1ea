"""Ridge regression in closed form, with its strength chosen on blocks that are left out in turn."""

import torch
from torch import Tensor

STRENGTHS = tuple(10.0**power for power in range(-4, 5))
"""For features whose mean squared length is 1."""

# A constant feature of this squared size is as good as an intercept without a penalty.
_INTERCEPT = 1e6
_CHOOSING_OUTPUTS = 32


def ridge_predictions(
    kernel: Tensor, targets: Tensor, fit: Tensor, held: Tensor, blocks: Tensor
) -> Tensor:
    """Fits on the rows `fit`, and returns the predictions for the rows `held`.

    Args:
        kernel: (N, N) inner products of the features, in float64.
        targets: (N, outputs), in float64. Only the rows `fit` are read.
        fit: The rows to fit on.
        held: The rows to predict.
        blocks: (N,). The strength is the one that best predicts each block from the other blocks.
    """
    values, vectors = torch.linalg.eigh(kernel[fit][:, fit] + _INTERCEPT)
    inverses = 1 / (values.clamp(min=0) + values.new_tensor(STRENGTHS)[:, None])
    turned = vectors.T @ targets[fit]
    best = _left_out_errors(vectors, inverses, _few_outputs(turned), blocks[fit]).argmin()
    return ((kernel[held][:, fit] + _INTERCEPT) @ vectors * inverses[best]) @ turned


def _left_out_errors(vectors: Tensor, inverses: Tensor, turned: Tensor, blocks: Tensor) -> Tensor:
    """Returns each strength's squared error over the blocks, without fitting again for each.

    With G = (K + αI)⁻¹, the residuals of a block B that is left out are (G_BB)⁻¹ (Gy)_B.
    """
    errors = inverses.new_zeros(len(inverses))
    for block in blocks.unique():
        own = vectors[blocks == block]
        scaled = own * inverses[:, None]  # (strengths, block's rows, N)
        residuals = torch.linalg.solve_ex(scaled @ own.T, scaled @ turned).result
        errors += residuals.square().sum((1, 2))
    return errors.nan_to_num(torch.inf)


def _few_outputs(targets: Tensor) -> Tensor:
    """Mixes many outputs into a few at random, which nearly keeps their squared errors' sum."""
    if targets.shape[1] <= _CHOOSING_OUTPUTS:
        return targets
    generator = torch.Generator().manual_seed(0)
    mixing = torch.randn(targets.shape[1], _CHOOSING_OUTPUTS, generator=generator, device="cpu")
    return targets @ mixing.to(targets)
