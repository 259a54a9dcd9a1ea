"""Checks that the pipeline ranks a target's kin first and noise last.

`python -m experiments.kin OUT`. The encoder and the steps are those of `conf=studies/smart`.
"""

import sys
from pathlib import Path

import numpy as np

import tsrep
from tsrep.folder import RunFolder

_KIN = {
    "DistalPhalanxOutlineAgeGroup": "ProximalPhalanxOutlineAgeGroup",
    "GunPoint": "GunPointMaleVersusFemale",
    "SonyAIBORobotSurface1": "SonyAIBORobotSurface2",
    "BirdChicken": "BeetleFly",
}
_UNRELATED = ["FaceFour", "Lightning7", "ToeSegmentation1"]
_SETTINGS = {
    "related": [],
    "data.max_length": 64,
    "model.d_model": 32,
    "model.d_ff": 64,
    "pretrain.data.epoch_steps": 200,
    "pretrain.trainer.max_epochs": 2,
    "finetune.trainer.max_epochs": 1,
    "geometry.enabled": False,
    "wandb.mode": "disabled",
}


def main(out: Path) -> None:
    """Prints each target's candidates with their scores, the best first."""
    out.mkdir(parents=True, exist_ok=True)
    values = np.random.default_rng(0).normal(size=(100, 64))
    np.savetxt(noise := out / "noise.tsv", np.c_[np.arange(100) % 2, values], delimiter="\t")
    for target, kin in _KIN.items():
        settings = _SETTINGS | {"data.name": target, "pool": [kin, *_UNRELATED, str(noise)]}
        tsrep.run("transfer/smart", settings, out=out / target, resume=True, quiet=True)
        print(target, RunFolder(out / target).read_table("selection").round(2), sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
