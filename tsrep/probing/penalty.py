"""Geometry as a term of the training loss."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from tsrep.errors import UsageError
from tsrep.geometry.losses import curvature_loss, dimension_loss
from tsrep.geometry.tensors import full_precision
from tsrep.probing.hooks import ActivationHooks, Mask, Pass
from tsrep.probing.isolation import isolated
from tsrep.probing.outputs import Output, UnreadableOutputError
from tsrep.probing.tokens import input_shape, token_axes

_MOST_UNUSED_STEPS = 20
# Far fewer than the points of any batch that has a curvature, or no gradient would be left.
_KEPT_AXES = 32


class Penalty:
    """Weighs a layer's dimension and curvature on a batch.

    It takes a forward pass of its own, in evaluation mode and full precision, so that it acts on
    the cloud that is measured. Dropout's noise would count as dimensions.

    Args:
        model: The network.
        forward: `forward(batch)` runs it.
        mask: As in `tsrep.measure`.
        example: A training batch, on which the settings are checked.
        layer: A module's name. By default it is the last of the widest layers that are measured.
        dimension: The weight of the dimension's logarithm.
        curvature: The weight of 4m / (10 + |m|), where m is the square of curvature × radius.
    """

    def __init__(
        self,
        model: nn.Module,
        forward: Callable[[Any], object],
        mask: Mask,
        example: Any,
        *,
        layer: str | None,
        dimension: float,
        curvature: float,
    ) -> None:
        self._weights = {"id": dimension, "curvature": curvature}
        self._unused = {name: 0 for name, weight in self._weights.items() if weight}
        """The steps so far of each term that has not yet had a value."""
        self._hooks = ActivationHooks(model, [layer] if layer else None, forward, mask)
        found = self._run(example, None)
        if layer and len(found.outputs) > 1:
            raise UsageError(f"penalty.layer must name one of {', '.join(found.outputs)}.")
        self.layer = max(reversed(found.outputs), key=lambda name: _width(found.outputs[name]))
        """The name of the layer that is penalised."""
        for name, term in self._terms(found, example).items():
            if term.isnan():
                raise self._too_few(name)
            if not term.requires_grad:
                raise UsageError(f"No weight that is trained changes {self.layer}.")

    def __call__(self, batch: Any) -> Tensor:
        """Returns the weighted sum. A term is 0 on a batch that has too few points for it."""
        terms = self._terms(self._run(batch, [self.layer]), batch)
        # One device's share of a batch may be too small, though the whole example was not.
        self._unused = {x: steps + 1 for x, steps in self._unused.items() if terms[x].isnan()}
        for name, steps in self._unused.items():
            if steps == _MOST_UNUSED_STEPS:
                raise self._too_few(name)
        return torch.stack([self._weights[x] * terms[x].nan_to_num() for x in terms]).sum()

    def _run(self, batch: Any, only: list[str] | None) -> Pass:
        model = self._hooks.model
        # cuDNN gives a recurrent layer no gradient in evaluation mode.
        uses_cudnn = torch.backends.cudnn.enabled
        torch.backends.cudnn.enabled = uses_cudnn and not _is_recurrent(model)
        try:
            with isolated(model, seed=0), torch.enable_grad():
                return self._hooks.run(batch, only)
        finally:
            torch.backends.cudnn.enabled = uses_cudnn

    def _terms(self, found: Pass, batch: Any) -> dict[str, Tensor]:
        try:
            cloud = _cloud(found.outputs[self.layer], found.inputs, getattr(batch, "start", None))
        except UnreadableOutputError as error:
            raise UsageError(f"Cannot penalise {self.layer}: {error}.") from error
        terms = {}
        if self._weights["id"]:
            terms["id"] = dimension_loss(*cloud).log()
        if self._weights["curvature"]:
            terms["curvature"] = _curvature_term(*cloud, raises=self._weights["curvature"] < 0)
        return terms

    def _too_few(self, name: str) -> UsageError:
        return UsageError(
            f"For penalty.{name}, a batch has too few points in {self.layer} that are apart in "
            "time. Raise data.batch_size, or shorten the windows."
        )


def _curvature_term(points: Tensor, times: Tensor, apart: int, *, raises: bool) -> Tensor:
    """Returns `curvature_loss` with its value and its gradient bounded.

    The cheapest way to raise the value is to stretch the cloud along one axis, which has no end.
    And the gradient of a few badly placed patches would swamp the optimiser's estimates.
    """
    free = points.detach().requires_grad_()
    square = curvature_loss(free, times, apart)
    if square.isnan():
        return square
    term = 4 * square / (10 + square.abs())
    [gradient] = torch.autograd.grad(term, free)
    if raises:
        gradient = _without_stretch(gradient, points.detach())
    radius = points.detach().var(0).sum().sqrt()
    clipped = gradient / (gradient.norm() * radius).clamp(min=1)
    return term.detach() + ((points - points.detach()) * clipped).sum()


def _without_stretch(gradient: Tensor, points: Tensor) -> Tensor:
    """Removes the part of a gradient that is linear in the points' leading principal coordinates.

    What is left bends the cloud, and to first order keeps its spread along those axes.
    """
    with full_precision():
        centred = (points - points.mean(0)).double()
        axes = torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -_KEPT_AXES:]
        basis = torch.linalg.qr(centred @ axes).Q
        return gradient - (basis @ (basis.T @ gradient.double())).to(gradient.dtype)


def _cloud(
    output: Output | str, inputs: Output | str, starts: Tensor | None
) -> tuple[Tensor, Tensor, int]:
    """Returns the points, the time of each one's window, and how far apart windows must lie.

    Without `starts` the windows are separate series.
    """
    if isinstance(output, str):
        raise UnreadableOutputError(output)
    axes, points = token_axes(output, inputs), output.values.flatten(0, -2)
    times, apart = torch.arange(axes.windows, device=points.device), 1
    if starts is not None and isinstance(inputs, Output):
        # A layer's tokens may reach past the input, as a decoder's do.
        times, apart = starts, input_shape(inputs)[1] + axes.tokens
    times = times.repeat_interleave(len(points) // axes.windows)
    return output.without_padding(points), output.without_padding(times), apart


def _width(output: Output | str) -> int:
    return 0 if isinstance(output, str) else output.values.shape[-1]


def _is_recurrent(model: nn.Module) -> bool:
    return any(isinstance(module, nn.RNNBase) for module in model.modules())
