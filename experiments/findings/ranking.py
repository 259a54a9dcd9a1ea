"""Question 2: does a column rank runs by test MSE, and does it add to validation MSE?"""

import numpy as np
import pandas as pd

from experiments.findings.intervals import correlation, family
from experiments.findings.runs import MEASURES, Study

_COLUMNS = [*MEASURES, "probe", "rank", "cka_start"]


def ranking(study: Study) -> pd.DataFrame:
    """Returns Spearman's rho with test MSE: alone, given validation MSE, and given settings too."""
    probes = {place: study.probe(place) for place in ("encoder's last", "last")}
    tests = {}
    for case, runs in study.runs.groupby(study.runs["model"] + " on " + study.runs["data"]):
        error, validation = runs["test/mse"], runs[["val/mse"]]
        # Runs of one width share their first weights if they share the seed.
        width = runs["model.d_model"].astype(str) + " "
        pairs = {key: width + runs[key].astype(str) for key in ("optim.lr", "seed")}
        settings = validation.assign(**pairs)
        conditions = {"nothing": runs[[]], "val/mse": validation, "settings too": settings}
        tests[str(case), "", "val/mse", "nothing"] = correlation(
            runs["val/mse"], error, runs[[]], ranks=True
        )
        tests |= {
            (str(case), place, column, name): correlation(rows[column], error, given, ranks=True)
            for place, rows in probes.items()
            for column in _COLUMNS
            for name, given in conditions.items()
        }
    return family(tests, ["runs of", "probe", "column", "given"], np.tanh)
