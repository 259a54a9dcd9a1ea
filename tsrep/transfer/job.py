"""The folder of a job: its config, its summary and its lock."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from rich.console import Console

from tsrep.data.table.notes import names
from tsrep.folder import RunFolder, locked, mark_as_cache
from tsrep.reports.page import write_report
from tsrep.runs.config import as_yaml
from tsrep.runs.resuming import earlier_summary
from tsrep.runs.runner import resumable
from tsrep.transfer.schema import SelectionConfig
from tsrep.transfer.selection import Selection

_MAY_CHANGE = ("out", "resume", "jobs", "cache", "data.root")


@contextmanager
def job(
    config: SelectionConfig, selection: Selection, console: Console
) -> Iterator[tuple[RunFolder, dict[str, Any]]]:
    """The folder, and a summary to add to."""
    started, folder = time.perf_counter(), RunFolder(Path(str(config.out)))
    config = replace(config, model=selection.stages.model)
    checksums = "".join(each.checksum for each in selection.sets)
    summary = {
        "status": "unfinished",
        "version/tsrep": version("tsrep"),
        "task": config.task,
        "model": config.model_label,
        "data/name": ", ".join(each.name for each in selection.targets),
        "data/sha256": hashlib.sha256(checksums.encode()).hexdigest(),
        "seed": config.seed,
    }
    with locked(folder.path), resumable(folder):
        earlier_summary(folder, config, summary, _MAY_CHANGE)
        folder.write_config(as_yaml(replace(config, resume=False)))
        folder.write_summary(summary)
        mark_as_cache(selection.cache)
        console.print(f"{summary['data/name']} → {folder.path}, cached in {selection.cache}")
        if selection.left_out:
            console.print(f"Left out, as a target or related to one: {names(selection.left_out)}.")
        yield folder, summary
        seconds = time.perf_counter() - started
        folder.write_summary(summary | {"status": "finished", "seconds/total": seconds})
        write_report(folder)
    console.print(f"Report: {folder.report}")
