"""Question 3: when a penalty moves a layer's geometry, does test MSE follow?"""

from pathlib import Path

import numpy as np
import pandas as pd

from experiments.findings.intervals import family, mean
from experiments.findings.runs import Study, logarithms
from tsrep.cli import main as tsrep
from tsrep.errors import UsageError

PENALISED = {
    "lower_id": "id_distinct",
    "raise_id": "id_distinct",
    "lower_curvature": "curvature_x_radius",
    "raise_curvature": "curvature_x_radius",
}
"""The column that each penalty's arm should move."""
_LAYERS = {"patchtst": "encoder.2"} | dict.fromkeys(
    ["autoformer", "fedformer"], "decoder.0.season3"
)
_CELL = ["model", "data"]
_WEIGHTS = ["optim.weight_decay", "penalty.id", "penalty.curvature"]


def measured(root: Path, study: Study) -> Study:
    """Returns the study with the penalised layer of each run's tested checkpoint as its geometry.

    The measurements are saved, and only those that are missing are taken.
    """
    tables = []
    for model in study.runs["model"].unique():
        file, layer = root / "findings" / f"treated_{model}.csv", _LAYERS[model]
        keys = [f"runs=arm=treat_*{model}*", f"geometry.layers=[{layer}]", "geometry.points=200000"]
        if tsrep(["measure", str(root), *keys, f"out={file}"]):
            raise UsageError(f"Not every treated run of {model} could be measured.")
        tables.append(pd.read_csv(file, index_col="run"))
    return study._replace(geometry=pd.concat(tables))


def effects(study: Study) -> pd.DataFrame:
    """Returns each treated run's `weight`, and the logarithms of its ratios to the untreated."""
    runs = study.runs
    values = logarithms(study.geometry).join(runs[["val/mse", "test/mse"]].apply(np.log))
    table = runs[_CELL].assign(
        arm=runs["arm"].str.removeprefix("treat_"), weight=runs[_WEIGHTS].abs().sum(axis=1)
    )
    is_untreated = table["arm"] == "none"
    untreated = table[is_untreated].join(values).set_index(_CELL)[values.columns]
    treated = table[~is_untreated]
    return treated.join(values - treated[_CELL].join(untreated, on=_CELL)[values.columns])


def treatments(study: Study) -> pd.DataFrame:
    """Returns the ratios of family 3, over the pairs of a model and a data set."""
    table = effects(study)
    same_try = table.groupby(["model", "arm", "weight"])["val/mse"]
    # A try that has failed on one data set must not be judged by the others, or be stood in for.
    is_whole = same_try.transform("count") == table["data"].nunique()
    table["elsewhere"] = (same_try.transform("sum") - table["val/mse"]).where(is_whole)

    def strongest(arm: str) -> pd.DataFrame:
        tries = table[table["arm"] == arm]
        return tries[tries["weight"] == tries["weight"].max()]

    def chosen(arm: str, least: str) -> pd.DataFrame:
        tries = table[table["arm"] == arm].dropna(subset=least)
        return tries.sort_values(least).drop_duplicates(_CELL).set_index(_CELL)

    def against_decay(arm: str, least: str) -> pd.Series:
        return chosen(arm, least)["test/mse"] - chosen("weight_decay", least)["test/mse"]

    ratios = {}
    for arm, column in PENALISED.items():
        ratios[arm, "a: strongest, its column"] = strongest(arm)[column]
        ratios[arm, "d: best, to weight decay"] = against_decay(arm, "val/mse")
        ratios[arm, "e: best elsewhere, to weight decay"] = against_decay(arm, "elsewhere")
    for arm in [*PENALISED, "weight_decay"]:
        ratios[arm, "b: strongest"] = strongest(arm)["test/mse"]
        ratios[arm, "c: best"] = chosen(arm, "val/mse")["test/mse"]
    tests = {key: mean(values) for key, values in ratios.items()}
    return family(tests, ["treatment", "ratio"], np.exp).sort_index()
