"""Run folders with made-up numbers, for the reports."""

import numpy as np
import yaml

from tsrep.columns import geometry_table
from tsrep.folder import Histograms, RunFolder
from tsrep.registry import TASKS

EDGES = np.logspace(-8, 8, 161)


def write_run(
    path,
    *,
    task="forecast",
    model="net",
    data="ETTh1",
    horizon=96,
    seed=0,
    lr=1e-3,
    target=None,
    code=None,
    layers=("encoder", "decoder", "head"),
    status="finished",
    sha256="0" * 64,
    unmeasured=(),
):
    """Writes a run of three epochs. The columns in `unmeasured` are NaN throughout."""
    random, folder = np.random.default_rng([horizon, seed]), RunFolder(path)
    path.mkdir(parents=True)
    config = {
        "seed": seed,
        "out": str(path),
        "data": {"horizon": horizon, "target": target} if task == "forecast" else {},
        "optim": {"lr": lr},
    }
    folder.write_config(yaml.safe_dump(config))
    summary = {
        "status": status,
        "task": task,
        "model": model,
        "model/sha256": code,
        "data/name": data,
        "data/sha256": sha256,
    }
    mse = 0.4 + horizon / 3000 + 0.02 * random.random()
    folder.write_summary(
        summary | {"seed": seed, "best_epoch": 1 + seed % 2, TASKS[task].score: mse}
    )

    rows, counts = [], {}
    for epoch in range(4):
        for depth, layer in enumerate(layers):
            dimension = 2 + depth / 2 + epoch / 5 + horizon / 500 + random.random() / 2
            mapc = 0.05 * 2**depth * (1 + horizon / 700 + random.random() / 3)
            rows.append(
                {"epoch": epoch, "layer": layer, "reason": "", "dim": round(dimension)}
                | {"id": dimension, "id_distinct": 12 - dimension, "id_MLE": dimension + 1}
                | {"curvature_x_radius": 3 * mapc, "curvature_se": 0.01, "radius": 2.0}
                | {"mapc": mapc, "mapc_flat": 0.8 * mapc}
                | {"probe": 0.2 + epoch / 10 + random.random() / 5, "probe_se": 0.02}
                | {"rank": 3 * dimension, "cka_start": 1 - epoch * (1 + random.random()) / 10}
                | {"cka_previous": 0.6 + random.random() / 4}
                | dict.fromkeys(unmeasured, np.nan)
            )
            counts[epoch, layer] = np.histogram(mapc * random.lognormal(size=999), EDGES)[0]
    if rows:
        folder.write_geometry(geometry_table(rows), Histograms(EDGES, counts))
