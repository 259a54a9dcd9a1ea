"""Point clouds and series whose geometry is known."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

Array: TypeAlias = NDArray[np.floating[Any]]

FLAT_KINDS = ("Gaussian", "heavy-tailed", "clustered", "autocorrelated")


def rotated(points: Array, width: int, seed: int = 0) -> Array:
    """The points in a random subspace of `width` dimensions."""
    basis, _ = np.linalg.qr(np.random.default_rng(seed).normal(size=(width, points.shape[1])))
    return (points @ basis.T).astype(np.float32)


def noisy(points: Array, noise: float, seed: int = 0, width: int = 48) -> Array:
    """The rotated points, with Gaussian noise of this deviation in each coordinate."""
    blur = np.random.default_rng([seed, 1]).normal(size=(len(points), width))
    return (rotated(points, width, seed) + noise * blur).astype(np.float32)


def cube(dim: int, seed: int = 0, n: int = 20_000, width: int = 64) -> Array:
    return rotated(np.random.default_rng(seed).random((n, dim)), width, seed)


def sphere(dim: int, radius: float = 2.0, seed: int = 0, n: int = 20_000) -> Array:
    points = np.random.default_rng(seed).normal(size=(n, dim + 1))
    return (radius * points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float32)


def cylinder(radius: float = 2.0, seed: int = 0, n: int = 20_000) -> Array:
    angle, height = np.random.default_rng(seed).random((2, n)) * [[2 * np.pi], [8]]
    return np.stack([radius * np.cos(angle), radius * np.sin(angle), height], 1).astype(np.float32)


def with_near_copies(dim: int, seed: int = 0, n: int = 20_000) -> Array:
    """A Gaussian cloud in which a tenth of the rows are repeated to within 10⁻⁴."""
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(n, dim))
    copies = points[: n // 10] + 1e-4 * rng.normal(size=(n // 10, dim))
    return rng.permutation(np.vstack([points, copies])).astype(np.float32)


def smooth_series(channels: int, seed: int = 0, steps: int = 20_000, width: int = 15) -> Array:
    """Noise, smoothed by a Gaussian of `width` steps."""
    noise = np.random.default_rng(seed).normal(size=(steps, channels))
    series = gaussian_filter1d(noise, width, axis=0, mode="wrap")
    return (series / series.std()).astype(np.float32)


def autoregressive(channels: int, phi: float, seed: int = 0, steps: int = 20_000) -> Array:
    """AR(1) with unit variance. With a `phi` of 0 it is white noise."""
    noise = np.random.default_rng(seed).normal(size=(steps + 1000, channels))
    return lfilter([np.sqrt(1 - phi**2)], [1, -phi], noise, axis=0)[1000:].astype(np.float32)


def flat_cloud(kind: str, seed: int = 0, n: int = 20_000, width: int = 48) -> Array:
    """A thick cloud with no bend, in time order. Its k-th axis has the spread 1/k."""
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(n, width))
    if kind == "heavy-tailed":  # Student's t with 4 degrees of freedom
        points /= np.sqrt(rng.chisquare(4, size=(n, 1)) / 4)
    elif kind == "autocorrelated":
        points = autoregressive(width, (0.9, 0.95, 0.99)[seed % 3], seed, n).astype(np.float64)
    points /= np.arange(1, width + 1)
    if kind == "clustered":
        centres = 2 * rng.normal(size=(3 + seed % 10, width))
        points += centres[rng.integers(len(centres), size=n)]
    return rotated(points, width, seed)
