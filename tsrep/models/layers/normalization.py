"""Normalisations for sequences with the features on the last axis."""

from torch import Tensor, nn


class FeatureBatchNorm(nn.BatchNorm1d):
    def forward(self, input: Tensor, real: Tensor | None = None) -> Tensor:
        """Steps that are not `real` count in no statistic, and come out as 0."""
        rows = input.flatten(0, -2)
        if real is None:
            return super().forward(rows).view(input.shape)
        places = real.flatten().nonzero()[:, 0]
        normalized = super().forward(rows.index_select(0, places))
        return normalized.new_zeros(rows.shape).index_copy_(0, places, normalized).view(input.shape)


def instance_normalize(past: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each window's channels standardised over time, and the mean and scale that undo it."""
    mean = past.mean(1, keepdim=True)
    scale = (past.var(1, correction=0, keepdim=True) + 1e-5).sqrt()
    return (past - mean) / scale, mean, scale
