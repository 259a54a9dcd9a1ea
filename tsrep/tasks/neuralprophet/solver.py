"""Fits NeuralProphet's linear weights to convergence, on all windows at once.

The problem is nearly a weighted least-squares one. Each round works out its curvature, and L-BFGS
then takes a few steps in coordinates in which that curvature is 1. The gradients are exact, so the
curvature only has to be rough, and any loss will do.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits
from torch import Tensor

from tsrep.tasks.neuralprophet.losses import HUBER, SQUARED, Loss
from tsrep.tasks.neuralprophet.problem import Problem, Weights

_MOST_ROUNDS, _STEPS_A_ROUND = 40, 15
_TOLERANCE, _FIRST_NOISE = 1e-4, 1e-7


def solve(problem: Problem, loss: Loss) -> Weights:
    """Returns the weights that minimise the loss, the penalties and the priors."""
    # SciPy's idle threads would spin on the cores that torch needs between its steps.
    with threadpool_limits(1, user_api="blas"):
        # Least squares comes first, since it reaches even a huge effect in one step. It all but
        # ignores the priors, or what they kept it from fitting would pass for noise and support
        # them.
        weights, _ = _round(problem, SQUARED, problem.start(), _FIRST_NOISE * problem.unit**2)
        for _ in range(_MOST_ROUNDS):
            weights, gain = _round(
                problem, _huber(problem, weights) if loss is HUBER else loss, weights
            )
            if not gain > _TOLERANCE:
                break
    return weights


def _huber(problem: Problem, weights: Weights) -> Loss:
    """Returns Huber's loss with its bend just beyond the usual errors, where outliers begin."""
    bend = np.clip(4 * problem.median_miss(weights), 0.01 * problem.unit, 0.3 * problem.unit)
    return partial(HUBER, beta=float(bend))


def _round(
    problem: Problem, loss: Loss, start: Weights, noise: float | None = None
) -> tuple[Weights, float]:
    """Returns better weights, and the share by which they lower the objective."""
    stiffness, own_noise = problem.stiffness_and_noise(loss, start)
    noise = own_noise if noise is None else noise
    factors = list(map(_cholesky, problem.curvatures(start, stiffness, noise)))
    sizes = [block.numel() for block in start]
    with torch.no_grad():
        before = float(problem.objective(loss, start, noise))
    unit = max(abs(before), 1e-14) ** 0.5  # so that a step of length 1 is about the right size

    def moved(step: Tensor) -> Weights:
        blocks = zip(start, factors, (unit * step).split(sizes), strict=True)
        return Weights(
            *(block + _unwhitened(lower, part.view_as(block)) for block, lower, part in blocks)
        )

    found = minimize(
        _with_gradient(lambda step: problem.objective(loss, moved(step), noise) / unit**2),
        np.zeros(sum(sizes)),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": _STEPS_A_ROUND, "maxcor": _STEPS_A_ROUND, "ftol": _TOLERANCE / 100},
    )
    return moved(torch.from_numpy(found.x)), before / unit**2 - found.fun


def _cholesky(curvature: Tensor) -> Tensor:
    """Returns the lower factor of (…, n, n). Features that repeat others would make it singular."""
    diagonal = curvature.diagonal(dim1=-2, dim2=-1)
    return torch.linalg.cholesky_ex(curvature + (1e-7 * diagonal + 1e-10).diag_embed()).L


def _unwhitened(lower: Tensor, steps: Tensor) -> Tensor:
    """Returns the change of (rows, n) weights for these steps. All rows may share one factor."""
    if lower.ndim == 2:
        return torch.linalg.solve_triangular(lower, steps, upper=False, left=False)
    return torch.linalg.solve_triangular(lower, steps[:, None], upper=False, left=False)[:, 0]


def _with_gradient(function: Callable[[Tensor], Tensor]) -> Callable[[Any], tuple[float, Any]]:
    def evaluate(point: Any) -> tuple[float, Any]:
        with torch.enable_grad():
            variable = torch.tensor(point, requires_grad=True)
            value = function(variable)
            return value.item(), torch.autograd.grad(value, variable)[0].numpy()

    return evaluate
