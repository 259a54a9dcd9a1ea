import math
from itertools import combinations_with_replacement

import numpy as np
import pytest
import torch

from experiments.clouds import cube, cylinder, rotated, sphere
from tests.clouds import both_searches, brute_force
from tsrep.geometry import Cloud, IntrinsicDimension, curvature, eigen, nearest_neighbors
from tsrep.geometry.caml import flat_mapc, mapc
from tsrep.geometry.fits import Fits
from tsrep.geometry.histogram import BIN_EDGES
from tsrep.geometry.neighbors import differences

seeds = pytest.mark.parametrize("seed", range(3))


@both_searches
@seeds
@pytest.mark.parametrize("given", [True, False])
def test_known_shapes(search, seed, given):
    def measured(points, dim):
        result = mapc(points, dim if given else "round", seed=seed, search=search)
        assert (result.dim, result.neighbors, result.skipped) == (dim, 64, 0)
        return result

    assert measured(sphere(2, seed=seed), 2).mapc == pytest.approx(0.5, rel=0.03)
    assert measured(sphere(3, seed=seed), 3).mapc == pytest.approx(0.51, rel=0.03)
    assert measured(cylinder(seed=seed), 2).mapc == pytest.approx(0.25, rel=0.03)
    embedded = measured(rotated(sphere(2, seed=seed), 64, seed), 2)
    assert embedded.mapc == pytest.approx(0.5 / 62, rel=0.1)


@both_searches
@seeds
@pytest.mark.parametrize("dim", [2, 5])
def test_a_cube_is_flat(search, seed, dim):
    cloud = Cloud.of(cube(dim, seed))
    assert mapc(cloud, dim, queries=128, seed=seed, search=search).mapc * cloud.radius < 1e-4
    assert cloud.radius == pytest.approx(math.sqrt(dim / 12), rel=0.01)


@both_searches
@pytest.mark.parametrize("factor", [1e-6, 3, 1e6])
def test_curvature_has_units_of_one_over_length(search, factor):
    points = sphere(3, n=3000) * np.float32([1, 2, 3, 4])
    own, scaled = (curvature(points * np.float32(each), search=search) for each in (1, factor))
    assert scaled.mapc * factor == pytest.approx(own.mapc, rel=1e-4)
    assert scaled.norm * factor == pytest.approx(own.norm, rel=1e-3)


def plain_caml(points, dim, k):
    """One SVD, least-squares fit and eigenproblem per point."""
    pairs = list(combinations_with_replacement(range(dim), 2))
    means = []
    for row, nearest in enumerate(brute_force(points, k, np.arange(len(points)))[1]):
        left, singular, _ = np.linalg.svd(points[nearest] - points[row], full_matrices=False)
        u, f = np.split(left * singular, [dim], axis=1)
        terms = [u[:, i] * u[:, j] * (0.5 if i == j else 1) for i, j in pairs]
        solution = np.linalg.lstsq(np.column_stack([u, *terms]), f)[0]
        hessians = np.zeros((f.shape[1], dim, dim))
        for (i, j), entries in zip(pairs, solution[dim:], strict=True):
            hessians[:, i, j] = hessians[:, j, i] = entries
        means.append(np.abs(np.linalg.eigvalsh(hessians)).mean())
    return np.mean(means), np.std(means, ddof=1) / np.sqrt(len(means))


@pytest.mark.parametrize(("width", "dim", "k"), [(6, 1, 64), (6, 3, 64), (90, 4, 64), (20, 8, 66)])
def test_the_batched_fit_equals_the_plain_one(width, dim, k):
    rng = np.random.default_rng(0)
    points = np.tanh(rng.normal(size=(540, dim)) @ rng.normal(size=(dim, width)))
    points += 0.01 * rng.normal(size=points.shape)
    result = mapc(points, dim, queries=540)
    assert result.neighbors == k
    expected = plain_caml(points, dim, k)
    assert (result.mapc, result.stderr) == pytest.approx(expected, rel=1e-6)
    assert sum(result.histogram) == 540 * dim * (min(k, width) - dim)


def test_a_few_wild_fits_do_not_set_the_mean():
    cloud = Cloud.of(sphere(2, n=5000))
    rows = torch.arange(200)
    near = differences(cloud.points, rows, nearest_neighbors(cloud.points, 64, rows)[1])
    # These saddles turn by about a radian within their reach.
    rough = 1e-4 * torch.randn(2, 64, 3, dtype=torch.float64)
    rough[..., 2] = 2000 * (rough[..., 0].square() - rough[..., 1].square())

    def fitted(further):
        fits = Fits(2, 3, len(cloud))
        fits.add([near, further], 202)
        return fits.result()

    assert (fitted(rough).mapc, fitted(rough).skipped) == (pytest.approx(0.5, rel=0.03), 2)
    # A smooth patch counts, however sharp it is.
    assert fitted(near[:2] / 1000).mapc == pytest.approx(0.5 * 2200 / 202, rel=0.05)


def test_a_spheres_histogram_peaks_at_its_curvature():
    counts = curvature(sphere(2, radius=1.8), 2).histogram
    peak = np.argmax(counts)
    assert BIN_EDGES[peak] < 1 / 1.8 < BIN_EDGES[peak + 1]
    assert counts[peak] == 2 * 512


def test_the_dimension_is_rounded_or_rounded_up():
    points = np.random.default_rng(0).normal(size=(1000, 6))
    estimate = IntrinsicDimension(2.03, 0.04, 1000)
    assert mapc(points, estimate=estimate).dim == 2
    assert mapc(points, "ceil", estimate=estimate).dim == 3
    with pytest.raises(ValueError, match="'round', 'ceil' or a positive integer"):
        curvature(points, "floor")


def test_an_estimated_dimension_is_lowered_and_a_fixed_one_is_not():
    rng = np.random.default_rng(0)
    angle = rng.random(3000) * 2 * np.pi
    thin_ring = np.column_stack([np.cos(angle), np.sin(angle), 1e-4 * rng.normal(size=(3000, 4))])
    lowered = mapc(thin_ring, estimate=IntrinsicDimension(4.0, 0.1, 3000))
    assert lowered.dim == 2
    fixed = mapc(thin_ring, 3)
    assert math.isnan(fixed.mapc)
    assert fixed.reason == "512 of 512 neighbourhoods are too thin for dimension 3"


@pytest.mark.parametrize(
    ("shape", "dim", "reason"),
    [
        ((511, 5), 2, "need 512 distinct"),
        ((600, 3), 3, "no normal"),
        ((600, 30), 21, "limit of 20"),
    ],
)
def test_an_impossible_fit_gives_nan_and_a_reason(shape, dim, reason):
    result = curvature(np.random.default_rng(0).normal(size=shape), dim)
    assert math.isnan(result.mapc)
    assert reason in result.reason


def test_the_flat_reference_of_a_gaussian_is_its_own_curvature():
    rng = np.random.default_rng(0)
    gaussian = rotated(rng.normal(size=(8000, 6)) * [5, 4, 3, 1, 0.5, 0.2], 10) + 7
    own, flat = curvature(gaussian, 3), flat_mapc(gaussian, 3)
    assert flat.mapc == pytest.approx(own.mapc, abs=4 * own.stderr)


def test_the_flat_reference_sees_nothing_but_size_and_covariance():
    def whitened(points):
        centred = points - points.mean(0)
        return centred @ np.linalg.inv(np.linalg.cholesky(np.cov(centred.T))).T

    bent = whitened(sphere(2, n=3000).astype(np.float64))
    solid = whitened(np.random.default_rng(0).random((3000, 3)))
    assert flat_mapc(bent, 2).mapc == pytest.approx(flat_mapc(solid, 2).mapc, rel=1e-6)


def test_eigenproblems_shared_among_threads_equal_torchs(monkeypatch):
    matrices = torch.randn(101, 16, 16, generator=torch.Generator().manual_seed(0)).double()
    matrices = matrices + matrices.mT
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    torch.testing.assert_close(eigen.eigh(matrices), tuple(torch.linalg.eigh(matrices)))
    torch.testing.assert_close(eigen.eigvalsh(matrices), torch.linalg.eigvalsh(matrices))


def test_no_solver_gets_more_matrices_than_a_gpu_takes(monkeypatch):
    sizes, solve = [], torch.linalg.eigvalsh
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    monkeypatch.setattr(
        torch.linalg, "eigvalsh", lambda m: sizes.append(m[..., 0, 0].numel()) or solve(m)
    )
    matrices = torch.randn(300, 100, 2, 2)
    assert torch.equal(eigen.eigvalsh(matrices), solve(matrices))
    assert max(sizes) < 26_000
