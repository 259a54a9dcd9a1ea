"""Point clouds of known geometry."""

from importlib.util import find_spec

import numpy as np
import pytest

needs_faiss = pytest.mark.skipif(find_spec("faiss") is None, reason="needs FAISS")
both_searches = pytest.mark.parametrize(
    "search", ["torch", pytest.param("faiss", marks=needs_faiss)]
)


def rotated(points, width, seed=0):
    basis, _ = np.linalg.qr(np.random.default_rng(seed).normal(size=(width, points.shape[1])))
    return (points @ basis.T).astype(np.float32)


def cube(dim, seed=0, n=20_000, width=64):
    return rotated(np.random.default_rng(seed).random((n, dim)), width, seed)


def sphere(dim, radius=2.0, seed=0, n=20_000):
    points = np.random.default_rng(seed).normal(size=(n, dim + 1))
    return (radius * points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float32)


def cylinder(radius=2.0, seed=0, n=20_000):
    angle, height = np.random.default_rng(seed).random((2, n)) * [[2 * np.pi], [8]]
    return np.stack([radius * np.cos(angle), radius * np.sin(angle), height], 1).astype(np.float32)


def brute_force(points, k, queries):
    """The plain definition, in float64."""
    points = np.asarray(points, dtype=np.float64)
    distances = np.stack([np.linalg.norm(points - points[row], axis=1) for row in queries])
    distances[np.arange(len(queries)), queries] = np.inf
    indices = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, indices, axis=1), indices
