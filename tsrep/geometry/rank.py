"""The effective rank of a cloud: how many directions its spread is shared among."""

import math

import torch

from tsrep.geometry.cloud import Cloud
from tsrep.geometry.tensors import Points, random_subset

_LEAST_SAMPLE, _POINTS_PER_FEATURE = 4096, 16


def effective_rank(points: Points | Cloud, *, seed: int = 0) -> float:
    """Returns the effective rank of a point cloud (Roy and Vetterli 2007).

    With s the singular values of the centred points and p = s / Σs, it is exp(−Σ p ln p). It is 1
    for points on a line, and D for an even spread in D dimensions.

    Args:
        points: An (N, D) tensor or array. Repeated and non-finite rows are left out.
        seed: Chooses the sample, where there are more than 4,096 points and 16 for each feature.

    Returns:
        The rank. It is 0 if all points are the same, and NaN if there are none.

    Examples:
        >>> _ = torch.manual_seed(0)
        >>> round(effective_rank(torch.randn(2000, 3) @ torch.eye(3, 50)))
        3
    """
    cloud = Cloud.of(points)
    if len(cloud) < 2:
        return 0.0 if len(cloud) else math.nan
    size = max(_LEAST_SAMPLE, _POINTS_PER_FEATURE * cloud.width)
    sample = cloud.points[random_subset(len(cloud), size, seed, cloud.points.device)].double()
    centred = sample - sample.mean(0)
    gram = centred.T @ centred if len(centred) >= cloud.width else centred @ centred.T
    singular = torch.linalg.eigvalsh(gram).clamp(min=0).sqrt()
    return float(torch.special.entr(singular / singular.sum()).sum().exp())
