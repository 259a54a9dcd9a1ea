"""The tables of an ablation: each arm's scores, and its gain over the arm that it builds on."""

from typing import Any

import pandas as pd
from scipy import stats

from tsrep.folder import RunFolder
from tsrep.pipelines.transfer.tables import SET_COLUMNS, doubts, selector_cells
from tsrep.reports.tables import TextTable

_SCORES = {"test/accuracy": "Test accuracy", "test/mae": "Test MAE"}


def ablation_tables(folder: RunFolder) -> dict[str, TextTable]:
    """Returns the tables of a finished ablation, by title."""
    results = folder.read_table("results", SET_COLUMNS)
    labels = folder.read_table("labels", SET_COLUMNS)
    tables = {
        f"{title}, mean ± standard deviation over seeds": _score_cells(results, score)
        for score, title in _SCORES.items()
        if score in results
    }
    tables["Paired differences, with a 95% interval over targets"] = _gain_cells(results)
    tables["The selector"] = [
        {"plan": str(plan)} | row
        for plan, rows in labels.groupby("plan")
        for row in selector_cells(rows)
    ]
    tables["Caution"] = [
        {"plan": str(plan), "": doubt}
        for plan, rows in labels[labels["part"] != "unseen"].groupby("plan")
        for doubt in doubts(rows)
    ]
    chosen = results[results["arm"].str.startswith("selected")].drop_duplicates(["target", "arm"])
    tables["Selected sources"] = [
        {key: row[key] for key in ("target", "arm", "sources")}
        for row in chosen.fillna({"sources": "none"}).to_dict("records")
    ]
    return tables


def _score_cells(results: pd.DataFrame, score: str) -> TextTable:
    if score == "test/mae":
        scratch = results[results["arm"] == "scratch"]
        baseline = scratch.assign(arm="baseline", **{score: scratch["test/baseline_mae"]})
        results = pd.concat([baseline, results])
    results = results.dropna(subset=score)
    blank = dict.fromkeys(results["target"], "")
    rows = {arm: {"arm": arm} | blank for arm in results["arm"]}
    for (arm, target), values in results.groupby(["arm", "target"])[score]:
        spread = f" ±{values.std():.3f}" if len(values) > 1 else ""
        rows[arm][target] = f"{values.mean():.3f}{spread}"
    return list(rows.values())


def _gain_cells(results: pd.DataFrame) -> TextTable:
    """Returns each arm's gain over the arm that it builds on, with an interval over targets.

    Seeds share a test split, so targets are the independent units.
    """
    # Each target counts once, under the last plan that it was run with.
    arms = results.assign(arm=results["arm"].str.partition(",")[0])
    means = arms.drop_duplicates(["target", "arm", "seed"], keep="last").groupby(["arm", "target"])
    by_arm = means[[score for score in _SCORES if score in results]].mean()
    steps = [("TST", "scratch"), *((mode, "TST") for mode in ("RATE", "RS", "RPW"))]
    steps += [*((arm, "RPW") for arm in ("all", "random", "selected")), ("selected", "scratch")]
    cells = []
    for arm, base in steps:
        ours, theirs = by_arm.xs(arm), by_arm.xs(base)
        row = {"arm": arm, "against": base}
        if "test/accuracy" in by_arm:
            row["accuracy, points"] = _interval(100 * (ours - theirs)["test/accuracy"])
        cells.append(row | {"MAE, %": _interval(100 * (ours / theirs - 1)["test/mae"])})
    return cells


def _interval(differences: Any) -> str:
    known = differences.dropna()
    if len(known) < 2:
        return f"{known.mean():+.1f}"
    return f"{known.mean():+.1f} ±{stats.t.ppf(0.975, len(known) - 1) * known.sem():.1f}"
