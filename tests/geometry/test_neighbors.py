import numpy as np
import pytest
import torch

from experiments.clouds import cube, rotated
from tests.clouds import both_searches, brute_force
from tsrep.geometry import nearest_neighbors, neighbors
from tsrep.geometry import search as searches
from tsrep.geometry.brute_force import _least_by_groups
from tsrep.geometry.tensors import full_precision


def assert_exact(points, k, search, queries=None, same_rows=True):
    queries = np.arange(0, len(points), 1 + len(points) // 100) if queries is None else queries
    distances, indices = nearest_neighbors(points, k, queries=queries, search=search)
    expected_distances, expected_indices = brute_force(points, k, queries)
    np.testing.assert_allclose(distances, expected_distances, rtol=1e-9)
    assert (indices.numpy() != queries[:, None]).all()
    if same_rows:
        np.testing.assert_array_equal(indices, expected_indices)


@both_searches
@pytest.mark.parametrize("offset", [0, 1, 10, 100])
def test_a_shifted_plane_is_exact(search, offset):
    assert_exact(cube(2, n=5000) + np.float32(offset), 5, search)


@both_searches
@pytest.mark.parametrize("seed", range(20))
def test_random_shapes_scales_and_precisions_are_exact(search, seed):
    rng = np.random.default_rng(seed)
    n, width = int(rng.choice([2, 17, 100, 1500])), int(rng.choice([1, 3, 40]))
    points = (rng.normal(size=(n, width)) + rng.choice([0, 50])) * 10.0 ** rng.integers(-30, 30)
    points = points.astype(rng.choice([np.float32, np.float64]))
    assert_exact(points, int(rng.integers(1, min(n, 70))), search, same_rows=width > 1)


@both_searches
@pytest.mark.parametrize(("dtype", "spread"), [(np.float32, 1e-4), (np.float64, 1e-11)])
def test_tight_clusters_far_apart_are_exact(search, dtype, spread):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(4, 1, 16)) + spread * rng.normal(size=(4, 500, 16))
    assert_exact(points.reshape(-1, 16).astype(dtype), 3, search)


@both_searches
def test_an_outlier_near_the_float32_limit_hides_nothing(search):
    points = cube(2, n=500, width=4)
    points[:2] = [[3e38], [-3e38]]
    assert_exact(points, 3, search, queries=np.arange(2, 100))


@both_searches
def test_duplicates_and_ties_keep_their_distances(search):
    grid = np.indices((12, 12, 12)).reshape(3, -1).T
    assert_exact(grid, 7, search, same_rows=False)
    assert_exact(np.repeat(cube(2, n=20), 40, axis=0), 45, search, same_rows=False)


@both_searches
@pytest.mark.parametrize("size", [1, 19, 21, 4096])
def test_the_number_of_queries_changes_nothing(search, size):
    points = cube(2, n=5000)
    distances, indices = nearest_neighbors(points, 2, search=search)
    some_distances, some_indices = nearest_neighbors(points, 2, range(size), search)
    assert torch.equal(some_distances, distances[:size])
    assert torch.equal(some_indices, indices[:size])


@both_searches
def test_a_cloud_of_several_blocks_is_exact(search, monkeypatch):
    monkeypatch.setattr(neighbors, "_BLOCK_ROWS", 333)
    assert_exact(cube(3, n=1000), 4, search)


def test_an_ordinary_cloud_needs_no_slow_search(monkeypatch):
    def refuse(*_):
        raise AssertionError("the proof failed")

    monkeypatch.setattr(neighbors, "torch_search", refuse)
    assert_exact(cube(5, n=5000) + 100, 64, "torch")


@pytest.mark.parametrize(
    ("points", "k", "queries", "message"),
    [
        ([[0.0], [np.nan], [1.0]], 1, None, "non-finite"),
        ([[0.0], [np.inf], [1.0]], 1, None, "non-finite"),
        ([[0.0], [1.0]], 2, None, "below the 2 points"),
        ([0.0, 1.0], 1, None, r"shape \(N, D\)"),
        ([[0.0], [1.0]], 1, [-1], "row indices"),
        ([[0.0], [1.0]], 1, [True, False], "row indices"),
    ],
)
def test_impossible_requests_are_refused(points, k, queries, message):
    with pytest.raises(ValueError, match=message):
        nearest_neighbors(np.array(points), k, queries)


def test_without_faiss_auto_searches_with_torch(monkeypatch):
    monkeypatch.setattr(searches, "_faiss", lambda: None)
    assert_exact(cube(2, n=300), 2, "auto")
    with pytest.raises(ValueError, match="faiss-cpu extra"):
        nearest_neighbors(cube(2, n=300), 2, search="faiss")


def test_reduced_precision_is_lifted_and_put_back():
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast("cpu"), full_precision():
            assert (torch.ones(2, 2) @ torch.ones(2, 2)).dtype == torch.float32
            assert not torch.backends.cuda.matmul.allow_tf32
            assert torch.backends.mkldnn.matmul.fp32_precision == "ieee"
        assert torch.get_float32_matmul_precision() == "medium"
        assert torch.backends.cudnn.allow_tf32
    finally:
        torch.set_float32_matmul_precision("highest")


def thin_cloud(seed, tail, n=5000):
    """A few long axes, and a tail of short ones that the pruned search does not see."""
    rng = np.random.default_rng(seed)
    dim = int(rng.integers(1, 9))
    spreads = np.r_[np.ones(dim), np.full(96 - dim, tail)]
    return rotated(rng.normal(size=(n, 96)) * spreads, 96, seed)


@both_searches
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("tail", [0, 1e-4, 4e-3])
def test_the_pruned_search_is_exact(search, seed, tail):
    points = (thin_cloud(seed, tail) + np.float32(10 * seed)) * np.float32(10.0 ** (8 * seed - 12))
    assert neighbors.NeighborIndex(torch.from_numpy(points))._projection.points.shape[1] <= 72
    assert_exact(points, [2, 64][seed % 2], search, same_rows=False)


@both_searches
def test_points_that_differ_only_off_the_main_axes_are_told_apart(search):
    rng = np.random.default_rng(0)
    points = np.zeros((5000, 40), np.float32)
    points[:, :2] = np.repeat(rng.normal(size=(25, 2)), 200, axis=0)
    points[:, 2:] = 1e-3 * rng.normal(size=(5000, 38))
    assert_exact(points, 3, search)


@pytest.mark.parametrize(("seed", "tail"), [(0, 0), (1, 4e-3), (2, 1)])
def test_many_queries_for_few_neighbours_are_exact(seed, tail):
    assert_exact(thin_cloud(seed, tail) + np.float32(3), 2, "torch", queries=np.arange(4400, 5000))


def test_a_thin_cloud_is_searched_in_its_projection_alone(monkeypatch):
    widths, real = [], searches.torch_search
    monkeypatch.setattr(
        searches, "torch_search", lambda q, *rest: widths.append(q.shape[1]) or real(q, *rest)
    )
    assert_exact(cube(5, n=5000, width=200), 8, "torch")
    assert set(widths) == {5}


@pytest.mark.parametrize("count", [1, 7, 40])
def test_selection_by_groups_equals_a_sort(count):
    scores = torch.randn(9, 32 * 100, generator=torch.Generator().manual_seed(0))
    values, places = _least_by_groups(scores.T.contiguous(), count)
    assert torch.equal(values.sort().values, scores.sort().values[:, :count])
    assert torch.equal(scores.gather(1, places), values)


def awkward_cloud(kind, rng):
    points = rng.normal(size=(4500, 6))
    match kind:
        case "copies":
            return np.repeat(points[:900], 5, axis=0) + 1e-6 * rng.normal(size=points.shape)
        case "repeats":
            return points[rng.integers(3, size=4500)]
        case "lattice":
            return rng.integers(4, size=points.shape) + 1000.0
        case "outliers":
            return rng.standard_cauchy(size=points.shape) ** 3
        case "walk":
            return points.cumsum(0)
    return thin_cloud(0, {"projected": 4e-3, "wide": 1}[kind], n=4500)


@pytest.mark.parametrize("k", [1, 8])
@pytest.mark.parametrize(
    "kind", ["copies", "repeats", "lattice", "outliers", "walk", "projected", "wide"]
)
def test_the_search_by_cells_is_exact(kind, k):
    points = torch.from_numpy(awkward_cloud(kind, np.random.default_rng(k))).float()
    index, rows = neighbors.NeighborIndex(points), torch.arange(1100)
    distances, _ = index.nearest(k, rows, "torch")
    plain = torch.cdist(
        points[rows].double(), points.double(), compute_mode="donot_use_mm_for_euclid_dist"
    )
    torch.testing.assert_close(
        distances, plain.topk(k + 1, largest=False).values[:, 1:], atol=0, rtol=1e-8
    )
    assert "_cells_result" in vars(index)


def test_cells_alone_settle_an_ordinary_cloud(monkeypatch):
    monkeypatch.delattr(neighbors.NeighborIndex, "_candidates")
    assert_exact(cube(4, n=5000, width=8), 2, "torch", queries=np.arange(1100))
