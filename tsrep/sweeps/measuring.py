"""Measures the runs below a folder again, into one table that can be continued."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import pandas as pd
from rich.console import Console

from tsrep.digests import digest, own_code_checksum, sha256_of
from tsrep.errors import UsageError
from tsrep.reports.collection import find_runs
from tsrep.runs.config import split_settings
from tsrep.runs.finished import measure_again
from tsrep.runs.progress import ProgressBar
from tsrep.runs.request import MEASURE_KEYS, Request, read_request
from tsrep.writing import as_csv, write_text

_HEADER = b"run,key,epoch,layer,"


def measure_below(root: Path, arguments: Sequence[str], console: Console) -> bool:
    """Whether every run could be measured. Rows in `out` that are still right are kept."""
    pattern = split_settings(arguments).get("runs", "*")
    requests = _requests(root, [each for each in arguments if not each.startswith("runs=")])
    if not (wanted := [name for name in requests if fnmatchcase(name, pattern)]):
        raise UsageError(f"No finished run below {root} matches runs={pattern}.")
    if (out := requests[wanted[0]].out) is None:
        raise UsageError("Name the table with out=FILE.csv, so that the work can be continued.")
    keys, earlier = {name: _key(request) for name, request in requests.items()}, _rows_by_key(out)
    tables = {name: earlier[key] for name, key in keys.items() if key in earlier}

    def save() -> None:
        if parts := [tables[n].assign(run=n, key=keys[n]) for n in keys if n in tables]:
            write_text(out, as_csv(pd.concat(parts).set_index(["run", "key"]).reset_index()))

    pending = [name for name in wanted if name not in tables]
    console.print(f"{root}: {len(pending)} of {len(wanted)} finished runs to measure")
    with ProgressBar(console) as bar:
        for name in pending:
            try:
                tables[name] = measure_again(requests[name], bar.measuring)
            except UsageError as error:
                console.print(f"failed: {name}: {error}")
            else:
                save()
                console.print(f"measured: {name}")
    save()
    console.print(f"{out} has the rows of {len(tables)} of {len(requests)} finished runs.")
    return all(name in tables for name in wanted)


def _requests(root: Path, arguments: Sequence[str]) -> dict[str, Request]:
    keys = (*MEASURE_KEYS, "runs")
    return {
        folder.path.relative_to(root).as_posix(): read_request(folder.path, arguments, keys)
        for folder in find_runs(root)
        if folder.read_summary()["status"] == "finished"
    }


def _key(request: Request) -> str:
    checkpoint = request.folder.checkpoint(request.checkpoint)
    weights = checkpoint.exists() and sha256_of(checkpoint)
    # The letter keeps a spreadsheet from reading it as a number.
    return "k" + digest(repr((own_code_checksum(), weights, request.config.geometry)))[:12]


def _rows_by_key(file: Path) -> dict[str, pd.DataFrame]:
    if not (file.exists() and file.read_bytes().startswith(_HEADER)):
        return {}
    table = pd.read_csv(file, dtype="str", na_filter=False)  # so that they are written back as is
    return {str(rows["key"].iloc[0]): rows for _, rows in table.groupby("run")}
