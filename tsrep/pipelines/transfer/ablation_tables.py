"""The tables of an ablation: each arm's scores, and its gain over the arm that it builds on."""

from typing import Any

import pandas as pd
from scipy import stats
from sklearn.metrics import roc_auc_score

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
    if "gain_again" in labels:  # which an ablation of format 1 did not measure
        tables["The labels of unseen targets"] = _label_cells(labels.query("part == 'unseen'"))
    tables["Caution"] = [
        {"plan": str(plan), "": doubt}
        for plan, rows in labels[labels["part"] != "unseen"].groupby("plan")
        for doubt in doubts(rows)
    ]
    chosen = results[results["arm"].str.match("selected|tried")].drop_duplicates(["target", "arm"])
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
    modes, with_sources = ("RATE", "RS", "RPW"), ("all", "random", "selected", "tried")
    steps = [(arm, "scratch") for arm in ("TST", *modes, "selected", "tried")]
    steps += [(mode, "TST") for mode in modes] + [(arm, "RPW") for arm in with_sources]
    cells = []
    for arm, base in steps:
        if arm not in by_arm.index:
            continue
        ours, theirs = by_arm.xs(arm), by_arm.xs(base)
        row = {"arm": arm, "against": base}
        if "test/accuracy" in by_arm:
            row["accuracy, points"] = _interval(100 * (ours - theirs)["test/accuracy"])
        if "test/mae" in by_arm:
            row["MAE, %"] = _interval(100 * (ours / theirs - 1)["test/mae"])
        cells.append(row)
    return cells


def _label_cells(unseen: pd.DataFrame) -> TextTable:
    """Returns how well each of these foretells a pair's label, and the order of the gains."""
    pairs = unseen.drop_duplicates(["source", "target"], keep="last")
    helps, targets = pairs["helps"], pairs["target"]
    guesses = {
        "the gain under another seed": pairs["gain_again"],
        "the selector": pairs["score"],
        "the nearest set by DTW": -pairs["dtw"].groupby(targets).rank(),
    }
    cells = []
    for name, guess in guesses.items():
        ranks = pd.DataFrame({"guess": guess, "gain": pairs["gain"]}).groupby(targets).rank()
        order = ranks.corr()["gain"]["guess"]
        auc = f"{roc_auc_score(helps, guess):.2f}" if helps.nunique() == 2 else "–"
        cells.append(
            {
                "foretold by": name,
                "AUC": auc,
                "rank correlation": "–" if pd.isna(order) else f"{order:.2f}",
            }
        )
    return cells


def _interval(differences: Any) -> str:
    known = differences.dropna()
    if len(known) < 2:
        return f"{known.mean():+.1f}"
    return f"{known.mean():+.1f} ±{stats.t.ppf(0.975, len(known) - 1) * known.sem():.1f}"
