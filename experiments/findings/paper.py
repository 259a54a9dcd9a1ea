"""Question 1: do the paper's three findings hold?"""

import numpy as np
import pandas as pd

from experiments.findings.intervals import correlation, family, mean
from experiments.findings.runs import MEASURES, Study, logarithms

_MIDDLE_EPOCH, _LAST_EPOCH = 5, 10


def profiles(study: Study) -> pd.DataFrame:
    """Returns the ratios by which each model's measures change through the encoder and after it."""
    trained, untrained = (_changes(study, epoch) for epoch in (None, 0))
    ratios = trained | {f"{name} / untrained": trained[name] - untrained[name] for name in trained}
    ratios["last / input"] = logarithms(study.probe("last")) - logarithms(study.inputs)
    tests = {
        (measure, model, name): mean(values[measure].reindex(runs.index), runs["data"])
        for measure in MEASURES
        for model, runs in study.runs.groupby("model")
        for name, values in ratios.items()
    }
    return family(tests, ["measure", "model", "ratio"], np.exp)


def errors(study: Study) -> pd.DataFrame:
    """Returns the correlations of the last probe with test MSE, for the paper's two models."""
    runs = study.runs[study.runs["model"].isin(["autoformer", "fedformer"])]
    cells = pd.DataFrame({"model": runs["model"] + runs["data"]})
    with_horizons = cells.assign(horizon=runs["data"] + runs["horizon"].astype(str))
    trained, untrained = (logarithms(study.probe("last", epoch)) for epoch in (None, 0))
    cases = {
        "over horizons": (trained, cells),
        "over horizons, untrained": (untrained, cells),
        "at a fixed horizon": (trained, with_horizons),
    }
    error = runs["test/mse"].apply(np.log)
    tests = {
        (measure, name): correlation(values[measure], error, given, ranks=False)
        for measure in MEASURES
        for name, (values, given) in cases.items()
    }
    return family(tests, ["measure", "r"], np.tanh)


def settling(study: Study) -> pd.DataFrame:
    """Returns how far the measures are from epoch 10's, in %, before training and at epoch 5."""

    def at(epoch: int) -> pd.DataFrame:
        return logarithms(study.at(epoch).set_index("layer", append=True))

    distances = {
        epoch: (at(epoch) - at(_LAST_EPOCH)).abs().groupby("run").mean()
        for epoch in (0, _MIDDLE_EPOCH)
    }
    tests = {
        (measure, f"{decay:g}", str(epoch)): mean(values[measure].reindex(runs.index))
        for measure in MEASURES
        for decay, runs in study.runs.groupby("optim.decay")
        for epoch, values in distances.items()
    }
    return family(tests, ["measure", "optim.decay", "epoch"], lambda logs: 100 * np.expm1(logs))


def _changes(study: Study, epoch: int | None) -> dict[str, pd.DataFrame]:
    places = ("first", "encoder's last", "last")
    first, middle, last = (logarithms(study.probe(place, epoch)) for place in places)
    return {"encoder": middle - first, "after it": last - middle}
