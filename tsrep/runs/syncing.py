"""Sends W&B whatever it lacks of the runs in a folder."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

from matplotlib import rc_context
from rich.console import Console

from tsrep.config.loading import split_settings
from tsrep.errors import UsageError, check_choice
from tsrep.folder import RunFolder, locked
from tsrep.registry import JOBS
from tsrep.reports.axes import STYLE
from tsrep.reports.collection import find_folders
from tsrep.reports.sections import own_sections
from tsrep.runs.tracking import Tracker, is_logged_in, tracking, wandb_id


def sync_below(root: Path, arguments: Sequence[str], console: Console) -> bool:
    """Sends W&B what it lacks of each run in or below `root`. Returns whether all succeeded."""
    settings, folders, is_level = split_settings(arguments), find_folders(root), True
    for key in settings:
        check_choice("key", key, ("entity", "project"))
    # Those who run offline have this variable set, and are now asking for the server.
    with patch.dict(os.environ, WANDB_MODE="online"):
        if not is_logged_in():
            raise UsageError("Run `wandb login` first.")
        for folder in folders:
            try:
                outcome = _sync(folder, settings, is_named=folder.path == root)
            except UsageError as error:
                outcome, is_level = f"failed: {error}", False
            if outcome:
                console.print(f"{folder.path}: {outcome}")
    return is_level


def _sync(folder: RunFolder, settings: dict[str, str], *, is_named: bool) -> str | None:
    """Sends what W&B lacks of one run or job, and returns a line to print, if there is one."""
    with locked(folder.path):
        summary, config = folder.read_summary(), folder.read_config()
        if (run_id := wandb_id(summary)) is None:  # a job that has only its stages in W&B
            return None
        if config["wandb"]["mode"] == "disabled" and not is_named:
            return "left out, since its wandb.mode is disabled. Name it to send it."
        config["wandb"]["project"] = settings.get("project", config["wandb"]["project"])
        if summary["task"] in JOBS:
            config["wandb"]["group"] = config["wandb"]["group"] or folder.path.resolve().name
        folder.check_whole()
        with tracking(
            config,
            folder,
            run_id,
            "online",
            strict=True,
            entity=settings.get("entity"),
            # This machine and this command are not the run's.
            x_disable_meta=True,
            x_disable_stats=True,
            x_save_requirements=False,
            x_update_finish_state=summary["status"] != "unfinished",
        ) as tracker:
            send_folder(folder, summary, tracker)
    return f"sent {tracker.rows:,} missing rows to {tracker.url}"


def send_folder(folder: RunFolder, summary: dict[str, Any], tracker: Tracker) -> None:
    """Gives the tracker everything that a run or a job shows in W&B."""
    if (folder.path / "metrics.csv").exists():
        rows = folder.read_metrics().set_index("epoch").iterrows()
        metrics: Any = {epoch: row.dropna().to_dict() for epoch, row in rows}
        tracker.log_epochs(metrics, folder.read_geometry(), folder.read_input())
    if "best_epoch" in summary:
        scores = {key: x for key, x in summary.items() if key.startswith("test/") and x is not None}
        tracker.log(summary["best_epoch"], scores)
    if summary["task"] in JOBS:
        for kind, section in own_sections(folder, summary["task"]).items():
            with rc_context(STYLE):
                tracker.log_figure(kind, section.figure)
    tracker.summarize(summary)
