"""Scores the TST recipes on UCR sets that they were not developed on.

`python -m experiments.small_sets TASK OUT`, where TASK is `classify`, `regress` or `pretrain`.
"""

import sys
from pathlib import Path

import pandas as pd

import tsrep
from experiments import BARE

_SETS = (
    *("ArrowHead", "Chinatown", "ECG200", "GunPoint", "ItalyPowerDemand", "MedicalImages"),
    *("PowerCons", "SonyAIBORobotSurface1", "SyntheticControl", "Trace"),
)


def scores(task: str, name: str, seed: int, out: Path) -> dict[str, float]:
    """Returns one run's accuracy, or else its errors over its baseline's, and its seconds."""
    settings, folder = BARE | {"data.name": name, "seed": seed}, out / f"{task}-{name}-{seed}"
    summary = tsrep.run(f"{task}/tst", settings, out=folder, resume=True, quiet=True).summary
    if task == "classify":
        found = {"accuracy": summary["test/accuracy"]}
    else:
        found = {x: summary[f"test/{x}"] / summary[f"test/baseline_{x}"] for x in ("mse", "mae")}
    return found | {"seconds": summary["seconds/total"]}


def main(task: str, out: Path) -> None:
    """Prints each set's mean over the seeds, and the mean over the sets."""
    seeds = range(3 if task == "classify" else 1)
    rows = [{"set": name} | scores(task, name, seed, out) for name in _SETS for seed in seeds]
    means = pd.DataFrame(rows).groupby("set").mean()
    means.loc["mean"] = means.mean()
    print(means.round(3).to_string())


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
