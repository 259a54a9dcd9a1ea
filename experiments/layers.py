"""Does `probe` pick a good layer? `python -m experiments.layers OUT [key=value ...]`.

Pretrains TST on ten UCR sets. Each layer is then scored on the test series by scikit-learn's ridge
classifier, which shares no code with the probe. The same command continues where it stopped.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.linear_model import RidgeClassifierCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tsrep

SETS = (
    "ArrowHead",
    "CBF",
    "ECG200",
    "ECGFiveDays",
    "GunPoint",
    "ItalyPowerDemand",
    "MoteStrain",
    "Plane",
    "SyntheticControl",
    "TwoLeadECG",
)
_STRETCHES = 8


def tokens_and_labels(
    run: tsrep.Run, layer: str, splits: list[str]
) -> tuple[NDArray[np.float32], NDArray[np.str_]]:
    """Returns a layer's (series, token, feature) outputs, and each series' label."""
    tokens, labels = [], []
    for split in splits:
        found = run.activations([layer], pool=None, split=split)
        series = found.rows[layer].drop_duplicates("window")
        tokens.append(found[layer].unflatten(0, (len(series), -1)).numpy())
        labels.append(series["label"].to_numpy(str))
    return np.concatenate(tokens), np.concatenate(labels)


def accuracy(run: tsrep.Run, layer: str) -> float:
    """Returns the test accuracy of 1-NN for the input, and of a ridge classifier for a layer."""
    train, train_labels = tokens_and_labels(run, layer, ["train", "val"])
    test, test_labels = tokens_and_labels(run, layer, ["test"])
    if layer == "input":
        nearest = KNeighborsClassifier(1).fit(train[..., 0], train_labels)
        return float(nearest.score(test[..., 0], test_labels))

    def features(tokens: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.hstack([part.mean(1) for part in np.array_split(tokens, _STRETCHES, axis=1)])

    ridge = make_pipeline(StandardScaler(), RidgeClassifierCV(np.logspace(-2, 5, 8)))
    return float(ridge.fit(features(train), train_labels).score(features(test), test_labels))


def compared(run: tsrep.Run) -> dict[str, float]:
    """Returns the test accuracy of the layer that `probe` picks, beside the other choices."""
    rows = run.geometry[run.geometry["epoch"] == run.summary["best_epoch"]].set_index("layer")
    accuracies = {layer: accuracy(run, layer) for layer in rows.index}
    return {
        "picked": accuracies[rows["probe"].idxmax()],
        "best": max(accuracies.values()),
        "last": accuracies[rows.index[-1]],
        "worst": min(accuracies.values()),
        "1-NN": accuracy(run, "input"),
    }


def main(out: Path, settings: dict[str, str]) -> None:
    """Prints a row for each set, and their mean."""
    rows = {}
    for name in SETS:
        given = {"data.name": name, "geometry.every": 1000, "report": False} | settings
        run = tsrep.run("pretrain/tst_published", given, out=out / name, resume=True, quiet=True)
        rows[name] = compared(run)
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]), dict(each.split("=", 1) for each in sys.argv[2:]))
