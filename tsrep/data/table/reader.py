"""Reads a table of one series or several, and says what it found there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from tsrep.data import notes
from tsrep.data.series import Series
from tsrep.data.splits import split_by_shares
from tsrep.data.steps import Step
from tsrep.data.table.cells import Cells, matching, read_cells
from tsrep.data.table.channels import (
    every_channel,
    named_numbers,
    note_missing,
    without_missing_codes,
)
from tsrep.data.table.dates import Times
from tsrep.data.table.grid import Grid, Rows, in_time_order, on_grid, without_extras
from tsrep.data.table.ids import Ids, check_one_series, read_ids
from tsrep.data.table.options import NONE, PLAIN_NUMBERS, SeriesOptions, TableOptions
from tsrep.data.table.times import read_times
from tsrep.data.text import reading
from tsrep.errors import UsageError
from tsrep.utils.digests import sha256_of

Options = TypeVar("Options", bound=TableOptions)


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """What a model needs of a table. By default that is every channel, at any step."""

    channels: Sequence[str] | None = None
    """The columns to forecast, or to forecast from."""
    kept: Sequence[str] = ()
    """Columns that are channels whatever they look like, where the others are found."""
    extras: Sequence[str] = ()
    """Further columns, which come after the channels. A row with only these is kept."""
    one_channel: bool = False
    """Whether the default is `y` or the only channel, and not all of them."""
    empty_rows: bool = False
    """Whether to keep the rows that have a time but no value."""
    step: Step | None = None
    """The step that a trained model expects."""
    any_times: bool = False
    """Whether it reads no past values. Any times will then do, and channels may be absent."""
    asks: bool = True
    """False for the file that a run has been trained on, whose doubts are past."""


def read_table(file: Path, options: SeriesOptions, wanted: Wanted | None = None) -> Series:
    """Reads a table's series, one after another, each on the same regular grid of times."""
    found: list[str] = []
    wanted = wanted or Wanted()
    with reading(file):
        named = [*(wanted.channels or wanted.kept), *wanted.extras]
        cells, ids, times = read_timed(read_cells(file, options, found), options, named, found)
        numbers = _numbers(cells, ids, times, options, wanted, found)
        if wanted.asks and not (times or ids.column) and len(cells.table.columns) == 1:
            _check_no_empty_row(numbers.index)
        rows = Rows(numbers, ids.owners, clock_of(times, len(numbers)))
        if times and not wanted.empty_rows:  # such a row is as good as absent
            rows = rows.take(_kept(numbers.notna().any(axis=1), "value", found))
        if not (wanted.any_times or (wanted.step and wanted.empty_rows)):  # empty on purpose
            _note_missing(rows, len(wanted.extras), found)
        if times and times.wall is not None and _keeps_local_hours(rows, times, wanted):
            rows = rows._replace(times=pd.Index(times.wall[rows.numbers.index]))
            times = Times(times.wall, times.columns)
        rows = in_time_order(rows, found)
        if options.id_column is None and wanted.asks and wanted.step is None:
            _check_ids(cells, rows, ids)
        step = _step(rows, wanted) if times else None
        if step:
            rows = rows if wanted.any_times else without_extras(rows, step, found)
            grid = on_grid(rows, step, options.max_fill, found)
        else:
            gaps = np.flatnonzero(~rows.follows) + 1
            grid = Grid(rows.numbers.to_numpy(), rows.times, gaps, np.arange(len(rows.times)))
        return _series(file, rows, grid, ids, times, step, found)


def clock_of(times: Times | None, rows: int) -> pd.Index:
    """Returns each row's time, or its place if there are no times."""
    return (
        pd.Index(times.values, name=" and ".join(times.columns)) if times else pd.RangeIndex(rows)
    )


def _check_no_empty_row(rows: pd.Index) -> None:
    """Refuses a lone column with an empty row in it, unless its rows are all spaced alike."""
    spaces = np.diff(rows)
    if len(before := rows[:-1][spaces > spaces.min(initial=len(rows))]):
        raise UsageError(
            f"It is empty in {notes.rows(before + 1)}, which may be a missing step or a stray "
            "line. Write NaN there, or delete the row."
        )


def as_trained(options: Options, id_column: str | None, step: Step | None) -> Options:
    """Returns the options with which a file is read as a model's training file was."""
    options = replace(options, id_column=id_column or NONE)
    if step is None:
        return replace(options, time_column=NONE)
    return replace(options, time_format=PLAIN_NUMBERS) if step.unit == "number" else options


def read_timed(
    cells: Cells, options: TableOptions, named: Sequence[str], found: list[str]
) -> tuple[Cells, Ids, Times | None]:
    """Takes the IDs and the times out of the table, and drops the rows that have no time.

    The `named` columns are neither.
    """
    table, folded = cells.table, {name.casefold() for name in named}
    others = [name for name in table.columns if name.casefold() in folded]
    ids = read_ids(table.drop(columns=others) if others else table, options.id_column)
    if ids.column:
        table = table.drop(columns=ids.column)
    if times := read_times(cells._replace(table=table), options, ids.owners, others, found):
        table = table.drop(columns=times.columns)
        if not (kept := _kept(times.values.notna(), "time", found)).all():
            table, ids = table[kept], ids._replace(owners=ids.owners[kept])
            times = times._replace(values=times.values[kept])
        if times.values.dtype.kind == "f" and (times.values % 1 == 0).all():
            times = times._replace(values=times.values.astype(np.int64))
    if (
        ids.column
        and "" in ids.names
        and len(blank := table.index[ids.owners == ids.names.index("")])
    ):
        raise UsageError(f"{ids.column!r} is empty in {notes.rows(blank)}.")
    return cells._replace(table=table), ids, times


def _numbers(
    cells: Cells,
    ids: Ids,
    times: Times | None,
    options: TableOptions,
    wanted: Wanted,
    found: list[str],
) -> pd.DataFrame:
    """Returns the channels and then the extras."""
    table, channels = cells.table, wanted.channels
    if channels is None and wanted.one_channel and "y" in table:
        channels = ["y"]
    if channels is None:
        extras = [matching(name, table.columns) for name in wanted.extras]
        own_notes = [] if wanted.one_channel else found
        numbers = every_channel(cells, extras, options, times, ids.owners, own_notes, wanted.kept)
        if wanted.one_channel and numbers.shape[1] > 1:
            names = notes.names(numbers.columns)
            raise UsageError(f"Choose the column to forecast with data.target: {names}.")
        numbers = numbers.join(named_numbers(cells, wanted.extras, options))
    else:
        check_apart(channels, wanted.extras)
        if wanted.any_times:
            absent = [
                name for name in channels if name.casefold() not in table.columns.str.casefold()
            ]
            cells = cells._replace(table=table.assign(**dict.fromkeys(absent, np.nan)))
        numbers = named_numbers(cells, [*channels, *wanted.extras], options)
    return without_missing_codes(numbers, ids.owners, options, found, asks=wanted.asks)


def check_apart(channels: Sequence[str], extras: Sequence[str]) -> None:
    """Raises a `UsageError` if a column to forecast is also among the further ones, in any case."""
    if both := [name for name in channels if name.casefold() in map(str.casefold, extras)]:
        raise UsageError(
            f"{both[0]!r} is forecast, so it cannot also be known ahead, a regressor or an event."
        )


def _kept(has: "pd.Series[bool]", what: str, found: list[str]) -> Any:
    """Returns `has` as an array, and notes the rows that lack it."""
    if not has.any():
        raise UsageError(f"No row has a {what}.")
    if len(rows := has.index[~has]):
        found.append(
            f"Skipped {notes.counted(len(rows), 'row')} with no {what}: {notes.rows(rows)}."
        )
    return has.to_numpy()


def _note_missing(rows: Rows, extras: int, found: list[str]) -> None:
    """Notes the missing values, but for those in the rows that only say what is known ahead."""
    has_value = rows.numbers.iloc[:, : rows.numbers.shape[1] - extras].notna().any(axis=1)
    times = pd.Series(rows.times, has_value.index)
    is_future = times > times.where(has_value).groupby(rows.owners).transform("max")
    note_missing(rows.numbers[~is_future] if extras else rows.numbers, found)


def _keeps_local_hours(rows: Rows, times: Times, wanted: Wanted) -> bool:
    """Returns whether the rows follow opening hours, which move in UTC when the clocks change."""
    assert times.wall is not None
    local = pd.Index(times.wall[rows.numbers.index]).unique().sort_values()
    step = wanted.step or (Step.of(local) if len(local) > 1 else None)
    return bool(step and step.weekly)


def _check_ids(cells: Cells, rows: Rows, ids: Ids) -> None:
    unused = cells.table.columns.difference(rows.numbers.columns, sort=False)
    others: pd.DataFrame = cells.table.loc[rows.numbers.index, unused].select_dtypes("str")
    check_one_series(others, rows.numbers, pd.Series(rows.times), ids._replace(owners=rows.owners))


def _step(rows: Rows, wanted: Wanted) -> Step:
    """Infers the step from the longest series, or checks the times against a model's."""
    longest, known = rows.times[rows.owners == np.bincount(rows.owners).argmax()], wanted.step
    if known is None:
        if len(longest) < 2:
            raise UsageError(f"It has one time. Add rows, or set data.time_column={NONE}.")
        step = Step.of(longest)
        return step if step.fits(rows.times) else step.without_pattern()
    dated = isinstance(longest, pd.DatetimeIndex)
    if dated == (known.unit == "number"):
        kind = "numbers" if dated else "dates"
        raise UsageError(f"It has no time column of {kind}, which the model was trained with.")
    if len(longest) > 1 and not wanted.any_times:
        usual = np.quantile(known.between(longest), 0.25, method="lower")
        if abs(usual - 1) > 0.25 or not known.fits(longest):
            raise UsageError(
                f"Its step is {Step.of(longest)}, but the model was trained on {known}."
            )
    return known


def _series(
    file: Path,
    rows: Rows,
    grid: Grid,
    ids: Ids,
    times: Times | None,
    step: Step | None,
    found: list[str],
) -> Series:
    """Puts together what has been read, with notes that begin with its size and its times."""
    present, firsts = np.unique(rows.owners[grid.sources], return_index=True)
    steps, channels = grid.values.shape
    size = f"{notes.counted(steps, 'step')} of {notes.counted(channels, 'channel')}"
    if ids.column:
        size += f", in {len(present):,} series by {ids.column!r}"
    timing = "There is no time column, so the rows are taken as consecutive steps."
    index = wall = None
    if times:
        index = grid.times.rename(times.columns[0] if len(times.columns) == 1 else None)
        span = f"{index.min()} to {index.max()}{' UTC' if times.zone else ''}"
        source = notes.names(times.columns) if any(times.columns) else "the nameless column"
        timing = f"Time is {source}, {span}, every {step}."
        if times.wall is not None:
            offsets = pd.Index(times.wall[rows.numbers.index]) - rows.times
            wall = index + offsets[grid.sources]
    series = Series(
        name=file.name,
        columns=list(rows.numbers.columns),
        values=grid.values,
        times=index,
        step=step,
        split=split_by_shares(0),
        sha256=sha256_of(file),
        zone=times.zone if times else None,
        gaps=grid.gaps,
        notes=(f"{file.name}: {size}: {notes.names(rows.numbers.columns)}.", timing, *found),
        wall=wall,
        id_column=ids.column,
        ids=tuple(ids.names[owner] for owner in present),
        firsts=firsts,
        given=np.diff(grid.sources, prepend=-1) > 0,
    )
    return series.split_by()
