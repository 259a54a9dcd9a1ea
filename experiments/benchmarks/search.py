"""Time both neighbour searches: `python -m experiments.benchmarks.search`.

The result decides what `geometry.search=auto` takes on the CPU.
"""

import timeit
from functools import partial

import torch

from tsrep.geometry import nearest_neighbors

POINTS = 50_000


def main() -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    generator = torch.Generator().manual_seed(0)
    print(f"{POINTS:,} Gaussian points on {device}, {torch.get_num_threads()} threads, best of 3")
    print("width  queries   k  torch (s)  faiss (s)")
    for width in (64, 512):
        points = torch.randn(POINTS, width, generator=generator).to(device)
        for queries, k in ((4096, 2), (512, 64)):  # as for ID, and as for curvature
            by_torch = partial(nearest_neighbors, points, k, range(queries), "torch")
            by_faiss = partial(nearest_neighbors, points, k, range(queries), "faiss")
            torch.testing.assert_close(by_torch(), by_faiss())
            seconds = [min(timeit.repeat(run, number=1, repeat=3)) for run in (by_torch, by_faiss)]
            print(f"{width:5}  {queries:7}  {k:2}  {seconds[0]:9.2f}  {seconds[1]:9.2f}")


if __name__ == "__main__":
    main()
