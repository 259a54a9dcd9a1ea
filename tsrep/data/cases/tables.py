"""Reads separate series from a table: one with a row per series, or a long one with an ID."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from tsrep.data import notes
from tsrep.data.cases.cases import Cases, as_label, kind_of, stray_label, without_padding
from tsrep.data.cases.settings import CaseConfig
from tsrep.data.table.cells import Cells, matching, read_cells
from tsrep.data.table.channels import every_channel, named_numbers, without_missing_codes
from tsrep.data.table.dates import is_date
from tsrep.data.table.grid import Rows, in_time_order
from tsrep.data.table.ids import as_names, read_ids
from tsrep.data.table.names import ID_NAMES, LABEL_NAMES, is_index_name, plain
from tsrep.data.table.numbers import is_missing, is_number, read_numbers
from tsrep.data.table.options import NONE
from tsrep.data.table.reader import read_timed
from tsrep.errors import UsageError

_NUMBERED = re.compile(r"(.*?)(\d+)(\D*)")
_COUNTS_BACK = re.compile(r"(?i)lag|ago|minus|^t ?-$")
_LEAST_STEPS = 3
_LAYOUTS = (
    "Give a row per series with a numbered column per step, or a row per step with the series' ID "
    "in the column that data.id_column names."
)


def read_labelled_table(file: Path, options: CaseConfig, *, needs_labels: bool) -> Cases:
    """Reads the series of a table, with their labels and IDs if it has any."""
    found: list[str] = []
    cells = read_cells(file, options, found)
    label = _named_label(cells.table, options.label_column, required=needs_labels)
    others = cells.table.drop(columns=label) if label else cells.table
    ids = read_ids(others, options.id_column)
    is_long = 2 * len(ids.names) <= len(others) and ids.column is not None
    return (_long if is_long else _wide)(cells, label, options, found)


def _named_label(table: pd.DataFrame, name: str | None, *, required: bool) -> str | None:
    """Returns the column that `data.label_column` names. A file to predict for may lack it."""
    if name in (None, NONE) or not (required or name.casefold() in table.columns.str.casefold()):
        return None
    return matching(str(name), table.columns)


def _long(cells: Cells, label: str | None, options: CaseConfig, found: list[str]) -> Cases:
    """Reads a table with a row per step. Its times only put the rows in order."""
    cells, ids, times = read_timed(cells, options, [label] if label else [], found)
    table = cells.table
    table = table.apply(lambda column: as_names(column) if column.dtype == "str" else column)
    is_fixed = table.groupby(ids.owners).nunique().max() <= 1
    fixed = [name for name in table.columns[is_fixed] if name != label]
    if options.label_column is None:
        # `target` is also GluonTS's name for the values, so only one that is fixed is a label.
        usual = [name for name in table.columns if name.casefold() in LABEL_NAMES[:2]]
        label = _usual_label(table, [*usual, *(name for name in fixed if name not in usual)])
    if label and not is_fixed[label]:
        raise UsageError(
            f"{label!r} changes within a series, which can have only one label. If it is a "
            f"channel, set data.label_column={NONE} or name another column."
        )
    if static := [name for name in fixed if name != label]:
        found.append(f"Left out what never changes within a series: {notes.names(static)}.")
    numbers = every_channel(
        cells, list(filter(None, [label, *static])), options, times, ids.owners, found
    )
    numbers = without_missing_codes(numbers, None, options)
    clock = pd.Index(times.values) if times else pd.RangeIndex(len(numbers))
    rows = in_time_order(Rows(numbers, ids.owners, clock), found)
    owners, firsts = np.unique(rows.owners, return_index=True)
    order = f"in the order of {notes.names(times.columns)}" if times else "in the file's order"
    found.insert(0, f"A row per step, by {ids.column!r}, {order}: {notes.names(numbers.columns)}.")
    series = np.split(rows.numbers.to_numpy(), firsts[1:])
    lines, names = rows.numbers.index[firsts], [ids.names[owner] for owner in owners]
    labels = _labels(cells, label, options, found, lines)
    return _cases(series, lines, labels, names, list(numbers.columns), found)


def _wide(cells: Cells, label: str | None, options: CaseConfig, found: list[str]) -> Cases:
    """Reads a table with a row per series."""
    table = cells.table
    usual_ids = (name for name in table.columns if plain(name) in ID_NAMES and name != label)
    id_column = read_ids(table, options.id_column or next(usual_ids, NONE)).column
    is_headerless = table.columns.str.fullmatch(r"column\d+").all()
    if is_headerless and options.label_column is None:
        label = _unnamed_label(cells, options)
    channels = _steps([name for name in table.columns if name not in (label, id_column)])
    steps = [name for names in channels.values() for name in names]
    rest = table.columns.difference([*steps, label or "", id_column or ""], sort=False)
    rest = rest[[not is_index_name(name) for name in rest]]
    if options.label_column is None and not label:
        label = _usual_label(table, list(rest))
    if left_out := [name for name in rest if name != label]:
        found.append(f"Left out what is no step of the series: {notes.names(left_out)}.")
    found.insert(0, f"A row per series, with the steps from {steps[0]!r} to {steps[-1]!r}.")

    values = named_numbers(cells, steps, options).to_numpy().reshape(len(table), len(channels), -1)
    by_step = values.transpose(0, 2, 1).reshape(-1, len(channels))
    numbers = pd.DataFrame(
        by_step, table.index.repeat(values.shape[2]), [c or "the series" for c in channels]
    )
    series = np.split(without_missing_codes(numbers, None, options).to_numpy(), len(table))
    names = as_names(table[id_column]).tolist() if id_column else None
    labels = _labels(cells, label, options, found, table.index)
    return _cases(
        series, table.index, labels, names, list(channels) if len(channels) > 1 else None, found
    )


def _steps(columns: list[str]) -> dict[str, list[str]]:
    """Returns each channel's columns in time order, by what their names share."""
    names = pd.Series(columns, dtype="str")
    is_dated = is_date(names) & names.str.contains(r"\d\W+\w|\w\W+\d")  # t10 would parse
    if is_dated.sum() >= max(_LEAST_STEPS, len(names) / 2):
        dated = names[is_dated].tolist()
        return {"": sorted(dated) if names[is_dated].str.match(r"\d{4}-\d\d").all() else dated}
    if (is_numeric := is_number(names) & names.str.fullmatch(r"[-\d.,]+")).sum() >= _LEAST_STEPS:
        numeric = names[is_numeric].tolist()
        return {"": sorted(numeric, key=lambda name: float(name.replace(",", ".")))}
    numbered: dict[str, dict[int, str]] = defaultdict(dict)
    for match in filter(None, map(_NUMBERED.fullmatch, columns)):
        numbered[match[1] + match[3]][int(match[2])] = match[0]
    channels = {stem: own for stem, own in numbered.items() if len(own) >= _LEAST_STEPS}
    if not channels:
        raise UsageError(f"No columns look like the steps of a series. {_LAYOUTS}")
    if len({len(own) for own in channels.values()}) > 1:
        raise UsageError(f"The channels {notes.names(channels)} differ in their number of columns.")
    # By their numbers, since names that were sorted as text have t10 before t2.
    return {
        stem: [own[number] for number in sorted(own, reverse=bool(_COUNTS_BACK.search(stem)))]
        for stem, own in channels.items()
    }


def _usual_label(table: pd.DataFrame, possible: list[str]) -> str | None:
    """Returns the one of these columns with a label's name, or else the only one of text."""
    for usual in (*LABEL_NAMES, "y"):
        if named := [name for name in possible if name.casefold() == usual]:
            return named[0]
    texts = [
        name for name in possible if table[name].dtype == "str" and not is_number(table[name]).any()
    ]
    classes = [name for name in texts if 1 < table[name].nunique() < len(table)]
    return classes[0] if len(classes) == 1 and len(possible) == 1 else None


def _unnamed_label(cells: Cells, options: CaseConfig) -> str | None:
    """Returns a headerless file's first or last column, if it alone holds classes."""
    table = cells.table
    ends, inner = list(table.columns[[0, -1]]), table.columns[1:-1]
    numbers = read_numbers(table, options.decimal, cells.delimiter)
    has_fractions = (numbers.reindex(columns=inner) % 1 > 0).any(axis=None)
    like_classes = [
        name
        for name in ends
        if name not in numbers
        or (
            has_fractions
            and (numbers[name] % 1 == 0).all()
            and numbers[name].nunique() < len(table)
        )
    ]
    if len(like_classes) != 1:
        raise UsageError(
            f"It has no header, and its labels are unclear. Set data.label_column to {ends[0]}, to "
            f"{ends[1]} or to {NONE}."
        )
    return like_classes[0]


def _labels(
    cells: Cells, name: str | None, options: CaseConfig, found: list[str], rows: pd.Index
) -> list[str] | None:
    """Returns the labels in these rows. A column that is empty throughout holds none."""
    if name is None or not (texts := as_names(cells.table[name][rows])).any():
        return None
    found.insert(1, f"The labels are in {name!r}.")
    if len(absent := rows[texts.str.fullmatch(r"(?i)|\?|nan")]):
        raise UsageError(f"{name!r} has no label in {notes.rows(absent)}.")
    if (is_number(texts) | is_missing(texts)).all() and texts.str.contains(r"\d[.,]\d").any():
        numbers = named_numbers(cells._replace(table=texts.to_frame(name)), [name], options)
        if len(absent := rows[without_missing_codes(numbers, None, options)[name].isna()]):
            raise UsageError(f"{name!r} has no label in {notes.rows(absent)}.")
        texts = numbers[name].astype("str")
    labels = list(map(as_label, texts))
    if (stray := stray_label(labels)) is not None:
        raise UsageError(
            f"The label in row {rows[stray]} is {labels[stray]!r}, but most are numbers."
        )
    return labels


def _cases(
    series: list[np.ndarray],
    rows: pd.Index,
    labels: list[str] | None,
    ids: list[str] | None,
    channels: list[str] | None,
    found: list[str],
) -> Cases:
    series = list(map(without_padding, series))
    if len(empty := rows[[not len(each) for each in series]]):
        raise UsageError(f"The series in {notes.rows(empty)} has no values.")
    return Cases(series, labels, kind_of(labels) if labels else None, found, ids, channels)
