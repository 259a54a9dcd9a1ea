import json
import subprocess
import sys


def read_history(folder, keys):
    """An offline run's rows and axes, as W&B's own reader sees them, with its parts in order."""
    command = [sys.executable, "-m", "wandb", "leet", "history", "--keys", keys]
    parts = [
        json.loads(subprocess.check_output([*command, str(part)], text=True))
        for part in sorted((folder / "wandb").glob("offline-run-*"))
    ]
    return parts[-1] | {"rows": [row for part in parts for row in part["rows"]]}
