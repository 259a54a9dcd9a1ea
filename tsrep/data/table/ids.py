"""Finds the column that tells a table's series apart."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tsrep.data.table.cells import matching
from tsrep.data.table.dates import Owners
from tsrep.data.table.names import ID_NAMES, plain
from tsrep.data.table.options import NONE
from tsrep.errors import UsageError

_MOST_TRIED = 20


class Ids(NamedTuple):
    """A table's series, in the order in which they first come."""

    column: str | None
    names: list[str]
    """Just "" without a column."""
    owners: Owners


def read_ids(table: pd.DataFrame, name: str | None) -> Ids:
    """Reads the named column, or by default the first usual one that does not just number rows."""
    if name is None:
        usual = (each for known in ID_NAMES for each in table.columns if plain(each) == known)
        name = next((each for each in usual if _is_id(table[each])), NONE)
    if name == NONE:
        return Ids(None, [""], np.zeros(len(table), np.int64))
    column = table[name := matching(name, table.columns)]
    owners, names = as_names(column).factorize()
    return Ids(name, list(names), owners)


def _is_id(column: "pd.Series[Any]") -> bool:
    """Returns whether the values repeat, and are not fractions, as those of a current `id` are."""
    distinct = pd.Series(column.unique())
    fractions = pd.to_numeric(distinct, errors="coerce") % 1 > 0
    return 2 * len(distinct) <= len(column) and fractions.mean() < 0.5


def as_names(column: "pd.Series[Any]") -> "pd.Series[str]":
    """Returns a column as text, in which names that look the same are the same."""
    places, distinct = column.factorize(use_na_sentinel=False)
    texts = pd.Series(distinct).astype("str").fillna("").str.normalize("NFC")
    texts = texts.str.replace("[\u200b\ufeff]", "", regex=True).str.split().str.join(" ")
    if column.dtype.kind == "f":
        texts = texts.str.removesuffix(".0")
    return texts.astype("str").take(places).set_axis(column.index)


def check_one_series(
    others: pd.DataFrame, values: pd.DataFrame, times: "pd.Series[pd.Timestamp] | None", ids: Ids
) -> None:
    """Refuses rows that take turns between series, with no ID to say so.

    The `values` are in time order. One of the `others` is such an ID if it changes from row to row,
    and the values follow on far better within its groups than across them.
    """
    follows = np.diff(ids.owners, prepend=-1) == 0
    steps = values.iloc[:, :_MOST_TRIED].diff()[follows].abs().mean()
    for name, column in others.iloc[:, :_MOST_TRIED].items():
        groups, names = column.factorize()
        if len(names) > len(column) / 5 or (np.diff(groups) != 0).mean() < 0.4:
            continue
        if times is not None and times.dtype.kind == "M":  # a weekday's or a month's name is none
            parts = (times.dt.day_of_week, times.dt.month)
            if any((pd.Series(groups).groupby(p.to_numpy()).nunique() == 1).all() for p in parts):
                continue
        within = values.iloc[:, :_MOST_TRIED].groupby([ids.owners, groups]).diff().abs().mean()
        if (within < steps / 2).any():
            raise UsageError(
                f"Its rows seem to take turns between the series in {name!r}.\nIf so, name that "
                f"column with data.id_column. If not, set data.id_column={ids.column or NONE}."
            )
