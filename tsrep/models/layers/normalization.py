"""Normalisations for sequences with the features on the last axis."""

from torch import Tensor, nn


class FeatureBatchNorm(nn.BatchNorm1d):
    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.flatten(0, -2)).view(input.shape)


def instance_normalize(past: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each window's channels standardised over time, and the mean and scale that undo it."""
    mean = past.mean(1, keepdim=True)
    scale = (past.var(1, correction=0, keepdim=True) + 1e-5).sqrt()
    return (past - mean) / scale, mean, scale
