"""The folder and the cache of a job that selects sources."""

from dataclasses import replace

from rich.console import Console

from tsrep.data.notes import names
from tsrep.folder import mark_as_cache
from tsrep.pipelines.job import Work, run_job
from tsrep.pipelines.transfer.config import SelectionConfig
from tsrep.pipelines.transfer.selection import Selection
from tsrep.utils.digests import digest


def run_selection_job(
    config: SelectionConfig, selection: Selection, work: Work, console: Console
) -> None:
    checksums = "".join(each.checksum for each in selection.sets)
    targets = ", ".join(each.name for each in selection.targets)
    provenance = {
        "data/name": targets,
        "data/sha256": digest(checksums),
    }
    mark_as_cache(selection.cache)
    console.print(f"{targets} → {config.out}, cached in {selection.cache}")
    if selection.left_out:
        console.print(f"Left out, as a target or related to one: {names(selection.left_out)}.")
    run_job(replace(config, model=selection.stages.model), provenance, work, console)
