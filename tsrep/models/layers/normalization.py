"""Normalisations for sequences with the features on the last axis."""

from torch import Tensor, nn


class FeatureBatchNorm(nn.BatchNorm1d):
    """Batch normalisation of the last axis, with statistics over all other axes."""

    def forward(self, input: Tensor, real: Tensor | None = None) -> Tensor:
        """Normalises the `real` steps. The others count in no statistic, and come out as 0."""
        rows = input.flatten(0, -2)
        if real is None:
            return super().forward(rows).view(input.shape)
        places = real.flatten().nonzero()[:, 0]
        normalized = super().forward(rows.index_select(0, places))
        return normalized.new_zeros(rows.shape).index_copy_(0, places, normalized).view(input.shape)


def instance_normalize(past: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Standardises each window's channels over time, and also returns their mean and scale."""
    mean = past.mean(1, keepdim=True)
    centred = past - mean
    scale = (centred.square().mean(1, keepdim=True) + 1e-5).sqrt()
    return centred / scale, mean, scale
