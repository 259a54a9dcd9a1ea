"""Finds out what W&B already has of a run: from its server, or from the run's earlier parts.

Each process that works on a run writes a part: a folder in the run's `wandb`.
"""

import json
import time
from pathlib import Path
from typing import TypeAlias

import wandb

from tsrep.folder import RunFolder
from tsrep.utils.writing import write_text

# The server takes a while to show what it has been sent.
_PAUSES = (0, 2, 4, 8, 16, 30)

Sent: TypeAlias = dict[int, set[str]]
"""The groups of scalars that W&B has, by epoch."""


def group(key: str) -> str:
    """Returns a metric's name without its layer, since a column's layers are sent together."""
    return "/".join(key.split("/")[:2])


def part_of(run: wandb.Run) -> Path:
    """Returns the folder that this process's part of the W&B run is written to."""
    return Path(run.dir).parent


def on_server(run_path: str) -> Sent:
    """Asks W&B's server which scalars it has of a run."""
    sent: Sent = {}
    for row in wandb.Api().run(run_path).scan_history(use_cache=False):
        groups = (group(key) for key, value in row.items() if value is not None)
        sent.setdefault(int(row.get("epoch") or 0), set()).update(groups)
    return sent


def has_arrived(sent: Sent, run_path: str) -> bool:
    """Returns whether the server shows all that was sent, waiting up to a minute for it.

    W&B drops the rows that its server refuses, and raises nothing.
    """
    for seconds in _PAUSES:
        time.sleep(seconds)
        found = on_server(run_path)
        if all(groups <= found.get(epoch, set()) for epoch, groups in sent.items()):
            return True
    return False


def close(part: Path, sent: Sent) -> None:
    """Records that the part is whole, and what it and those before it hold."""
    write_text(part / "sent.json", json.dumps(sent, default=sorted))


def in_closed_parts(folder: RunFolder) -> Sent:
    """Returns what the run's complete parts hold, and marks the other parts as uploaded.

    A part whose process was killed lacks its last rows, and `wandb sync` would stop at it.
    """
    sent: Sent = {}
    for part in folder.wandb.glob("*run-*-*"):
        try:
            own = json.loads((part / "sent.json").read_bytes())
        except (OSError, ValueError):
            _retire(part)
        else:
            for epoch, groups in own.items():
                sent.setdefault(int(epoch), set()).update(groups)
    return sent


def retire_offline_parts(folder: RunFolder) -> None:
    """Marks the offline parts as uploaded. Call it once the server has all that they hold."""
    for part in folder.wandb.glob("offline-run-*"):
        _retire(part)


def _retire(part: Path) -> None:
    """Leaves the mark by which `wandb sync` knows that a part has been uploaded."""
    for file in part.glob("*.wandb"):
        file.with_suffix(".wandb.synced").touch()
