"""Small sets of separate series for the tests."""

import numpy as np
from lightning import Trainer

from tsrep.data.cases.cases import Cases

TINY = {"name": "tst", "d_model": 8, "d_ff": 8, "heads": 2, "encoder_layers": 2}


def noise(count=20, steps=12, channels=1, classes=2, seed=0):
    random = np.random.default_rng(seed)
    return Cases.from_arrays(
        random.normal(size=(count, steps, channels)), np.arange(count) % classes
    )


def write_ts(file, cases):
    file.parent.mkdir(exist_ok=True)
    tag = "@targetLabel true" if cases.kind == "values" else "@classLabel true"
    lines = [
        ":".join([*(",".join(map(repr, each.tolist())) for each in series.T), label]).replace(
            "nan", "?"
        )
        for series, label in zip(cases.series, cases.labels, strict=True)
    ]
    file.write_text("\n".join([tag, "@data", *lines]))
    return file


def write_set(folder, train, test=None):
    for part, cases in (("TRAIN", train), ("TEST", test)):
        if cases:
            write_ts(folder / f"{folder.name}_{part}.ts", cases)
    return folder


def quiet_trainer(**settings):
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    return Trainer(accelerator="cpu", enable_model_summary=False, **quiet, **settings)
