"""Compares TST's pretraining with none, on a tenth of the labels and at the recipes' own size.

`python -m experiments.few_labels OUT`. The targets and seeds are those of `conf=studies/smart`.
"""

import sys
from pathlib import Path

import numpy as np
from scipy import stats

import tsrep
from experiments import BARE
from tsrep.config.loading import load_config


def gain(name: str, seed: int, out: Path) -> float:
    """Returns the points of test accuracy that pretraining adds."""

    def run(recipe: str, folder: str, own: dict[str, object]) -> tsrep.Run:
        settings = BARE | {"data.name": name, "seed": seed} | own
        return tsrep.run(recipe, settings, out=out / folder, resume=True, quiet=True)

    pretrained = run("pretrain/tst", "pretrain", {})
    few: dict[str, object] = {"data.label_share": 0.1}
    tuned = run("classify/tst", "tuned", few | {"init": pretrained.path})
    scratch = run("classify/tst", "scratch", few)
    return 100 * (tuned.summary["test/accuracy"] - scratch.summary["test/accuracy"])


def main(out: Path) -> None:
    """Prints each target's gain, and their mean with its 95% interval."""
    study, gains = load_config(["conf=studies/smart"]), []
    for name in study.targets:
        gains.append(np.mean([gain(name, seed, out / f"{name}-{seed}") for seed in study.seeds]))
        print(f"{name}: {gains[-1]:+.1f}", flush=True)
    print(
        f"mean: {np.mean(gains):+.1f} ±{stats.t.ppf(0.975, len(gains) - 1) * stats.sem(gains):.1f}"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
