"""Each of the study's questions as a table, from rows of a run and a layer."""

import math
from typing import Any

import numpy as np
import pandas as pd

from tsrep.reports.correlations import KINDS, columns_of, correlations

GROUP = ["variant", "data"]
# Ratios of two estimates have a standard error near 3%.
_LEVEL = 1.1
_STANDARD_ERRORS = 3
_PROFILES = (
    *("id", "id_distinct", "untrained/id", "paper/id", "paper/id_distinct"),
    *("mapc", "knn4/mapc", "knn4/mapc_flat", "svd4/mapc", "untrained/mapc", "paper/mapc"),
)
_READINGS = ("mapc", "knn4/mapc", "svd4/mapc", "knn4/mapc_flat", "radius", "knn4/mapc × radius")


def profiles(tested: pd.DataFrame) -> pd.DataFrame:
    """The factor by which a measure changes through the encoder, and from its end to the last
    decoder layer and to the output. The counts are of runs with no rise in the encoder and
    then a rise up to there. The paper's profiles end at the output, which has another width.
    """
    rows = []
    for key, group in tested.groupby(GROUP):
        for measure in group.filter(_PROFILES).dropna(axis=1, how="all"):
            values = group.pivot(index="run", columns="layer", values=measure)
            values = values[group.sort_values("depth")["layer"].unique()]
            encoder, decoder = (values.filter(regex=f"^{part}") for part in ("encoder", "decoder"))
            if encoder.empty:
                continue
            end = encoder.iloc[:, -1]
            factors = pd.DataFrame(
                {
                    "encoder": end / encoder.iloc[:, 0],
                    "decoder": math.nan if decoder.empty else decoder.iloc[:, -1] / end,
                    "output": values.iloc[:, -1] / end,
                }
            ).dropna(subset=["encoder", "output"])
            rises = factors[factors["encoder"] <= _LEVEL][["decoder", "output"]] > _LEVEL
            means = [geometric_mean(factors[part]) for part in factors]
            rows.append([measure, *key, *means, *rises.sum(), len(factors)])
    columns = ["measure", *GROUP, "encoder", "decoder", "output", "to_decoder", "to_output", "runs"]
    return pd.DataFrame(rows, columns=columns).set_index(columns[:3]).sort_index()


def correlations_with_error(tested: pd.DataFrame) -> pd.DataFrame:
    """The report's, for each way to read the last layer's curvature, and for its radius.

    The untrained model was measured only with the run's own settings, so `untrained` names the
    reading of it that stands beside each measure.
    """
    tested = tested.copy()
    tested["knn4/mapc × radius"] = tested["knn4/mapc"] * tested["radius"]
    tested["untrained/mapc × radius"] = tested["untrained/mapc"] * tested["untrained/radius"]
    found = {}
    for name in _READINGS:
        source, slash, untrained = name.rpartition("/")
        readings = {
            "mapc": tested[name],
            "dim": tested[f"{source}{slash}dim"],
            "untrained/mapc": tested[f"untrained/{untrained}"],
        }
        found[name] = correlations(tested.assign(**readings), ["mapc"]).assign(untrained=untrained)
    table = pd.concat(found, names=["measure"]).droplevel(1)
    numbers = [column for kind in KINDS for column in columns_of(kind)]
    columns = ["runs", "horizons", "dims", "untrained", *numbers, "reason"]
    return table[table["horizons"] > 1].set_index(GROUP, append=True)[columns]


def settling(geometry: pd.DataFrame) -> pd.DataFrame:
    """By epoch, how far a layer's number is from its run's last, in % and on average.

    Only for epochs before every run's last, or stopping early would pass for settling.
    """
    measures = ["id", "id_distinct", "mapc"]
    logs = geometry[measures].apply(np.log)
    last = logs.groupby([geometry["run"], geometry["layer"]]).transform("last", skipna=False)
    ends = geometry.groupby("run")["epoch"].transform("max")
    shared = geometry["epoch"] < ends.groupby([geometry[key] for key in GROUP]).transform("min")
    distances = (logs - last).abs()[shared]
    by_epoch = distances.groupby([geometry[key] for key in (*GROUP, "epoch")]).mean()
    percent: Any = 100 * by_epoch.apply(np.expm1).rename_axis(columns="measure")
    return percent.stack().unstack("epoch").reorder_levels(["measure", *GROUP]).sort_index()


def thickness(tested: pd.DataFrame, source: str = "") -> pd.DataFrame:
    """A `knn` measurement's `mapc` over `mapc_flat`, and the runs clearly above or below it."""
    own = {name: tested[source + name] for name in ("mapc", "mapc_flat", "mapc_se")}
    rows = tested.assign(**own).dropna(subset=["mapc", "mapc_flat"])
    # The flat cloud's error is taken to be the same.
    margin = _STANDARD_ERRORS * math.sqrt(2) * rows["mapc_se"]
    excess = rows["mapc"] - rows["mapc_flat"]
    rows = rows.assign(
        ratio=rows["mapc"] / rows["mapc_flat"], above=excess > margin, below=excess < -margin
    )
    return rows.groupby([*GROUP, "depth", "layer"]).agg(
        ratio=("ratio", geometric_mean),
        above=("above", "sum"),
        below=("below", "sum"),
        runs=("run", "count"),
    )


def neighbourhoods(tested: pd.DataFrame) -> pd.DataFrame:
    """`svd` over `knn` at one dimension, with its range over a layer's runs."""
    both = tested.dropna(subset=["knn4/mapc", "svd4/mapc"])
    both = both.assign(ratio=both["svd4/mapc"] / both["knn4/mapc"])
    return both.groupby([*GROUP, "depth", "layer"]).agg(
        ratio=("ratio", geometric_mean),
        lowest=("ratio", "min"),
        highest=("ratio", "max"),
        runs=("run", "count"),
    )


def geometric_mean(values: "pd.Series[float]") -> float:
    return math.exp(values.map(math.log).mean())
