"""Measures the runs below a folder again, into one table that can be continued."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import pandas as pd
from rich.console import Console

from tsrep.config.loading import split_settings
from tsrep.config.schema import source_of
from tsrep.errors import UsageError
from tsrep.reports.collection import find_runs
from tsrep.runs.inference import measure_again
from tsrep.runs.progress import ProgressBar
from tsrep.runs.request import MEASURE_KEYS, Request, read_request
from tsrep.utils.digests import digest, own_code_checksum, sha256_of
from tsrep.utils.integrity import DamagedFileError
from tsrep.utils.writing import as_csv, write_text

_HEADER = b"run,key,epoch,layer,"


def measure_below(root: Path, arguments: Sequence[str], console: Console) -> bool:
    """Measures the finished runs below `root` into one table, and returns whether all succeeded.

    Rows that are already in `out` and still valid are kept.
    """
    settings = split_settings(arguments)
    pattern = settings.pop("runs", "*")
    requests, damaged = _requests(root, settings)
    for name, error in damaged.items():
        console.print(f"failed: {name}: {error}")
    if not (wanted := [name for name in requests if fnmatchcase(name, pattern)]):
        raise UsageError(f"No finished run below {root} matches runs={pattern}.")
    if (out := requests[wanted[0]].out) is None:
        raise UsageError("Name the table with out=FILE.csv, so that the work can be continued.")
    keys, earlier = {name: _key(request) for name, request in requests.items()}, _rows_by_key(out)
    tables = {name: earlier[key] for name, key in keys.items() if key in earlier}
    # A damaged run cannot be measured again, so its rows are all that there is.
    for key, rows in earlier.items():
        name = rows["run"].iloc[0]
        if name in damaged or (name in requests and not _checkpoint(requests[name]).exists()):
            keys[name], tables[name] = key, rows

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
    return not damaged and all(name in tables for name in wanted)


def _requests(
    root: Path, settings: dict[str, str]
) -> tuple[dict[str, Request], dict[str, DamagedFileError]]:
    """Returns a request for each finished run, and the error of each damaged one, by name."""
    requests, damaged = {}, {}
    for folder in find_runs(root):
        name = folder.path.relative_to(root).as_posix()
        try:
            if folder.read_summary()["status"] == "finished":
                requests[name] = read_request(folder.path, settings, (*MEASURE_KEYS, "runs"))
        except DamagedFileError as error:
            damaged[name] = error
    return requests, damaged


def _checkpoint(request: Request) -> Path:
    return request.folder.checkpoint(request.checkpoint)


def _key(request: Request) -> str:
    """Returns a checksum of the checkpoint, the settings, tsrep's code and the user's model."""
    files = [_checkpoint(request)]
    if source := source_of(request.config.model["name"]):
        files += [source.with_suffix(".py"), source / "__init__.py"]
    checksums = [sha256_of(file) for file in files if file.is_file()]
    # The letter keeps a spreadsheet from reading it as a number.
    return (
        "k"
        + digest(repr((own_code_checksum(), checksums, request.config.geometry, request.split)))[
            :12
        ]
    )


def _rows_by_key(file: Path) -> dict[str, pd.DataFrame]:
    if not (file.exists() and file.read_bytes().startswith(_HEADER)):
        return {}
    table = pd.read_csv(file, dtype="str", na_filter=False)  # so that they are written back as is
    return {str(rows["key"].iloc[0]): rows for _, rows in table.groupby("run")}
