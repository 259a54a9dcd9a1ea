"""Chronological splits."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from tsrep.errors import UsageError

PARTS = ("training", "validation", "test")
USUAL_SHARES = (0.7, 0.1, 0.2)


class Split(NamedTuple):
    """The number of rows in each part, in time order. Any rows beyond them are unused."""

    train: int
    val: int
    test: int


def split_by_shares(rows: int, shares: Sequence[float] = USUAL_SHARES) -> Split:
    """Divides the rows by shares. The remainder goes to validation, or without it to the test."""
    # As fractions, since 0.7 * 90 falls short of 63 in floating point.
    train, _, test = (int(Fraction(str(share)) * rows) for share in shares)
    return Split(train, rows - train - test, test) if shares[1] else Split(train, 0, rows - train)


def rows_needed(least: Split, shares: Sequence[float]) -> int:
    """Returns a length from which on every part of the split has its `least` rows."""
    pairs = zip(least, shares, strict=True)
    return max(math.ceil(rows / Fraction(str(share))) for rows, share in pairs if share)


def check_shares(shares: Sequence[float] | None, *, needs_test: bool = True) -> None:
    """Raises a `UsageError` unless `data.split` is unset or three shares that add up to 1."""
    if shares is None:
        return
    is_whole = len(shares) == 3 and math.isclose(sum(shares), 1) and min(shares) >= 0
    if not (is_whole and shares[0] and (shares[2] or not needs_test)):
        optional = " Only the second, for validation, may be 0." if needs_test else ""
        raise UsageError(
            f"data.split is three shares that add up to 1, such as [0.7,0.1,0.2].{optional}"
        )
