"""Saves DataFrames as the files that a task reads, so that a run can be resumed and measured."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import numpy as np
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
    return folder / (FRAME_NAME + (".parquet" if entry(task).reads_table else "_TRAIN.npz"))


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
                np.savez(file.with_stem(f"{FRAME_NAME}_{name}"), **_as_arrays(part))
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
    if isinstance(given, pd.DataFrame) and "series" in table and len(table) == len(given):
        table = table.set_axis(given.index)
    own = folder.data / f"{FRAME_NAME}_TRAIN.npz"
    if own.exists() and table.columns.str.startswith("p(").any():  # a classifier's
        with np.load(own) as arrays:
            originals = {as_label(str(label)): label for label in arrays["y"].tolist()}
        for name in table.columns.intersection(["prediction", _LABEL]):
            table[name] = [originals.get(text, text) for text in table[name]]
    return table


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


def _as_arrays(data: object) -> dict[str, Any]:
    """Returns the arrays of a table with a row per series, and its labels in the column `label`."""
    if not isinstance(data, pd.DataFrame):
        raise UsageError("data must be a DataFrame with a row per series, or a (train, test) pair.")
    steps = data.drop(columns=_LABEL, errors="ignore")
    if steps.empty:
        raise UsageError("The DataFrame has no steps. Give them and the labels in one table.")
    # Steps are named alike, as 0, 1, … or t0, t1, …. Any other column would be read as one.
    stems = steps.columns.astype(str).str.replace(r"\d+", "", regex=True)
    is_step = (stems == stems.value_counts().index[0]) & [d.kind in "iuf" for d in steps.dtypes]
    if not is_step.all():
        raise UsageError(
            f"The column {steps.columns[~is_step][0]!r} does not look like a step of the series. "
            f"Give a row per series, a numbered column per step, and any labels as {_LABEL!r}."
        )
    # By their numbers, since sorting the names as text would put t10 before t2.
    numbers = [list(map(int, re.findall(r"\d+", str(name)))) for name in steps.columns]
    is_falling = numbers == sorted(numbers, reverse=True)  # as in lag3, lag2, lag1
    if not is_falling:
        steps = steps.iloc[:, sorted(range(len(numbers)), key=numbers.__getitem__)]
    arrays: dict[str, Any] = {"x": steps.to_numpy(np.float64, na_value=np.nan)[..., None]}
    if _LABEL in data:
        if data[_LABEL].isna().any():
            raise UsageError(f"The column {_LABEL!r} has missing values.")
        arrays["y"] = np.array(data[_LABEL].tolist())
    return arrays
