"""Measures the runs below a folder again, into one table that can be continued."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from rich.console import Console

from tsrep.digests import digest, sha256_of
from tsrep.errors import UsageError
from tsrep.reports.collection import find_runs
from tsrep.runs.config import split_settings
from tsrep.runs.finished import measure_again
from tsrep.runs.progress import ProgressBar
from tsrep.runs.request import MEASURE_KEYS, Request, read_request
from tsrep.writing import as_csv, write_text

_HEADER = b"run,key,epoch,layer,"


def measure_below(root: Path, arguments: Sequence[str], console: Console) -> None:
    """Rows that `out` already holds are kept if their checkpoint and settings are the same."""
    requests = _requests(root, arguments)
    if (out := next(iter(requests.values())).out) is None:
        raise UsageError("Name the table with out=FILE.csv, so that the work can be continued.")
    keys, earlier = {name: _key(request) for name, request in requests.items()}, _rows_by_key(out)
    tables = {name: earlier[key] for name, key in keys.items() if key in earlier}

    def save() -> None:
        parts = (tables[name].assign(run=name, key=keys[name]) for name in keys if name in tables)
        write_text(out, as_csv(pd.concat(parts).set_index(["run", "key"]).reset_index()))

    console.print(f"{root}: {len(keys) - len(tables)} of {len(keys)} finished runs to measure")
    with ProgressBar(console) as bar:
        for name in [name for name in keys if name not in tables]:
            try:
                tables[name] = measure_again(requests[name], bar.measuring)
            except UsageError as error:
                raise UsageError(f"In the run {name}: {error}") from error
            save()
            console.print(f"measured: {name}")
    save()
    console.print(f"Wrote {sum(map(len, tables.values())):,} rows to {out}")


def _requests(root: Path, arguments: Sequence[str]) -> dict[str, Request]:
    pattern = split_settings(arguments).get("runs", "*")
    shared = [each for each in arguments if not each.startswith("runs=")]
    requests = {
        name: read_request(folder.path, shared, MEASURE_KEYS)
        for folder in find_runs(root)
        if fnmatchcase(name := folder.path.relative_to(root).as_posix(), pattern)
        and folder.read_summary()["status"] == "finished"
    }
    if not requests:
        raise UsageError(f"No finished run below {root} matches runs={pattern}.")
    return requests


def _key(request: Request) -> str:
    checkpoint = request.folder.checkpoint(request.checkpoint)
    weights = checkpoint.exists() and sha256_of(checkpoint)
    # The letter keeps a spreadsheet from reading it as a number.
    return "k" + digest(repr((version("tsrep"), weights, request.config.geometry)))[:12]


def _rows_by_key(file: Path) -> dict[str, pd.DataFrame]:
    if not (file.exists() and file.read_bytes().startswith(_HEADER)):
        return {}
    table = pd.read_csv(file, dtype="str", na_filter=False)  # so that they are written back as is
    return {str(rows["key"].iloc[0]): rows for _, rows in table.groupby("run")}
