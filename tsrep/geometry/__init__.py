"""Estimates a point cloud's intrinsic dimension and curvature, on the points' own device."""

from tsrep.geometry.bending import Curvature, curvature
from tsrep.geometry.cloud import Cloud
from tsrep.geometry.dimension import intrinsic_dimension
from tsrep.geometry.estimators import estimate_dimension
from tsrep.geometry.local import local_curvature, local_dimension
from tsrep.geometry.losses import curvature_loss, dimension_loss
from tsrep.geometry.neighbors import nearest_neighbors
from tsrep.geometry.rank import effective_rank
from tsrep.geometry.similarity import cka
from tsrep.geometry.twonn import IntrinsicDimension

__all__ = [
    "Cloud",
    "Curvature",
    "IntrinsicDimension",
    "cka",
    "curvature",
    "curvature_loss",
    "dimension_loss",
    "effective_rank",
    "estimate_dimension",
    "intrinsic_dimension",
    "local_curvature",
    "local_dimension",
    "nearest_neighbors",
]
