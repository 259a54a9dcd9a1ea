"""Decides whether a folder's run may be continued with these settings."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from tsrep.errors import UsageError
from tsrep.folder import RunFolder
from tsrep.runs.config import saved_config
from tsrep.runs.schema import RunConfig

_MAY_CHANGE = ("out", "resume", "trainer.max_epochs")


def earlier_summary(
    folder: RunFolder, config: RunConfig, provenance: Mapping[str, Any]
) -> dict[str, Any]:
    """The summary of the run to continue; empty if there is none. Needs the folder's lock."""
    if not (config.resume and folder.config.exists()):
        folder.check_unused()
        return {}
    before, now = (dict(_flat(asdict(each))) for each in (saved_config(folder), config))
    changes = [
        f"{key} was {before.get(key)!r} and is now {now.get(key)!r}"
        for key in before | now
        if before.get(key) != now.get(key) and key not in _MAY_CHANGE
    ]
    if changes:
        raise UsageError(
            f"Cannot resume {folder.path} with other settings: {'; '.join(changes)}.\n"
            "Only trainer.max_epochs may change. Leave conf= out to use the run's own settings."
        )
    summary = folder.read_summary() if folder.summary.exists() else {}
    if summary:
        check_same_data(folder, summary, provenance)
    return summary


def check_same_data(
    folder: RunFolder, summary: Mapping[str, Any], provenance: Mapping[str, Any]
) -> None:
    if summary["data/sha256"] != provenance["data/sha256"]:
        raise UsageError(
            f"{provenance['data/name']} has changed since the run in {folder.path} read it. "
            "Restore the file, or start a new run."
        )


def _flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
