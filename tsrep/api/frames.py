"""Saves DataFrames as the files that a task reads, so that a run can be resumed and measured."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import pandas as pd

from tsrep.data.cases.cases import as_label
from tsrep.errors import UsageError
from tsrep.folder import FRAME_NAME, RunFolder
from tsrep.registry import entry
from tsrep.utils.writing import replacing

Frames: TypeAlias = "pd.DataFrame | pd.Series[Any] | tuple[pd.DataFrame, pd.DataFrame]"

_LABEL = "label"


def file_for(task: str, folder: Path) -> Path:
    """Returns where in a folder this task's DataFrame, or its training part, is saved."""
    return folder / (FRAME_NAME + (".parquet" if entry(task).reads_table else "_TRAIN.parquet"))


@contextmanager
def saved_for_now(data: Frames, task: str) -> Iterator[Path]:
    """Saves the data in a temporary folder, and gives the file to read."""
    with TemporaryDirectory() as scratch:
        file = file_for(task, Path(scratch))
        if entry(task).reads_table:
            _as_table(data).to_parquet(file)
        else:
            parts = data if isinstance(data, tuple) else (data,)
            if len(parts) > 2:
                raise UsageError("Give (train, test). data.validation holds out a share of train.")
            for name, part in zip(("TRAIN", "TEST"), parts, strict=False):
                _as_cases(part).to_parquet(file.with_stem(f"{FRAME_NAME}_{name}"), index=False)
        try:
            yield file
        except UsageError as error:  # the user has never seen this file
            raise UsageError(str(error).replace(str(file), "the DataFrame")) from error


@contextmanager
def kept_in(folder: RunFolder, data: Frames, task: str) -> Iterator[None]:
    """Saves the data in a run's folder. It is removed again if the run never begins."""
    with saved_for_now(data, task) as file:
        fresh = {folder.data / each.name: each.read_bytes() for each in file.parent.iterdir()}
    if folder.config.exists():
        if fresh != {each: each.read_bytes() for each in folder.data.glob(f"{FRAME_NAME}*")}:
            raise UsageError(
                f"{folder.path} already holds a run on other data. Set out= to a new folder, or "
                "leave data= out to continue that run."
            )
        yield
        return
    new_folders = [each for each in (folder.data, folder.path) if not each.exists()]
    try:
        folder.data.mkdir(parents=True, exist_ok=True)
        for target, content in fresh.items():
            with replacing(target) as draft:
                draft.write_bytes(content)
        yield
    finally:
        if not folder.config.exists():
            with suppress(OSError):
                for target in fresh:
                    target.unlink()
                for each in new_folders:
                    each.rmdir()


def like_the_frames(table: pd.DataFrame, given: object, folder: RunFolder) -> pd.DataFrame:
    """Gives predictions the index of the `given` frame, and the labels' types of the run's own."""
    is_by_series = "series" in table and "step" not in table
    if isinstance(given, pd.DataFrame) and is_by_series and len(table) == len(given):
        table = table.set_axis(given.index)
    own = folder.data / f"{FRAME_NAME}_TRAIN.parquet"
    if own.exists() and table.columns.str.startswith("p(").any():  # a classifier's
        classes = {name[2:-1] for name in table.columns if name.startswith("p(")}
        originals = _typed_like(classes, pd.read_parquet(own))
        for name in table.columns.intersection(["prediction", _LABEL]):
            table[name] = [originals.get(text, text) for text in table[name]]
    return table


def _typed_like(classes: set[str], frame: pd.DataFrame) -> dict[str, Any]:
    """Returns each class as the frame has it, in the first column that holds just these."""
    for _, column in frame.items():
        if len(values := column.dropna().unique().tolist()) == len(classes):
            originals = {as_label(str(value) or "_"): value for value in values}
            if originals.keys() == classes:
                return originals
    return {}


def _as_cases(data: object) -> pd.DataFrame:
    """Returns a table of separate series. Its index is kept only if it has a name."""
    if not isinstance(data, pd.DataFrame):
        raise UsageError("data must be a DataFrame of series, or a (train, test) pair of them.")
    return _as_table(data.reset_index(drop=True) if data.index.names == [None] else data)


def _as_table(data: Frames) -> pd.DataFrame:
    """Returns a table with a row per step, whose index has become a column if it means anything."""
    if not isinstance(data, pd.DataFrame | pd.Series):
        raise UsageError("data must be a DataFrame with a row per step, or the path of a file.")
    table = data.to_frame(data.name or "y") if isinstance(data, pd.Series) else data
    if isinstance(table.index, pd.PeriodIndex):
        table = table.to_timestamp()
    is_row_numbers = table.index.names == [None] and table.index.dtype.kind in "iu"
    if table.index.names == [None] and not is_row_numbers:
        table = table.rename_axis("time")
    is_repeated = set(table.index.names) <= set(table.columns)
    table = table.reset_index(drop=is_row_numbers or is_repeated).rename(columns=str)
    if repeated := table.columns[table.columns.duplicated()].tolist():
        raise UsageError(f"The DataFrame has several columns named {repeated[0]!r}.")
    # Parquet refuses a column of mixed objects. As text, it is read as it would be from a CSV file.
    return table.astype({name: "str" for name in table if table[name].dtype == object})
