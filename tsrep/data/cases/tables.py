"""Reads separate series from a table: one with a row per series, or a long one with an ID."""

from pathlib import Path

import numpy as np
import pandas as pd

from tsrep.data import notes
from tsrep.data.cases.cases import Cases, as_label, kind_of, stray_label, without_padding
from tsrep.data.cases.columns import step_columns
from tsrep.data.cases.settings import CaseConfig
from tsrep.data.table.cells import Cells, matching, read_cells
from tsrep.data.table.channels import every_channel, named_numbers, without_missing_codes
from tsrep.data.table.grid import Rows, in_time_order
from tsrep.data.table.ids import as_names, read_ids
from tsrep.data.table.names import ID_NAMES, LABEL_NAMES, is_index_name, is_time_name, plain
from tsrep.data.table.numbers import is_missing, is_number, read_numbers
from tsrep.data.table.options import NONE
from tsrep.data.table.reader import clock_of, read_timed
from tsrep.errors import UsageError


def read_labelled_table(file: Path, options: CaseConfig, *, needs_labels: bool) -> Cases:
    """Reads the series of a table, with their labels and IDs if it has any."""
    found: list[str] = []
    cells = read_cells(file, options, found)
    label = _named_label(cells.table, options.label_column, required=needs_labels)
    others = cells.table.drop(columns=label) if label else cells.table
    ids = read_ids(others, options.id_column)
    is_long = ids.column is not None and 2 * len(ids.names) <= len(others)
    if options.id_column != NONE:
        _check_layout(others, ids.column if is_long else None, options)
    if is_long:
        return _long(cells, label, options, found, is_training=needs_labels)
    return _wide(cells, label, options, found)


def _check_layout(table: pd.DataFrame, id_column: str | None, options: CaseConfig) -> None:
    """Refuses a table that has numbered columns and also looks as if it had a row per step."""
    try:
        steps = {name for names in step_columns(list(table.columns)).values() for name in names}
    except UsageError:
        return
    times = [name for name in table.columns if is_time_name(name) and name not in steps]
    if id_column and not times and options.time_column is None:
        raise UsageError(
            f"{id_column!r} repeats, and there are numbered columns. If each row is a series, set "
            f"data.id_column={NONE}. If each is a step, name data.time_column, or set it to {NONE}."
        )
    if not id_column and any(2 * table[name].nunique() <= len(table) for name in times):
        raise UsageError(
            f"{times[0]!r} repeats, as if each row were a step. If so, name the series' ID with "
            f"data.id_column. If each row is a series, set data.id_column={NONE}."
        )


def _named_label(table: pd.DataFrame, name: str | None, *, required: bool) -> str | None:
    """Returns the column that `data.label_column` names. A file to predict for may lack it."""
    if name in (None, NONE) or not (required or name.casefold() in table.columns.str.casefold()):
        return None
    return matching(str(name), table.columns)


def _long(
    cells: Cells, label: str | None, options: CaseConfig, found: list[str], *, is_training: bool
) -> Cases:
    """Reads a table with a row per step. Its times only put the rows in order.

    Outside training a flat column is kept, since the model may have it as a channel.
    """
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
    if static := [name for name in fixed if name != label and is_training]:
        found.append(f"Left out what never changes within a series: {notes.names(static)}.")
    numbers = every_channel(
        cells, list(filter(None, [label, *static])), options, times, ids.owners, found
    )
    numbers = without_missing_codes(numbers, None, options, found)
    rows = in_time_order(Rows(numbers, ids.owners, clock_of(times, len(numbers))), found)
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
    channels = step_columns([name for name in table.columns if name not in (label, id_column)])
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
    series = np.split(without_missing_codes(numbers, None, options, found).to_numpy(), len(table))
    names = as_names(table[id_column]).tolist() if id_column else None
    labels = _labels(cells, label, options, found, table.index)
    return _cases(
        series, table.index, labels, names, list(channels) if len(channels) > 1 else None, found
    )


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
        if len(absent := rows[without_missing_codes(numbers, None, options, [])[name].isna()]):
            raise UsageError(f"{name!r} has no label in {notes.rows(absent)}.")
        if kind_of(list(texts)) == "classes":  # such as 1,5; but 1.1 and 1.10 may be two classes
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
