"""Question 3: when a penalty moves a layer's geometry, does test MSE follow?"""

import numpy as np
import pandas as pd

from experiments.findings.intervals import family, mean
from experiments.findings.runs import Study, logarithms

PENALISED = {
    "lower_id": "id_distinct",
    "raise_id": "id_distinct",
    "lower_curvature": "curvature_x_radius",
    "raise_curvature": "curvature_x_radius",
}
"""The column that each penalty's arm should move."""
_CELL = ["model", "data"]
_WEIGHTS = ["optim.weight_decay", "penalty.id", "penalty.curvature"]


def effects(study: Study) -> pd.DataFrame:
    """Returns each treated run's `weight`, and the logarithms of its ratios to the untreated."""
    runs = study.runs
    values = logarithms(study.probe("last hidden")).join(
        runs[["val/mse", "test/mse"]].apply(np.log)
    )
    table = runs[[*_CELL, "arm"]].assign(weight=runs[_WEIGHTS].abs().sum(axis=1))
    is_untreated = runs["arm"] == "untreated"
    untreated = table[is_untreated].join(values).set_index(_CELL)[values.columns]
    treated = table[~is_untreated]
    return treated.join(values - treated[_CELL].join(untreated, on=_CELL)[values.columns])


def treatments(study: Study) -> pd.DataFrame:
    """Returns the ratios of family 3, over the pairs of a model and a data set."""
    table = effects(study)
    same_try = table.groupby(["model", "arm", "weight"])["val/mse"]
    table["elsewhere"] = (same_try.transform("sum") - table["val/mse"]) / (
        same_try.transform("count") - 1
    )
    table["weakness"] = -table["weight"]

    def chosen(arm: str, least: str) -> pd.DataFrame:
        return table[table["arm"] == arm].sort_values(least).drop_duplicates(_CELL).set_index(_CELL)

    def against_decay(arm: str, least: str) -> pd.Series:
        return chosen(arm, least)["test/mse"] - chosen("weight_decay", least)["test/mse"]

    ratios = {}
    for arm, column in PENALISED.items():
        ratios[arm, "a: strongest, its column"] = chosen(arm, "weakness")[column]
        ratios[arm, "d: best, to weight decay"] = against_decay(arm, "val/mse")
        ratios[arm, "e: best elsewhere, to weight decay"] = against_decay(arm, "elsewhere")
    for arm in [*PENALISED, "weight_decay"]:
        ratios[arm, "b: strongest"] = chosen(arm, "weakness")["test/mse"]
        ratios[arm, "c: best"] = chosen(arm, "val/mse")["test/mse"]
    tests = {key: mean(values) for key, values in ratios.items()}
    return family(tests, ["treatment", "ratio"], np.exp).sort_index()
