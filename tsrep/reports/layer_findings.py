"""The findings about a run's layers. docs/report.md gives each rule."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import pandas as pd

from tsrep.columns import CKA_WINDOWS, PROBE_BLOCKS, standard_error
from tsrep.reports.significance import errors_needed
from tsrep.reports.tables import number

_MAX_NAMED = 4
_PROBE_FREEDOM = PROBE_BLOCKS - 1
_CHANGED_BELOW = 0.9
_LEAST_BEND = 0.1  # a flat layer's rounding can exceed its own tiny error
_COLLAPSED_SHARE = 1 / 3
_PROBE_SCORES = {"classes": "accuracy", "values": "R²", None: "score"}


class Layers(NamedTuple):
    """Geometry rows by layer: of the best checkpoint, from before training, and of the input."""

    after: pd.DataFrame
    before: pd.DataFrame
    inputs: pd.DataFrame

    @classmethod
    def at(cls, epoch: int, geometry: pd.DataFrame, inputs: pd.DataFrame) -> Self:
        """Picks the rows from a run's tables. The input does not count as a layer."""
        layers = geometry[~geometry["layer"].isin(inputs["layer"])].set_index("layer")
        after, before = layers[layers["epoch"] == epoch], layers[layers["epoch"] == 0]
        if epoch == 0:  # a run without training has no change to speak of
            after, before = after.assign(cka_start=math.nan), before.iloc[:0]
        return cls(after, before, inputs.set_index("layer"))


def best_probe(layers: Layers, target: str | None) -> str | None:
    """Names the layer that a probe reads best, and those that its errors cannot tell from it.

    `target` is `classes` or `values`, or None if that is not known.
    """
    after = _estimates(layers.after, "probe")
    if after.empty:
        return None
    name, choices = after["value"].idxmax(), len(after)
    best = after.loc[[name]].iloc[0]
    score = f"{_PROBE_SCORES[target]} {best['value']:.3f} ± {best['error']:.3f}"
    scope = _scope(len(after), layers)
    needed = errors_needed(choices, _PROBE_FREEDOM)
    if target == "values" and not (after["value"] > needed * after["error"]).any():
        return f"No linear probe measurably beats predicting the mean: at best {score}.{scope}"

    margins = after["error"].map(lambda error: _margin(error, best["error"], choices))
    tied = after.index[best["value"] - after["value"] <= margins].drop(name)
    if len(after) == 1:
        text = f"A linear probe reads `{name}` with {score}."
    elif len(tied) == len(after) - 1:
        text = f"A linear probe cannot tell the layers apart. The highest is `{name}`: {score}."
    elif len(tied):
        text = (
            f"A linear probe scores highest on `{name}` ({score}), but cannot tell it from "
            f"{_names(tied)}."
        )
    else:
        text = f"A linear probe reads `{name}` best: {score}."

    rivals = {"the input": layers.inputs, "the best layer before training": layers.before}
    verdicts = []
    for rival, rows in rivals.items():
        if not (theirs := _estimates(rows, "probe")).empty:
            other = theirs.iloc[int(theirs["value"].argmax())]
            gap = best["value"] - other["value"]
            verdict = "above" if gap > 0 else "below"
            if abs(gap) <= _margin(best["error"], other["error"], choices):
                verdict = "within error of"
            verdicts.append(f"{verdict} {rival} ({other['value']:.3f})")
    if verdicts:
        text += f" That is {' and '.join(verdicts)}."
    return text + scope


def most_changed(layers: Layers) -> str | None:
    """Names the layers that are least like their own start, or says that none changed much."""
    similarity = layers.after["cka_start"].dropna()
    windows = layers.after["windows"].dropna()
    if similarity.empty or windows.empty:
        return None
    least, scope = similarity.min(), _scope(len(similarity), layers)
    if least >= _CHANGED_BELOW:
        bound = math.floor(100 * least + 1e-4) / 100
        return f"No layer changed much: CKA with the start is at least {bound:.2f}.{scope}"

    # CKA comes with no error. Over samples of n windows it scatters by roughly 1 / √n.
    gap = 2 / math.sqrt(min(windows.min(), CKA_WINDOWS))
    tied = similarity[similarity <= least + gap].sort_values(kind="stable")
    cka = f"CKA with the start is {_span(tied)}.{scope}"
    if len(similarity) == 1:
        return f"Training changed {_names(tied.index)}: {cka}"
    if len(tied) == len(similarity):
        return f"No layer stands out as changed most by training: {cka}"
    return f"Training changed {_names(tied.index)} most: {cka}"


def bent(layers: Layers) -> str | None:
    """Names the layers whose curvature exceeds its error, and says what was bent already."""
    measured = _estimates(layers.after, "curvature_x_radius")
    if measured.empty:
        return None
    needed = max(2, errors_needed(len(measured)))

    def bent_among(rows: pd.DataFrame) -> "pd.Series[float]":
        each = _estimates(rows, "curvature_x_radius")
        return each["value"][each["value"] > (needed * each["error"]).clip(lower=_LEAST_BEND)]

    found, scope = bent_among(layers.after), _scope(len(measured), layers)
    if found.empty:
        return f"No layer is measurably bent.{scope}"
    is_one = len(found) == 1
    subject = _names(found.index)
    if len(found) == len(layers.after) > 2:
        subject = f"All {len(found)} measured layers"
    verb, bends = "is" if is_one else "are", _span(found)
    text = f"{subject} {verb} bent: curvature × radius is {bends}."
    if earlier := len(found.index.intersection(bent_among(layers.before).index)):
        who = "It" if is_one else "All" if earlier == len(found) else f"{earlier} of them"
        text += f" {who} {'was' if earlier == 1 else 'were'} bent before training."
    if not bent_among(layers.inputs).empty:
        text += " The input is bent too."
    return text + scope


def collapsed(layers: Layers) -> str | None:
    """Names the layers that lost most of their effective rank in training."""
    after, before = layers.after["rank"], layers.before["rank"]
    shares = (after / before[before > 0]).dropna().sort_values(kind="stable")
    fallen = shares.index[shares < _COLLAPSED_SHARE]
    if fallen.empty:
        return None
    worst = fallen[0]
    whose = "its effective rank" if len(fallen) == 1 else f"the effective rank of `{worst}`"
    return (
        f"{_names(fallen)} collapsed in training: {whose} fell from {number(before[worst])} to "
        f"{number(after[worst])}."
    )


def _margin(first: float, second: float, choices: int) -> float:
    """Returns how far apart chance can put two probes with these errors, by Welch's test."""
    error = math.hypot(first, second)
    if not error:
        return 0.0
    freedom = _PROBE_FREEDOM / ((first / error) ** 4 + (second / error) ** 4)
    return errors_needed(choices, freedom) * error


def _estimates(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """Returns a column's `value` and `error`, for the layers that have both."""
    return pd.DataFrame({"value": rows[column], "error": standard_error(rows, column)}).dropna()


def _scope(estimated: int, layers: Layers) -> str:
    """Returns a sentence, after a space, on the layers that a finding could not take in."""
    total = len(layers.after)
    if estimated == total:
        return ""
    return f" This leaves out {total - estimated} of the {total} layers, for lack of an estimate."


def _names(layers: Iterable[object]) -> str:
    names = [f"`{layer}`" for layer in layers]
    if len(names) > _MAX_NAMED:
        names[_MAX_NAMED - 1 :] = [f"{len(names) - _MAX_NAMED + 1} more layers"]
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def _span(values: "pd.Series[float]") -> str:
    ends = dict.fromkeys(f"{end:z.2f}" for end in (values.min(), values.max()))
    return " to ".join(ends)
