"""Point cloud in, estimate out. Work stays on the points' device."""

from tsrep.geometry.caml import curvature, flat_curvature
from tsrep.geometry.cloud import Cloud
from tsrep.geometry.estimators import estimate_dimension
from tsrep.geometry.fits import Curvature
from tsrep.geometry.neighbors import nearest_neighbors
from tsrep.geometry.twonn import IntrinsicDimension, intrinsic_dimension

__all__ = [
    "Cloud",
    "Curvature",
    "IntrinsicDimension",
    "curvature",
    "estimate_dimension",
    "flat_curvature",
    "intrinsic_dimension",
    "nearest_neighbors",
]
