"""Shows how far each penalty moves the column that is measured apart from it.

`python -m experiments.penalties OUT [key=value ...]`. Any keys replace the whole default run.
"""

import sys
from pathlib import Path

import pandas as pd

import tsrep
from experiments import BARE
from tsrep.config.loading import split_settings

_RUN = {
    "conf": "forecast/autoformer",
    "model.d_model": 32,
    "model.d_ff": 128,
    "optim.lr": 1e-3,
    "trainer.max_epochs": 1,
    "penalty.layer": "encoder.1.season2",
}
_COLUMNS = ["id_distinct", "id_distinct_se", "curvature_x_radius", "curvature_dim"]


def main(out: Path, given: dict[str, str]) -> None:
    """Prints the layer's columns without a penalty, and with each weight at 1 or −1."""
    settings, rows = BARE | (given or _RUN), {}
    for key, weight in [("id", 0), ("id", 1), ("id", -1), ("curvature", 1), ("curvature", -1)]:
        name, own = f"{key}={weight}" if weight else "none", {f"penalty.{key}": weight}
        run = tsrep.run(settings=settings | own, out=out / name, resume=True, quiet=True)
        row = run.measure("last", layers=[settings["penalty.layer"]]).iloc[0]
        scores = {x: run.summary.get(x) for x in ("val/mse", "seconds/train")}
        rows[name] = row[_COLUMNS].to_dict() | scores
    print(pd.DataFrame(rows).T.to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]), split_settings(sys.argv[2:]))
