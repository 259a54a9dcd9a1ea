"""Exact neighbours, against three brute-force searches."""

from collections.abc import Iterator
from functools import partial
from statistics import median

import faiss
import torch
from sklearn.neighbors import NearestNeighbors
from torch import Tensor

from experiments.benchmarks.timing import DEVICE, timed
from experiments.benchmarks.trained import latents
from tsrep.geometry import nearest_neighbors
from tsrep.geometry.search import faiss_gpu_search
from tsrep.geometry.tensors import random_subset

K, QUERIES = 64, 4096


def on_latents() -> Iterator[str]:
    """64 neighbours of 4,096 queries among 100,000 × 512 latents."""
    gains = []
    for name, points in latents().items():
        gain, line = _against_baselines(points)
        gains.append(gain)
        yield f"{name}: {line}"
    yield f"median: {median(gains):.1f}× faster"


def on_noise() -> Iterator[str]:
    """The same among isotropic noise, where nothing can be pruned."""
    points = torch.randn(100_000, 512, generator=torch.Generator().manual_seed(0))
    yield _against_baselines(points.to(DEVICE))[1]


def by_backend() -> Iterator[str]:
    """tsrep's two searches on 50,000 latents. This decides what `auto` takes."""
    points = latents()["decoder.0.season2"][:50_000]
    for queries, k in ((4096, 2), (512, 64)):  # as for ID, and as for curvature
        rows = random_subset(len(points), queries, 0, DEVICE)
        by_torch, first = timed(partial(nearest_neighbors, points, k, rows, "torch"))
        by_faiss, second = timed(partial(nearest_neighbors, points, k, rows, "faiss"))
        torch.testing.assert_close(first, second)
        yield f"{k} neighbours of {queries} queries: torch {by_torch:.2f} s, FAISS {by_faiss:.2f} s"


def _against_baselines(points: Tensor) -> tuple[float, str]:
    rows = random_subset(len(points), QUERIES, 0, DEVICE)
    ours, (distances, _) = timed(lambda: nearest_neighbors(points, K, rows))
    seconds = {}
    for name, search in (("torch", _torch), ("FAISS", _faiss), ("scikit-learn", _scikit_learn)):
        seconds[name], found = timed(
            partial(search, points, points[rows]), 3 if name == "torch" else 1
        )
        # The baselines round in float32, so they may swap neighbours that are almost equally near.
        gaps = [
            (points[near].double() - points[row]).norm(dim=1)
            for row, near in zip(rows, found, strict=True)
        ]
        theirs = torch.stack(gaps).sort().values[:, 1:]
        assert (distances <= theirs * (1 + 1e-9)).all(), f"{name} found a nearer point"
        torch.testing.assert_close(distances, theirs, rtol=0.01, atol=0)
    gain = min(seconds.values()) / ours
    others = ", ".join(f"{name} {value:.2f} s" for name, value in seconds.items())
    return gain, f"{ours:.2f} s against {others}: {gain:.2f}×"


def _torch(points: Tensor, queries: Tensor) -> Tensor:
    squares = points.square().sum(1)
    scores = (torch.addmm(squares, part, points.T, alpha=-2) for part in queries.split(256))
    return torch.cat([part.topk(K + 1, largest=False).indices for part in scores])


def _faiss(points: Tensor, queries: Tensor) -> Tensor:
    if points.is_cuda and faiss.get_num_gpus():
        return faiss_gpu_search(queries, points, K + 1)[1]
    found = faiss.knn(queries.cpu().numpy(), points.cpu().numpy(), K + 1)[1]
    return torch.from_numpy(found).to(DEVICE)


def _scikit_learn(points: Tensor, queries: Tensor) -> Tensor:
    index = NearestNeighbors(n_neighbors=K + 1, algorithm="brute").fit(points.cpu().numpy())
    return torch.from_numpy(index.kneighbors(queries.cpu().numpy())[1]).to(DEVICE)
