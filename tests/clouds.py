"""What the tests of geometry share."""

from importlib.util import find_spec

import numpy as np
import pytest

needs_faiss = pytest.mark.skipif(find_spec("faiss") is None, reason="needs FAISS")
both_searches = pytest.mark.parametrize(
    "search", ["torch", pytest.param("faiss", marks=needs_faiss)]
)


def brute_force(points, k, queries):
    """The plain definition, in float64."""
    points = np.asarray(points, dtype=np.float64)
    distances = np.stack([np.linalg.norm(points - points[row], axis=1) for row in queries])
    distances[np.arange(len(queries)), queries] = np.inf
    indices = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, indices, axis=1), indices
