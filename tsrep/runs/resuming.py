"""Decides whether a folder's run may be continued with these settings."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from tsrep.config.loading import saved_config
from tsrep.config.schema import Config, RunConfig, settings_with
from tsrep.errors import UsageError
from tsrep.folder import RunFolder
from tsrep.utils.dotted import dotted
from tsrep.utils.settings import ON_RECORD


def earlier_summary(
    folder: RunFolder, config: Config, provenance: Mapping[str, Any]
) -> dict[str, Any]:
    """Returns the summary of the run to continue, or an empty dict if there is none.

    Raises an error if the folder holds a run that may not be continued with this config and data.
    """
    if config.resume:
        folder.check_whole("config.yaml")
    if not (config.resume and folder.config.exists()):
        folder.check_unused(config.task)
        return {}
    before, now = (
        settings_with(ON_RECORD, config.task, dict(dotted(asdict(each))))
        for each in (saved_config(folder), config)
    )
    changes = [
        f"{key} was {before.get(key)!r} and is now {now.get(key)!r}"
        for key in before | now
        if before.get(key) != now.get(key) and key != "trainer.max_epochs"
    ]
    if changes:
        raise UsageError(
            f"Cannot resume {folder.path} with other settings: {'; '.join(changes)}.\n"
            "Leave conf= out to use the run's own settings."
        )
    summary = folder.read_summary() if folder.summary.exists() else {}
    if summary:
        check_same_data(folder, summary, provenance)
    return summary


def has_ended(folder: RunFolder, config: RunConfig, earlier: Mapping[str, Any]) -> bool:
    """Returns whether the run has nothing left to do, given its `earlier_summary`."""
    if earlier.get("status", "unfinished") == "unfinished":
        return False
    # Resuming writes the results again, so it mends those that are damaged.
    epochs = saved_config(folder).trainer.get("max_epochs")
    return epochs == config.trainer.get("max_epochs") and folder.is_whole()


def cycle_changes(
    folder: RunFolder, config: RunConfig, earlier: Mapping[str, Any], done: int
) -> dict[str, str]:
    """Returns the summary's entry on the lengths that a cycle had before it was resumed, if any.

    Such a run has had other rates than a new one with the same config.
    """
    changes = [earlier["earlier_cycles"]] if "earlier_cycles" in earlier else []
    before = saved_config(folder).trainer.get("max_epochs") if done else None
    if done and before != config.trainer.get("max_epochs"):
        changes.append(f"{done} of {before or 'the default'} epochs")
    return {"earlier_cycles": ", ".join(changes)} if changes else {}


def check_same_data(
    folder: RunFolder, summary: Mapping[str, Any], provenance: Mapping[str, Any]
) -> None:
    """Raises an error if the data's checksum differs from that in the run's summary."""
    if summary["data/sha256"] != provenance["data/sha256"]:
        raise UsageError(
            f"{provenance['data/name']} has changed since the run in {folder.path} read it. "
            "Restore the file, or start a new run."
        )
