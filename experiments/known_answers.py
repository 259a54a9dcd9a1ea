"""The estimators on clouds of known geometry: `python -m experiments.known_answers [SEED]`."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd
import torch
from torch import nn

from experiments import clouds
from experiments.clouds import Array
from tsrep import measure
from tsrep.geometry import Cloud, curvature, intrinsic_dimension
from tsrep.geometry.twonn import twonn

Row: TypeAlias = dict[str, str | float]

SEEDS = 5
_WINDOW = 96
_SERIES: dict[str, tuple[int, Callable[[int], Array]]] = {
    "smooth, 6 channels": (6, partial(clouds.smooth_series, 6)),
    "smooth, 3 channels": (3, partial(clouds.smooth_series, 3)),
    "AR(1), 6 channels": (6, partial(clouds.autoregressive, 6, 0.99)),
    "white, 6 channels": (6, partial(clouds.autoregressive, 6, 0)),
    "near-copies": (6, partial(clouds.with_near_copies, 6)),
}


def dimensions(seed: int) -> Iterator[Row]:
    """Of each series as a cloud with its times, and through `measure` with no `moments`."""
    for name, (true, make) in _SERIES.items():
        series = make(seed)
        windows = torch.from_numpy(series).unfold(0, _WINDOW, 1).mT
        order = torch.randperm(len(windows), generator=torch.Generator().manual_seed(seed))
        windows = windows[order[:1024]]
        standardised = (windows - windows.mean(1, keepdim=True)) / windows.std(1, keepdim=True)
        row: Row = {"cloud": name, "true": true, "paper's": twonn(Cloud.of(series)).value}
        row["with times"] = intrinsic_dimension(series, np.arange(len(series))).value
        for column, given in {"windows": windows, "standardised": standardised}.items():
            table = measure(nn.Sequential(nn.Identity()), given.split(32), ["0"])
            row[column] = table["id_distinct"].item()
        yield row


def curvatures(seed: int) -> Iterator[Row]:
    """A sphere's in units of its true radius, and a flat cloud's in units of its own."""
    for dim, noise in ((2, 0.01), (5, 0.03), (8, 0), (12, 0.03)):
        bend = curvature(clouds.noisy(clouds.sphere(dim, 1, seed), noise, seed))
        yield {"cloud": f"{dim}-sphere, noise {noise}", "true": 1, "curvature": bend.norm}
    flat = {
        "5-cube, noise 0.03": clouds.noisy(clouds.cube(5, seed, width=5), 0.03, seed),
        "Gaussian, spreads 1/k": clouds.flat_cloud("Gaussian", seed),
    }
    for name, points in flat.items():
        cloud = Cloud.of(points)
        yield {"cloud": name, "true": 0, "curvature": curvature(cloud).norm * cloud.radius}


def activations(seed: int) -> Iterator[Row]:
    """A linear layer and what follows it, on windows of an AR(1) series."""
    torch.manual_seed(seed)
    windows = torch.from_numpy(clouds.autoregressive(4, 0.9, seed)).unfold(0, _WINDOW, 1).mT
    batches = windows[torch.randperm(len(windows))[:1024]].split(32)
    linear = nn.Linear(4, 32)
    for after in (nn.Identity(), nn.GELU(), nn.ReLU(), nn.Tanh()):
        [row] = measure(nn.Sequential(linear, after), batches, ["1"]).to_dict("records")
        yield {
            "cloud": f"Linear, then {type(after).__name__}",
            "curvature × radius": row["curvature_x_radius"],
            "standard errors": row["curvature"] / row["curvature_se"],
        }


def limits(seed: int) -> Iterator[Row]:
    """Where the estimators are known to err: in high dimensions, and on overlapping clusters."""
    points = np.random.default_rng(seed).normal(size=(20_000, 50))
    yield {"cloud": "50-dimensional Gaussian", "dimension": intrinsic_dimension(points).value}
    for apart in (3, 5, 7, 10):
        corners = apart / np.sqrt(2) * np.eye(4, 8)[np.arange(len(points)) % 4]
        cloud = Cloud.of(points[:, :8] + corners)
        bend = curvature(cloud)
        yield {
            "cloud": f"4 Gaussians, {apart} deviations apart",
            "curvature × radius": bend.norm * cloud.radius,
            "standard errors": bend.norm / bend.norm_stderr,
        }


def flat_clouds(seed: int) -> Iterator[Row]:
    """Two sizes of each kind. Together, five seeds have every size from 2,000 to 20,000."""
    for kind in clouds.FLAT_KINDS:
        for number in (2 * seed, 2 * seed + 1):
            size = 2000 * (1 + number % 10)
            cloud = Cloud.of(clouds.flat_cloud(kind, number, size))
            bend = curvature(cloud, times=np.arange(size))
            yield {
                "cloud": kind,
                "curvature × radius": bend.norm * cloud.radius,
                "standard errors": bend.norm / bend.norm_stderr,
            }


def main(first_seed: int) -> None:
    for check in (dimensions, curvatures, activations, limits, flat_clouds):
        seeds = range(first_seed, first_seed + SEEDS)
        table = pd.DataFrame([row for seed in seeds for row in check(seed)])
        ranges = table.groupby("cloud", sort=False).agg(_as_range)
        print(f"\n{check.__name__}, least to greatest\n{ranges.to_string()}")
    above = (table["standard errors"] > 2).sum()
    print(f"{above} of {table['standard errors'].count()} are over two standard errors above 0.")


def _as_range(values: "pd.Series[float]") -> str:
    low, high = values.min(skipna=False), values.max(skipna=False)
    return f"{low:g}" if low == high else f"{low:.2f}–{high:.2f}"


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 0)
