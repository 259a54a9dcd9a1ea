"""Generated sets of cases: waves whose shape is their class."""

import re

import numpy as np

from tsrep.data.cases.cases import Cases

_NAME = re.compile(r"synthetic([1-9]\d?)?")
_WAVES = {
    "sine": lambda phase: np.sin(2 * np.pi * phase),
    "square": lambda phase: np.sign(np.sin(2 * np.pi * phase)),
    "saw": lambda phase: 2 * (phase % 1) - 1,
}
_CASES = 60


def is_synthetic(name: str) -> bool:
    """Returns whether this is the name of a generated set."""
    return bool(_NAME.fullmatch(name))


def synthetic_cases(name: str, *, test: bool) -> Cases:
    """Generates a set's training or test series.

    `synthetic` has two channels. `synthetic1` to `synthetic99` have one, and other periods.
    """
    number = int(name.removeprefix("synthetic") or 0)
    period = np.random.default_rng(number).uniform(8, 16)
    random = np.random.default_rng([number, 1 + test])
    labels = [list(_WAVES)[case % len(_WAVES)] for case in range(_CASES)]
    series = []
    for label in labels:
        steps = np.arange(random.integers(24, 33))[:, None]
        phase = steps / period + random.uniform(0, 0.5, 1 if number else 2)
        series.append(_WAVES[label](phase) + random.normal(0, 0.1, phase.shape))
    return Cases(series, labels, "classes")
