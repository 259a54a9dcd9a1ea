"""The curvature that tells bending from thickness."""

import math

import numpy as np
import pytest

from experiments.clouds import (
    FLAT_KINDS,
    autoregressive,
    cube,
    cylinder,
    flat_cloud,
    noisy,
    rotated,
    sphere,
)
from tsrep.geometry import Cloud, curvature, intrinsic_dimension
from tsrep.geometry.crossfit import cross_fitted
from tsrep.geometry.moments import Moments


def bend_of(points, times=None):
    cloud = Cloud.of(points)
    return cross_fitted(cloud, None if times is None else Moments(cloud, times, 0), 0)


@pytest.mark.parametrize(("dim", "noise"), [(2, 0.01), (5, 0.03), (8, 0), (12, 0.03)])
def test_a_noisy_sphere_reads_one_over_its_radius_and_finds_its_dimension(dim, noise):
    bend = bend_of(noisy(sphere(dim, radius=4), 4 * noise))
    assert (bend.value, bend.dim) == (pytest.approx(1 / 4, rel=0.1), dim)


def test_a_cylinder_reads_the_root_mean_square_of_its_two_curvatures():
    assert bend_of(noisy(cylinder(2), 0.02)).value == pytest.approx(0.5 / math.sqrt(2), rel=0.1)


def test_the_public_function_gives_it_as_norm():
    points = noisy(sphere(2, radius=1, n=4000), 0.01)
    result = curvature(points)
    assert (result.norm, result.norm_stderr, result.norm_dim) == bend_of(points)[:3]
    assert result.norm == pytest.approx(1, rel=0.1)


@pytest.mark.parametrize("points", [noisy(cube(5, width=5), 0.03), flat_cloud("Gaussian")])
def test_thickness_is_no_bend(points):
    assert bend_of(points).value * Cloud.of(points).radius < 0.3


@pytest.mark.parametrize("kind", FLAT_KINDS)
def test_flat_clouds_read_zero_within_their_error(kind):
    sizes = (2000, 3000, 5000, 8000, 12_000)
    bends = [bend_of(flat_cloud(kind, seed, n), np.arange(n)) for seed, n in enumerate(sizes)]
    assert sum(bend.value <= 2 * bend.stderr for bend in bends) >= 4


def test_a_series_that_never_forgets_has_an_error_to_match():
    series = (autoregressive(7, 0.99, seed, 2000) for seed in range(20))
    bends = [bend_of(each, np.arange(2000)) for each in series]
    assert not any(bend.value > 3 * bend.stderr for bend in bends)


def test_the_error_covers_the_truth_and_the_spread_over_samples():
    bends = [bend_of(noisy(sphere(3, 1, seed, n=2000), 0.05, seed)) for seed in range(10)]
    values, errors = np.array([bend[:2] for bend in bends]).T
    assert (abs(values - 1) < 2 * errors).all()
    assert values.std(ddof=1) < errors.mean() < 0.05


def test_turning_shifting_and_unused_features_change_nothing():
    points = noisy(sphere(3, n=4000), 0.02, width=8)
    own = bend_of(points, np.arange(4000))
    for changed in (rotated(points, 200) + 5, np.pad(points, ((0, 0), (0, 90)))):
        assert bend_of(changed, np.arange(4000)).value == pytest.approx(own.value, rel=1e-3)


def test_too_few_moments_give_a_reason():
    result = curvature(sphere(2, n=2000), times=np.arange(2000) // 10)
    assert math.isnan(result.norm)
    assert result.reason == "norm: fewer than 300 distinct moments"
    assert result.mapc == pytest.approx(0.5, rel=0.05)


@pytest.mark.parametrize("seed", range(24))
def test_a_ragged_cloud_gives_a_number_or_a_reason(seed):
    """Rounded inputs, outliers and dead units, as the layers of a classifier have them."""
    rng = np.random.default_rng(seed)
    n, dim, width = rng.choice([320, 600, 1500]), rng.integers(1, 9), rng.choice([2, 5, 50, 130])
    inputs = np.round(rng.standard_t(rng.choice([1, 3, 30]), (n, dim)), rng.integers(0, 3))
    points = np.maximum(inputs @ rng.normal(size=(dim, width)) - rng.uniform(0, 9, width), 0)
    times = np.arange(n) if seed % 2 else None
    for estimate in (bend_of(points, times), intrinsic_dimension(points, times)):
        assert np.isfinite([estimate.value, estimate.stderr]).all() == (estimate.reason is None)
